"""Whole fits against posteriors known by other means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import racefit
from racefit.inference import loop, run
from racefit.inference.accuracy import TOLERANCE
from tests.experiments import LBA_MODEL, confidence_experiment, lba_experiment

ROOT = Path(__file__).parents[2]
WORKLOADS = ROOT / "benchmarks" / "workloads"
KEYS = ["level", "subject", "coefficient"]


def fit(model, data, **options):
    result = racefit.fit(model, data, progress=False, **options)
    assert result.converged
    return result


def standard_errors_apart(ours, mean):
    return np.abs(ours["mean"] - mean) / (ours["sd"] / np.sqrt(ours["ess_bulk"]))


@pytest.mark.parametrize("sampler", ["hmc", "de"])
def test_a_funnel_with_a_posterior_known_by_quadrature(sampler):
    """One lognormal accumulator with known sigma and t0 is the normal hierarchy, here with an SD near zero."""
    rng, people, each = np.random.default_rng(3), 6, 30
    log_times = rng.normal(rng.normal(-1, 0.05, (people, 1)), 0.5, (people, each))
    table = pd.DataFrame(
        {"subject": np.arange(people).repeat(each), "response": "go", "rt": 0.1 + np.exp(log_times).ravel()}
    )
    priors = {"mu": {"mean": "normal(0, 1)", "sd": "half_normal(0.5)"}}
    data = {"responses": ["go"], "deadline": 10, "screen": False}
    model = racefit.Model("lnr", mu="1", sigma=0.5, t0=0.1, priors=priors, data=data)
    summary = fit(model, table, sampler=sampler).summary()

    def exact_means(noise):
        mean, sd = np.meshgrid(np.linspace(-2, 0, 500), np.linspace(0.001, 1.2, 600))
        observed = log_times.mean(axis=1)[:, None, None]
        weight = (
            stats.norm.pdf(observed, mean, np.hypot(sd, noise)).prod(axis=0)
            * stats.norm.pdf(mean)
            * stats.norm.pdf(sd / 0.5)
        )
        own = (observed * sd**2 + mean * noise**2) / (sd**2 + noise**2)
        return np.array([np.average(quantity, weights=weight) for quantity in (mean, sd, *own)])

    assert standard_errors_apart(summary, exact_means(0.5 / np.sqrt(each))).max() < 4
    assert standard_errors_apart(summary, exact_means(0.25 / np.sqrt(each))).max() > 4


def test_compression_leaves_the_posterior_as_it_is(confidence_fit):
    exact = fit(confidence_fit.model, confidence_fit.trials, exact=True, seed=2)
    assert exact.run.state["error"] == 0 < confidence_fit.run.state["error"] < TOLERANCE
    ours, theirs = confidence_fit.summary(), exact.summary()
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (ours, theirs)))
    assert (np.abs(ours["mean"] - theirs["mean"]) / error).max() < 4


def test_draws_made_with_too_few_nodes_are_thrown_away(monkeypatch, lba_fit):
    monkeypatch.setattr("racefit.inference.accuracy.FIRST_COUNTS", (4, 4))
    monkeypatch.setattr(loop, "CHECKS", loop.CHECKS | {"start": (4, np.inf), "warm-up": (4, np.inf)})
    stages = []
    result = run.sample(lba_fit.design, lba_fit.trials, lba_fit.run.settings, report=stages.append)
    assert result.state["count"] > 4
    assert result.state["error"] < TOLERANCE
    assert result.draws.shape[1] <= stages[-1].done - result.state["warm_until"] - loop.HamiltonianSampler.least_draws


def coverage(cells, truth):
    hits = [row["q2.5"] < truth.loc[row.subject, row.label] < row["q97.5"] for _, row in cells.iterrows()]
    return np.mean(hits), stats.binom.ppf(0.001, len(hits), 0.9) / len(hits)


def test_individuals_are_recovered(lba_fit, confidence_fit):
    for result, (_, truth) in ((lba_fit, lba_experiment()), (confidence_fit, confidence_experiment())):
        cells = result.cells().query("subject != ''")
        for factor in {"match", "emphasis"} & set(cells):
            cells["parameter"] += np.where(cells[factor] == "", "", f"[{factor}=" + cells[factor] + "]")
        cells["label"] = cells["parameter"]
        covered, least = coverage(cells, truth)
        assert covered >= least
        assert coverage(cells, truth * 1.3)[0] < least


def typical_error(result, truth):
    """The root mean square of 48 standard scores. They are correlated within a person, so it stays below about 1.6."""
    own = result.summary().query("level == 'individual'").set_index(["subject", "coefficient"])
    linked = truth.apply(lambda column: column if column.name.startswith("v") else np.log(column)).stack()
    linked.index.names = own.index.names
    return np.sqrt(np.mean(((own["mean"] - linked) / own["sd"]).dropna() ** 2))


@pytest.mark.parametrize("cut", ["deadline", "rt_range"])
def test_losing_the_slowest_trials_biases_nothing(cut):
    table, truth = lba_experiment(seed=2, trials=400)
    limit = float(table.rt.quantile(0.85))

    def errors(**data):
        return typical_error(fit(racefit.Model("lba", **LBA_MODEL, data=data), table), truth)

    assert errors(**{cut: limit if cut == "deadline" else [0, limit]}) < 1.6
    assert errors(rt_range=[0, limit], correct_truncation=False) > 1.6


def against_reference(result):
    reference = pd.read_csv(ROOT / "tests" / "golden" / "forstmann_posterior.csv", keep_default_na=False)
    both = reference.merge(result.summary(), on=KEYS, suffixes=("", "_ours"))
    assert len(both) == len(reference)
    return both.assign(shift=np.abs(both["mean_ours"] - both["mean"]) / both["sd"], ratio=both["sd_ours"] / both["sd"])


@pytest.mark.parametrize("sampler", ["hmc", "de"])
def test_forstmann_matches_the_reference_posterior(real_data, sampler):
    both = against_reference(fit(WORKLOADS / "forstmann.toml", real_data / "forstmann.csv", sampler=sampler))
    assert both["shift"].max() < 0.25
    assert both["ratio"].between(0.8, 1.25).all()


def test_screening_keeps_impossible_trials_from_moving_the_posterior(real_data):
    table, rng = pd.read_csv(real_data / "forstmann.csv"), np.random.default_rng(0)
    rows = rng.choice(len(table), len(table) // 100 + 10, replace=False)
    table.loc[rows, "rt"] = np.append(rng.uniform(0.01, 0.15, len(rows) - 10), rng.uniform(60, 300, 10))
    unscreened = racefit.Model.from_toml(WORKLOADS / "forstmann.toml")
    default = unscreened.update(data={"screen": None})
    assert against_reference(fit(default, table)).query("level == 'group_mean'")["shift"].max() < 0.75
    with pytest.warns(racefit.ConvergenceWarning):
        control = racefit.fit(unscreened, table, max_draws=40, progress=False)
    assert against_reference(control).query("level == 'group_mean'")["shift"].max() > 0.75


def test_guesses_are_recovered_with_everything_else():
    (table, truth), rng = lba_experiment(seed=3, trials=400), np.random.default_rng(0)
    guessed = rng.random(len(table)) < 0.03
    table["rt"] = table.rt.mask(guessed, rng.uniform(0, 2, len(table)))
    table["response"] = table.response.mask(guessed, rng.choice(["left", "right"], len(table)))
    result = fit(racefit.Model("lba", **LBA_MODEL, guess="1", data={"deadline": 2}), table)
    rate = result.summary().query("level == 'group_mean' and coefficient == 'guess'").iloc[0]
    assert abs(rate["mean"] - special.logit(0.03)) < 3 * rate["sd"] < 0.6
    assert typical_error(result, truth) < 1.6


def test_a_population_with_no_spread_converges():
    """The funnel is at its worst, and everyone's t0 lies close under someone's fastest response."""
    values = {"mu[match=yes]": -1.2, "mu[match=no]": -0.5, "sigma": 0.8, "t0": 0.25}
    model = racefit.Model("lnr")
    table = racefit.simulate(model, values, design={"stimulus": ["a", "b"]}, subjects=6, trials=150)
    t0 = fit(model, table, max_draws=1000).summary().query("level == 'group_mean' and coefficient == 't0'").iloc[0]
    assert abs(t0["mean"] - np.log(0.25)) < 3 * t0["sd"] < 0.1
