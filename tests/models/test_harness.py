"""What every race must do, with every add-on. A new model is one more entry in CASES."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import jax
import numpy as np
import pytest
from scipy import stats

from racefit.inference.compiler import compiled
from racefit.models.links import to_natural
from racefit.models.process import DONT_KNOW, NO_RESPONSE, Process, parameters_of
from racefit.models.registry import RACES

T0, ST0, WINDOW = 0.2, 0.15, (0.1, 2.0)
LBA = {"v": [2.4, 1.0], "sv": [1.0, 1.3], "A": [0.7, 0.9], "B": [0.8, 0.6], "t0": T0}
LBA3 = {"v": [1.4, 0.3, -0.5], "sv": [1.0, 1.3, 0.8], "A": [0.7, 0.9, 0.2], "B": [0.8, 0.6, 0.5], "t0": T0}
LNR = {"mu": [-0.9, -0.5], "sigma": [0.5, 0.8], "t0": T0}
LNR3 = {"mu": [-0.9, -0.5, -0.2], "sigma": [0.5, 0.8, 0.6], "t0": T0}
RDM3 = {"v": [2.5, 1.0, 0.0], "A": [0.6, 0.3, 0.8], "B": [1.0, 0.9, 0.7], "t0": T0}
D = {"d": [[0.35, 0.5], [0.7, 0.8]]}
SOME = np.array([True, False, True])


@dataclass(frozen=True)
class Case:
    process: Process
    values: dict
    racing: np.ndarray | None = None

    @property
    def parameters(self):
        return {p.name: p for p in parameters_of(self.process.race) if p.name in self.values}

    @cached_property
    def outcomes(self):
        """Every (response, confidence) that can be observed."""
        if self.process.dont_know:
            return [(0, 2), (1, 2), (DONT_KNOW, 1)]
        racing = [i for i in range(self.process.accumulators) if self.racing is None or self.racing[i]]
        return [(i, level) for i in racing for level in range(1, self.process.levels + 1)]

    def densities(self, rt, order=None):
        """outcome × rt"""
        process = self.process if order is None else replace(self.process, order=order)
        responses, levels = np.array(self.outcomes).T
        winner_first = (np.maximum(responses, 0) + np.arange(process.accumulators)[:, None])[
            ..., None
        ] % process.accumulators
        values = {name: x[..., winner_first] if x.ndim else x for name, x in self.values.items()}
        racing = None if self.racing is None else self.racing[winner_first]
        unsure = (responses == DONT_KNOW)[:, None]
        density = compiled(lambda rt, values: process.log_density(rt, values, levels[:, None], unsure, racing, WINDOW))
        return np.exp(density(rt, values))

    def simulate(self, trials, **changes):
        values = self.values | changes | {"t0": np.full(trials, T0)}
        return self.process.simulate(np.random.default_rng(1), values, self.racing, WINDOW)


def case(race, values, racing=None, truncated=True, dont_know=False, **more):
    race = RACES.get(race, race)
    values = {name: np.array(x) for name, x in (values | more).items()}
    process = Process(
        race, max(x.shape[-1] for x in values.values() if x.ndim), len(values.get("d", ())) + 1, truncated, dont_know
    )
    return Case(process, values, racing)


CASES = {
    "lba": case("lba", LBA3),
    "lba untruncated, masked": case("lba", LBA3, SOME, truncated=False),
    "lba st0 guess, masked": case("lba", LBA3, SOME, st0=ST0, guess=0.05),
    "lnr": case("lnr", LNR3),
    "rdm": case("rdm", RDM3),
    "rdm st0, masked": case("rdm", RDM3, SOME, st0=ST0),
    "clnr": case("clnr", LNR, rho=-0.6),
    "mtlnr st0": case("mtlnr", LNR | D, rho=0.5, st0=ST0),
    "mtlnr A_d guess": case("mtlnr", LNR | D, rho=0.5, A_d=[0.45, 0.2], guess=0.05),
    "mtlba": case("mtlba", LBA | D),
    "mtlba don't know, guess": case("mtlba", LBA, dont_know=True, d=[[0.6, 0.7]], guess=0.05),
    "clba": case("clba", LBA, rho=0.6),
    "cmtlba": case("cmtlba", LBA | D, rho=-0.5),
    "density only, masked": case(replace(RACES["lnr"], log_survivor=None, onset=None), LNR3, SOME),
    "no onset, st0": case(replace(RACES["lnr"], onset=None), LNR, st0=ST0),
}
every_case = pytest.mark.parametrize("name", CASES)

# Panels for the integral over time, which break wherever a density has a corner.
EDGES = np.unique([0.0, *WINDOW, T0, *(T0 + np.geomspace(1e-3, 1e9, 70)), *(T0 + ST0 + np.linspace(0, 0.3, 9))])
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


@cache
def panel_masses(name, order=None):
    """outcome × panel"""
    half = np.diff(EDGES)[:, None] / 2
    rt = EDGES[:-1, None] + half * (NODES + 1)
    return (CASES[name].densities(rt.ravel(), order).reshape(-1, *rt.shape) * half * WEIGHTS).sum(axis=-1)


def never(case):
    if case.process.truncated:
        return 0.0
    return stats.norm.cdf(-case.values["v"] / case.values["sv"])[case.racing].prod()


def test_every_race_has_a_case():
    assert set(RACES) <= {case.process.race.name for case in CASES.values()}


@every_case
def test_mass_sums_to_one(name):
    assert panel_masses(name).sum() + never(CASES[name]) == pytest.approx(1, abs=1e-7)


def fit_of_simulation(name, trials=200_000, **changes):
    """The p-value of a chi-squared test on outcome × time."""
    case = CASES[name]
    response, confidence, rt = case.simulate(trials, **changes)
    counts = [np.histogram(rt[(response == r) & (confidence == c)], EDGES)[0] for r, c in case.outcomes]
    observed = np.append(counts, np.sum((response == NO_RESPONSE) & np.isinf(rt)))
    expected = trials * np.append(panel_masses(name), never(case))
    assert observed.sum() == trials
    common = expected > 10
    pooled = [np.append(x[common], x[~common].sum()) for x in (observed, expected)]
    return stats.chisquare(*pooled, sum_check=False).pvalue


@every_case
def test_simulator_agrees_with_density(name):
    assert fit_of_simulation(name) > 1e-3


@every_case
def test_a_simulator_with_any_parameter_wrong_is_caught(name):
    for parameter, value in CASES[name].values.items():
        if parameter != "t0":
            assert fit_of_simulation(name, **{parameter: 0.8 * value}) < 1e-6, parameter


@every_case
def test_survivor_and_mass_agree_with_integrated_density(name):
    case = CASES[name]
    later = np.cumsum(panel_masses(name).sum(axis=0)[::-1])[::-1] + never(case)
    starts = np.flatnonzero(EDGES < 4)
    ends = np.append(np.tile(starts[-1] + 1, len(starts)), np.full(len(starts), -1))
    lo, hi = np.tile(EDGES[starts], 2), np.where(ends < 0, np.inf, EDGES[ends])
    expected = np.tile(later[starts], 2) - np.where(ends < 0, 0.0, later[ends])
    log_mass = compiled(lambda values: case.process.log_mass(lo, hi, values, case.racing, WINDOW))(case.values)
    np.testing.assert_allclose(log_mass, np.log(expected), atol=1e-5)


@pytest.mark.parametrize("name", [name for name, c in CASES.items() if c.process.uses_quadrature(c.values, False)])
def test_the_cheapest_rule_is_close_but_not_exact(name):
    assert 1e-12 < np.abs(panel_masses(name, order=0) - panel_masses(name)).sum() < 1e-3


def spread(case, count):
    return {name: np.repeat(x[..., None], count, axis=-1) for name, x in case.values.items()}


POINTS = 120


@cache
def value_and_gradient(name):
    """Of a log density plus a log survivor, at POINTS separate times and parameter values."""
    case = CASES[name]
    confidence = 1 + np.arange(POINTS) % case.process.levels

    def objective(values, rt):
        density = case.process.log_density(rt, values, confidence, confidence == 1, case.racing, WINDOW)
        survivor = case.process.log_survivor(rt, values, case.racing, WINDOW)
        return (density + survivor).sum(), (density, survivor)

    gradient = compiled(jax.grad(objective, has_aux=True))
    return lambda values, rt: jax.tree.map(np.asarray, gradient(values, rt))


@every_case
def test_gradients_match_finite_differences(name):
    rng, evaluate = np.random.default_rng(2), value_and_gradient(name)
    values, rt = spread(CASES[name], POINTS), T0 + np.geomspace(0.03, 200, POINTS)
    if "A" in values:
        values["A"] *= rng.choice([1, 1, 0.01, 1e-4], POINTS)
    gradient, _ = evaluate(values, rt)
    for parameter, x in values.items():
        step = 1e-5 * rng.uniform(0.5, 1, x.shape) * rng.choice([-1, 1], x.shape)
        up, down = (sum(evaluate(values | {parameter: x + side * step}, rt)[1]) for side in (1, -1))
        slope = (gradient[parameter] * step).reshape(-1, POINTS).sum(axis=0)
        np.testing.assert_allclose(slope / 1e-5, (up - down) / 2e-5, rtol=1e-4, atol=1e-4, err_msg=parameter)


def assert_finite(name, values, rt):
    gradient, (density, survivor) = value_and_gradient(name)(values, rt)
    for what, x in (gradient | {"density": density, "survivor": survivor}).items():
        assert np.isfinite(x).all(), what
    assert survivor.max() < 1e-6


@every_case
def test_gradients_are_finite_at_the_edges(name):
    rt = np.repeat([T0 + 1e-6, 0.5, 1.0, 1000.0], POINTS // 4)
    for change in ({}, {"rho": 0.99}, {"rho": -0.99}, {"A": 0}, {"A": 0, "rho": 0.99}, {"A_d": 0}, {"st0": 0}):
        values = spread(CASES[name], POINTS)
        assert_finite(name, values | {k: np.full_like(values[k], x) for k, x in change.items() if k in values}, rt)


@every_case
def test_gradients_are_finite_wherever_a_sampler_may_wander(name):
    rng, case = np.random.default_rng(3), CASES[name]
    for _ in range(5):
        values = {
            parameter: to_natural(case.parameters[parameter].link, rng.normal(0, 2.5, x.shape))
            for parameter, x in spread(case, POINTS).items()
        }
        assert_finite(name, values, values["t0"] + 10 ** rng.uniform(-6, 3, POINTS))


@every_case
def test_nothing_but_a_guess_comes_before_t0(name):
    case = CASES[name]
    rt = np.linspace(0, T0, POINTS)
    gradient, (density, survivor) = value_and_gradient(name)(spread(case, POINTS), rt)
    guess, (lo, hi) = case.values.get("guess", 0.0), WINDOW
    np.testing.assert_allclose(np.exp(density), (rt >= lo) * guess / (hi - lo) / len(case.outcomes))
    np.testing.assert_allclose(np.exp(survivor), 1 - guess * np.maximum(rt - lo, 0) / (hi - lo))
    assert all(np.isfinite(x).all() for x in gradient.values())


REDUCTIONS = {
    "clnr without correlation": (case("clnr", LNR, rho=0.0), case("lnr", LNR)),
    "clba without correlation": (case("clba", LBA, rho=0.0), case("lba", LBA)),
    "cmtlba without correlation": (case("cmtlba", LBA | D, rho=0.0), CASES["mtlba"]),
    "mtlnr over all levels": (case("mtlnr", LNR | D, rho=-0.6), CASES["clnr"]),
    "mtlba over all levels": (CASES["mtlba"], case("lba", LBA)),
    "mtlba with one level": (case("mtlba", LBA), case("lba", LBA)),
    "no threshold variability": (case("mtlnr", LNR | D, rho=0.5, A_d=[0.0, 0.0]), case("mtlnr", LNR | D, rho=0.5)),
    "no st0 and no guesses": (case("lnr", LNR, st0=0.0, guess=0.0), case("lnr", LNR)),
    "an accumulator masked": (
        case("lba", LBA3, SOME),
        case("lba", {k: np.array(x)[SOME] for k, x in LBA3.items() if k != "t0"}, t0=T0),
    ),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_special_cases_reduce_to_the_simpler_model(name):
    rt = T0 + np.geomspace(0.05, 20, 30)
    general, simple = (case.densities(rt) for case in REDUCTIONS[name])
    np.testing.assert_allclose(general.reshape(len(simple), -1, len(rt)).sum(axis=1), simple, rtol=1e-8)
