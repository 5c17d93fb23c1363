"""The packed and compressed likelihood against a plain sum over trials."""

import numpy as np
import pytest
from scipy import stats

import racefit
from racefit.inference.accuracy import EXACT, TOLERANCE, Accuracy
from racefit.inference.compression import Nodes, compress
from racefit.inference.layout import Layout, Shape
from racefit.inference.target import evaluate_likelihood
from racefit.inference.warp import Warp
from racefit.models.logarithm import log
from tests.experiments import lba_experiment


def test_nodes_integrate_polynomials_exactly():
    rng, count = np.random.default_rng(0), 6
    cell = np.repeat([0, 1, 2, 3], [500, 7, 3, 40])
    nodes = Nodes(cell, 0.2 + rng.lognormal(-1, 0.5, len(cell)), rng.integers(1, 4, len(cell)).astype(float))
    few = compress(nodes, np.full(4, 0.2), count)
    assert list(np.bincount(few.cell)) == [6, 6, 3, 6]
    for degree in range(2 * count + 1):
        exact, compressed = (np.bincount(n.cell, n.weight * (np.log(n.rt - 0.2) + 1) ** degree) for n in (nodes, few))
        assert np.allclose(exact, compressed, rtol=1e-9) == (degree < 2 * count)


def test_the_fast_logarithm():
    x = np.concatenate([np.exp(np.random.default_rng(0).uniform(-700, 700, 5000)), 1 + np.linspace(-0.4, 0.5, 5000)])
    np.testing.assert_array_max_ulp(np.asarray(log(x)), np.log(x), maxulp=3)
    np.testing.assert_array_equal(log(np.array([0.0, np.inf, -1.0, np.nan, 1.0])), [-np.inf, np.inf, np.nan, np.nan, 0])


def test_a_warp_stays_in_bounds_and_knows_its_slope_and_inverse():
    lower, upper = np.array([-np.inf, 0, -np.inf, -1]), np.array([np.inf, np.inf, 2, 0.5])
    warp = Warp.between(lower, upper, np.array([1, 0.3, 0.5, 0.4])).flat_at(np.array([0.3, 0.1, 1.5, 0]))
    free = np.linspace(-1.5, 2, 41)[:, None] * np.ones(4)
    value, log_slope = warp(free)
    assert ((lower < value) & (value < upper)).all()
    np.testing.assert_allclose(np.exp(log_slope), (warp(free + 1e-5)[0] - warp(free - 1e-5)[0]) / 2e-5, rtol=1e-5)
    np.testing.assert_allclose(warp.inverse(value), free, atol=1e-8)


@pytest.mark.parametrize(
    "data",
    [{}, {"deadline": 0.7}, {"rt_range": [0.35, 0.8]}, {"rt_range": [0.35, 0.8], "deadline": 0.7}],
    ids=["plain", "deadline", "range", "both"],
)
def test_packed_trials_add_up_to_the_likelihood_written_out(data):
    """Three responses, a covariate, a fixed cell and a spare seat, as a lognormal race in SciPy."""
    rng, table = np.random.default_rng(1), lba_experiment(subjects=3, trials=12)[0]
    table["response"] = table.response.mask(rng.random(len(table)) < 0.1, "up")
    table["x"] = rng.integers(0, 3, len(table)).astype(float)
    formulas = {"mu": "0 + accumulator:match + linear(x)", "sigma": "0 + match", "t0": "0 + emphasis"}
    settings = {"screen": False, "responses": ["left", "right", "up"], **data}
    model = racefit.Model("lnr", **formulas, fixed={"sigma[match=no]": 0.8}, data=settings)
    design, trials = model.read(table)
    labels = [coefficient.label for coefficient in design.coefficients]
    coefficients = rng.normal(-0.7, 0.2, (4, len(labels))) - 1.5 * np.char.startswith(labels, "t0")

    (lower, upper), deadline = data.get("rt_range", (0, np.inf)), data.get("deadline", np.inf)
    kept, wanted = table[(table.rt >= lower) & ((table.rt <= upper) | (deadline <= upper))], np.zeros(4)
    for trial in kept.itertuples():
        person = trials.subjects.index(trial.subject)
        own, slope = (
            dict(zip(labels, coefficients[person], strict=True)),
            (trial.x - kept.x.mean()) / kept.x.std(ddof=0),
        )
        match = ["yes" if answer == trial.stimulus else "no" for answer in trials.responses]
        mu = [own[f"mu[accumulator={a},match={m}]"] for a, m in zip(trials.responses, match, strict=True)]
        sigma = [np.exp(own["sigma[match=yes]"]) if m == "yes" else 0.8 for m in match]
        times = stats.lognorm(
            sigma, np.exp(own[f"t0[emphasis={trial.emphasis}]"]), np.exp(np.add(mu, own["mu[linear(x)]"] * slope))
        )
        wins = np.array(trials.responses) == trial.response
        terms = (
            times.logsf(deadline)
            if trial.rt > deadline
            else np.where(wins, times.logpdf(trial.rt), times.logsf(trial.rt))
        )
        wanted[person] += terms.sum() - np.log(times.sf(lower).prod() - times.sf(upper).prod() * (deadline > upper))

    layout = Layout(design, trials, seats=4)
    pages = layout.pages(layout.nodes, Shape(width=2, rows=6))
    assert len(pages) > 1
    np.testing.assert_allclose(sum(evaluate_likelihood(page, coefficients)[0] for page in pages), wanted, rtol=1e-9)


def test_too_few_nodes_are_found_and_raised(lba_fit):
    accuracy, draws = Accuracy(Layout(lba_fit.design, lba_fit.trials)), lba_fit.individual[::20]
    coarse = accuracy.first._replace(count=4)
    finer, error = accuracy.refine(coarse, draws, TOLERANCE)
    exact = accuracy.by_subject(coarse._replace(count=EXACT), draws)[0]
    errors = [np.std((accuracy.by_subject(tried, draws)[0] - exact).sum(axis=1), ddof=1) for tried in (coarse, finer)]
    assert errors[0] > TOLERANCE > errors[1] == pytest.approx(error)


def test_a_corner_in_the_density_gets_nodes_of_its_own():
    """With next to no gap below the threshold, the density has corners at t0 and at t0 + st0."""
    model = racefit.Model("lba", v="0 + match", st0="1", data={"screen": False})
    values = {"v[match=yes]": 2.5, "v[match=no]": 0.5, "A": 0.5, "B": 0.005, "t0": 0.2, "st0": 0.12}
    table = racefit.simulate(model, values, design={"stimulus": ["left", "right"]}, subjects=2, trials=500, sd=0.0)
    design, trials = model.read(table)
    truth = values | {name: np.log(values[name]) for name in ("A", "B", "t0", "st0")}
    centre = np.array([truth[coefficient.label] for coefficient in design.coefficients])
    draws = centre - np.abs(np.random.default_rng(0).normal(0, 0.05, (60, 2, len(centre))))
    accuracy = Accuracy(Layout(design, trials))
    cut, error = accuracy.refine(accuracy.centred(accuracy.first, draws), draws[:20], 0.4 * TOLERANCE)
    assert error == pytest.approx(accuracy.error(cut, draws[:20]))
    assert accuracy.error(cut, draws[20:]) < TOLERANCE

    weight = accuracy.likelihood(cut).responses.weight
    assert weight.sum() == pytest.approx(len(trials))
    assert (weight > 0).sum() < len(trials) / 5
    assert accuracy.error(cut._replace(count=32, cuts=accuracy.first.cuts), draws[20:]) > TOLERANCE
