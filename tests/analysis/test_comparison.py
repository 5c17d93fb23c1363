import json
from dataclasses import dataclass, replace

import jax
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp
from typer.testing import CliRunner

import racefit
from racefit.analysis import trial_likelihood
from racefit.analysis.bridge import bridge
from racefit.analysis.evidence import log_evidence
from racefit.analysis.psis import pointwise
from racefit.cli.main import app
from racefit.inference.population import population_of
from racefit.inference.target import Target
from racefit.inference.warp import Warp
from tests.experiments import CONFIDENCE_MODEL, confidence_experiment
from tests.posteriors import fit_with_draws

SIGMA, T0, FASTEST, DEADLINE = 0.5, 0.2, 0.4, 0.95
LIMITS = {"rt_range": [FASTEST, 5], "deadline": DEADLINE, "screen": False}
PRIORS = {"mu": {"mean": "normal(0, 1)", "sd": "half_normal(0.5)"}}


def experiment(seed=1, subjects=5, trials=80):
    """A lognormal race of two equal accumulators, with slow trials censored and fast ones lost."""
    rng = np.random.default_rng(seed)
    person = np.arange(subjects).repeat(trials)
    times = T0 + np.exp(rng.normal(-0.4, 0.15, subjects)[person] + SIGMA * rng.standard_normal((2, len(person))))
    rt, response = times.min(axis=0), np.array(["a", "b"])[times.argmin(axis=0)]
    data = pd.DataFrame({"subject": [f"s{n}" for n in person], "response": response, "rt": rt})
    data.loc[rt > DEADLINE, ["response", "rt"]] = np.nan
    return data[rt > FASTEST].assign(x=lambda kept: rng.normal(size=len(kept))).reset_index(drop=True)


def log_likelihood(rt, mu, t0=T0):
    """Of `experiment`, written with SciPy alone."""
    one = stats.lognorm(SIGMA, loc=t0, scale=np.exp(mu))
    seen = np.where(np.isnan(rt), 2 * one.logsf(DEADLINE), one.logpdf(rt) + one.logsf(rt))
    return seen - 2 * one.logsf(FASTEST)


def model(**changes):
    return racefit.Model("lnr", **{"mu": "1", "sigma": SIGMA, "t0": T0, "data": LIMITS, "priors": PRIORS} | changes)


def made(data, /, centre=-0.4, **changes):
    """Draws about `centre` that depend on the subject's name and not on its place."""

    def make(level, subject, name):
        return np.random.default_rng([*(subject + name).encode()]).normal(centre * (name == "mu"), 0.05, 400)

    return fit_with_draws(model(**changes), data, make, draws=100)


def compare(fits, **options):
    return racefit.compare(fits, progress=False, **options)


@pytest.fixture(scope="module")
def fit():
    return racefit.fit(model(), experiment(), progress=False)


@pytest.fixture(scope="module")
def terms(fit):
    """Trial x draw."""
    return log_likelihood(fit.trials.rt, fit.individual[:, fit.trials.subject, 0]).T


@pytest.mark.parametrize("efficiency", [1.0, 0.2])
def test_psis_equals_arviz(efficiency):
    rng = np.random.default_rng(1)
    values = -np.abs(rng.standard_t(5, (30, 4, 250))) * np.geomspace(0.01, 4, 30)[:, None, None] - 700
    elpd, k, p = array_stats.loo(values, r_eff=efficiency)
    ours = pointwise(values.reshape(30, -1), efficiency)
    np.testing.assert_allclose([ours.elpd_loo, ours.pareto_k, ours.p_loo], [elpd, k, p], atol=1e-8)
    assert k.min() < 0.3 < 1 < k.max()


def test_a_trial_that_no_parameter_touches_is_reliable():
    found = pointwise(np.full((1, 400), -2.0))
    np.testing.assert_allclose(np.ravel(found), [-2, 0, 0, -2, 0], atol=1e-12)


def test_loo_of_a_fit_equals_arviz_on_an_independent_likelihood(fit, terms):
    assert 20 < np.isnan(fit.trials.rt).sum() < 100
    efficiency = min(fit.run.diagnostics[0].mean() / terms.shape[1], 1)
    elpd, k, _ = array_stats.loo(terms.reshape(len(terms), 4, -1), r_eff=efficiency)
    trials, total = compare(fit, by="trial"), compare(fit).iloc[0]
    np.testing.assert_allclose(trials[["elpd_loo", "pareto_k"]].T, [elpd, k], atol=1e-6)
    waic = logsumexp(terms, axis=1, b=1 / terms.shape[1]) - terms.var(axis=1, ddof=1)
    expected = [elpd.sum(), elpd.std() * np.sqrt(len(elpd)), waic.sum(), k.max()]
    assert total[["elpd_loo", "elpd_loo_se", "elpd_waic", "max_pareto_k"]].tolist() == pytest.approx(expected)


def test_dic_and_bpic_follow_dmc(fit, terms):
    deviance = -2 * pd.DataFrame(terms).groupby(fit.trials.subject).sum()
    at_mean = log_likelihood(fit.trials.rt, fit.individual.mean(axis=0)[fit.trials.subject, 0])
    least = np.minimum(deviance.min(axis=1), -2 * np.bincount(fit.trials.subject, at_mean))
    mean, people = deviance.mean(axis=1), compare(fit, by="subject")
    np.testing.assert_allclose(people[["dic", "bpic"]].T, [2 * mean - least, 3 * mean - 2 * least])
    summed = ["dic", "bpic", "elpd_loo", "p_waic"]
    np.testing.assert_allclose(compare(fit)[summed].iloc[0], people[summed].sum())


def test_chunks_cover_trials_that_each_have_their_own_parameters(monkeypatch):
    monkeypatch.setattr(trial_likelihood, "NODES_AT_ONCE", 40)
    fit = made(experiment().iloc[30:], mu="linear(x)")
    own, x = fit.individual[:, fit.trials.subject], stats.zscore(fit.trials.covariates["x"])
    terms = log_likelihood(fit.trials.rt, own[..., 0] + own[..., 1] * x)
    np.testing.assert_allclose(compare(fit, by="trial")["elpd_waic"], pointwise(terms.T).elpd_waic, atol=1e-8)


def test_the_evidence_of_a_hierarchical_race_matches_quadrature(fit):
    mu, sds = np.linspace(-1.4, 0.6, 1001), np.linspace(0.005, 1.995, 200)
    each = pd.DataFrame(log_likelihood(fit.trials.rt[:, None], mu)).groupby(fit.trials.subject).sum().to_numpy()
    means, top = np.linspace(-2.4, 1.6, 201), each.max(axis=1, keepdims=True)
    given = [(np.exp(each - top) @ stats.norm.pdf(mu[:, None], means, sd) * 0.002).prod(axis=0) for sd in sds]
    known = np.log(stats.halfnorm.pdf(sds, scale=0.5) @ given @ stats.norm.pdf(means) * 0.01 * 0.02) + top.sum()
    found = compare(fit, bridge=True).iloc[0]
    assert abs(found["log_evidence"] - known) < min(4 * found["log_evidence_se"], 0.1)


def test_the_evidence_of_one_subject_with_a_bounded_t0_matches_quadrature():
    priors = {"mu": {"mean": "normal(0, 1)"}, "t0": {"mean": "uniform(-3, -0.5)"}}
    fit = racefit.fit(model(t0="1", priors=priors), experiment(subjects=1), progress=False)
    mu, log_t0 = np.linspace(-1.4, 0.6, 101)[:, None], np.linspace(-2.995, -0.505, 250)
    density = log_likelihood(fit.trials.rt[:, None, None], mu, np.exp(log_t0)).sum(axis=0) + stats.norm.logpdf(mu)
    found = compare(fit, bridge=True).iloc[0]
    assert abs(found["log_evidence"] - logsumexp(density, b=0.02 * 0.01 / 2.5)) < min(4 * found["log_evidence_se"], 0.1)


def test_the_evidence_of_a_full_model_is_precise_and_repeats(confidence_fit):
    chains = [replace(confidence_fit.run, draws=half) for half in np.array_split(confidence_fit.run.draws, 2, axis=1)]
    found = pd.concat([compare(replace(confidence_fit, run=run), bridge=True, seed=n) for n, run in enumerate(chains)])
    assert (found["log_evidence_se"] < 0.15).all()
    assert np.ptp(found["log_evidence"]) < 4 * np.hypot(*found["log_evidence_se"])


@jax.tree_util.register_dataclass
@dataclass
class NoData:
    constant: float

    def __call__(self, coefficients):
        return self.constant + 0 * coefficients.sum(axis=-1)


@pytest.mark.parametrize("population", [{"covariance": "full"}, {"distribution": "positive_normal"}])
def test_without_data_the_evidence_is_one_whatever_constant_the_sampler_saw(population):
    data = experiment(subjects=3).assign(group=lambda data: data["subject"] == "s0")
    priors = {name: {"sd": "gamma(8, 8)"} for name in ("sigma", "t0")}
    own = model(mu=0, sigma="0 + group", t0="1", priors=priors, population=population)
    prior = racefit.fit(own, data, prior_only=True, progress=False)
    design, everywhere = prior.design.population, np.full((3, 2), np.inf)
    warp = Warp.between(np.where(design.positive, 0, -everywhere), everywhere, np.full(2, 0.5))
    target = Target(NoData(7.0), warp, population_of(design))
    found = log_evidence(target, prior.population, prior.individual, np.zeros(len(prior.individual)), seed=1)
    assert abs(found.log_evidence) < min(4 * found.error, 0.1)


def test_the_bridge_reports_its_true_error_and_knows_when_it_fails():
    rng = np.random.default_rng(1)
    found = np.array([bridge(rng.normal(7, 2, (4, 200)), rng.normal(3, 2, (4, 200))) for _ in range(200)])
    scores = (found[:, 0] - 5) / found[:, 1]
    assert abs(scores.mean()) < 4 / np.sqrt(200)
    assert abs(scores.std() - 1) < 4 / np.sqrt(400)
    assert np.isnan(bridge(rng.normal(200, 20, (4, 200)), rng.normal(-200, 20, (4, 200))).log_evidence)


def test_a_wrong_model_loses_and_row_order_changes_nothing():
    data = experiment().round(2).query("not rt <= 0.4")
    good, bad = made(data), made(data, centre=0.0)
    table = compare({"good": good, "bad": bad, "shuffled": made(data.sample(frac=1, random_state=1), centre=0.0)})
    assert table["name"].tolist() == ["good", "bad", "shuffled"]
    assert (table[["dic", "bpic"]].diff().iloc[1] > 50).all()
    assert (table[["elpd_loo_diff", "elpd_waic_diff"]].iloc[1] < -4 * table["elpd_loo_diff_se"][1]).all()
    pd.testing.assert_series_equal(*(table.select_dtypes("number").iloc[n] for n in (1, 2)), check_names=False)
    difference = compare(bad, by="trial")["elpd_loo"] - compare(good, by="trial")["elpd_loo"]
    assert table["elpd_loo_diff_se"][1] == pytest.approx(np.sqrt(len(difference)) * difference.std(ddof=0))


def test_fits_that_predict_different_things_are_refused(fit):
    data, rated = experiment(), confidence_experiment(subjects=2, trials=20)[0]

    def drawn(model, data):
        return fit_with_draws(model, data, lambda *_: -1.0)

    refused = {
        r"different trials \(\d+ and \d+\)": [fit, made(data.iloc[1:])],
        "responses or times differ": [fit, made(data.assign(response=data["response"].map({"a": "b", "b": "a"})))],
        "the other all times": [fit, made(data, data=LIMITS | {"correct_truncation": False})],
        "prior alone": [fit, racefit.fit(model(), data, prior_only=True, progress=False)],
        "different outcomes": [
            drawn(racefit.Model("lnr"), rated),
            drawn(racefit.Model("mtlnr", **CONFIDENCE_MODEL), rated),
        ],
        "given twice": ["a", "a"],
        "at least one": [],
    }
    for message, fits in refused.items():
        with pytest.raises(racefit.InputError, match=message):
            compare(fits)


def test_the_command_flags_an_unconverged_fit(fit, tmp_path):
    stuck = replace(fit, run=replace(fit.run, diagnostics=fit.run.diagnostics * [[1], [1], [1.2]]))
    folders = [str(tmp_path / name) for name in ("fine", "stuck")]
    fit.save(folders[0])
    stuck.save(folders[1])
    rows = json.loads(CliRunner().invoke(app, ["compare", *folders, "--json", "--by-subject", "--bridge"]).stdout)
    assert [(row["name"], row["converged"], len(row["subjects"])) for row in rows] == [
        ("fine", True, 5),
        ("stuck", False, 5),
    ]
    wanted = compare(fit, bridge=True)[["dic", "bpic", "elpd_loo", "log_evidence"]].iloc[0].to_dict()
    assert {name: rows[0][name] for name in wanted} == pytest.approx(wanted)
    text = CliRunner().invoke(app, ["compare", *folders, "--by-subject"]).stdout
    assert "stuck: The fit has not converged" in text
    assert "fine: The fit" not in text
