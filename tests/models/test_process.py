"""Shapes, refusals, links and the corners of simulation."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

from racefit.errors import InputError
from racefit.models.draws import positive_normal, positive_pair
from racefit.models.links import to_link, to_natural
from racefit.models.normal import mills
from racefit.models.process import Process, parameters_of
from racefit.models.race import Parameter
from racefit.models.registry import RACES

LNR = {"mu": np.array([-0.9, -0.5]), "sigma": np.array([0.5, 0.8]), "t0": 0.2}


@pytest.mark.parametrize(
    ("race", "options", "reason"),
    [
        ("clnr", {"accumulators": 3}, "defined for 2 responses"),
        ("lba", {"accumulators": 0}, "at least one"),
        ("lba", {"levels": 3}, "no intermediate thresholds"),
        ("clba", {"levels": 2, "dont_know": True}, "no intermediate thresholds"),
        ("mtlba", {"levels": 3, "dont_know": True}, "exactly two levels"),
        ("mtlba", {"truncated": False}, "untruncated"),
        ("lba", {"order": 9}, "order of quadrature"),
    ],
)
def test_undefined_combinations_are_refused(race, options, reason):
    with pytest.raises(InputError, match=reason):
        Process(RACES[race], **{"accumulators": 2} | options)


def test_undefined_add_ons_are_refused():
    with pytest.raises(InputError, match="not for 'mtlba'"):
        Process(RACES["mtlba"], 2, 3).check(["A_d"])
    with pytest.raises(InputError, match="one level"):
        Process(RACES["mtlnr"], 2).check(["A_d"])
    with pytest.raises(InputError, match="all of its accumulators"):
        Process(RACES["clnr"], 2).log_density(1.0, LNR | {"rho": 0.0}, racing=np.array([True, False]))
    with pytest.raises(InputError, match="window"):
        Process(RACES["lnr"], 2).simulate(np.random.default_rng(), LNR | {"guess": 0.1})
    with pytest.raises(InputError, match="two parameters called 't0'"):
        replace(RACES["lnr"], parameters=(Parameter("t0", "again"),))


def test_quadrature_is_declared_where_it_is_used():
    def uses(race, *names, survivor=False):
        return Process(RACES[race], 2).uses_quadrature(names, survivor)

    assert [race for race in RACES if uses(race)] == ["rdm", "clba", "cmtlba"]
    assert [race for race in RACES if not uses(race, survivor=True)] == ["lba", "lnr", "mtlba"]
    assert uses("lnr", "st0")


@pytest.mark.parametrize("race", RACES.values(), ids=RACES)
@pytest.mark.parametrize("decision_time", [0.25, 5.0])
def test_starting_values_give_about_the_decision_time_asked_for(race, decision_time):
    start = race.start(decision_time)
    assert set(start) == {parameter.name for parameter in race.parameters} - {"d", "A_d"}
    per_accumulator = {parameter.name for parameter in parameters_of(race) if parameter.per_accumulator}
    values = {name: np.full(2, x) if name in per_accumulator else x for name, x in start.items()}
    *_, rt = Process(race, 2).simulate(np.random.default_rng(0), values | {"t0": np.zeros(2000)})
    assert 0.7 < np.median(rt) / decision_time < 1.4


def test_batches_broadcast_as_a_sampler_holds_them():
    rng = np.random.default_rng(0)
    rt, mu, t0 = rng.uniform(0.4, 2, (5, 4, 3)), rng.normal(size=(2, 1, 4, 3)), rng.uniform(0, 0.3, (4, 1))
    values, process = {"mu": mu, "sigma": np.full((1, 1, 1, 1), 0.7), "t0": t0}, Process(RACES["lnr"], 2)
    winner, loser = (stats.lognorm(0.7, t0, np.exp(x)) for x in mu)
    np.testing.assert_allclose(jax.jit(process.log_density)(rt, values), winner.logpdf(rt) + loser.logsf(rt))
    mass = winner.sf(0.4) * loser.sf(0.4) - winner.sf(2.0) * loser.sf(2.0)
    np.testing.assert_allclose(jax.jit(process.log_mass)(0.4, 2.0, values), np.log(mass))


@pytest.mark.parametrize("rho", [-0.99, 0.0, 0.99])
def test_a_tiny_correlated_survivor_keeps_its_digits(rho):
    t = 500.0
    a, b = (np.log(t - 0.2) - LNR["mu"]) / LNR["sigma"]

    def log_integrand(z):
        return stats.norm.logpdf(z) + stats.norm.logcdf((rho * z - b) / np.sqrt(1 - rho**2))

    area = integrate.quad(
        lambda z: np.exp(log_integrand(z) - log_integrand(a)), a, a + 3, points=a + np.geomspace(1e-3, 1, 7)
    )[0]
    got = jax.jit(Process(RACES["clnr"], 2).log_survivor)(t, LNR | {"rho": rho})
    assert got == pytest.approx(np.log(area) + log_integrand(a), abs=1e-7)


def test_a_mass_too_small_to_resolve_is_never_underestimated():
    exact = np.log(stats.lognorm(0.5, 0.2, np.exp(-0.9)).cdf(0.205))
    one = {name: x[:1] for name, x in LNR.items() if name != "t0"} | {"t0": 0.2}
    assert exact < jax.jit(Process(RACES["lnr"], 1).log_mass)(0.0, 0.205, one) < -20


def test_balance_of_evidence_is_what_confidence_is_read_from():
    values = LNR | {"rho": np.full(1000, 0.4), "d": np.array([[0.3, 0.3], [0.6, 0.6]])}
    process = Process(RACES["mtlnr"], 2, 3)
    response, confidence, rt = process.simulate(np.random.default_rng(0), values)
    winner, time, balance = process.balance(np.random.default_rng(0), values)
    np.testing.assert_array_equal([winner, time, 1 + np.digitize(balance, [0.4, 0.7])], [response, rt, confidence])


@pytest.mark.parametrize("mean", [1.0, -3.0, -40.0])
def test_positive_draws(mean):
    draws = positive_normal(np.random.default_rng(0), np.full(5000, mean))
    assert stats.kstest(draws, stats.truncnorm(-mean, np.inf, mean).cdf).pvalue > 1e-3
    assert stats.kstest(1.15 * draws, stats.truncnorm(-mean, np.inf, mean).cdf).pvalue < 1e-3


@pytest.mark.parametrize(
    ("means", "rho"), [((-6, -5), 0.5), ((-1, -8), -0.9), ((-4, 4.05), -0.9999), ((-20, -20), 0.999), ((-1, 0), 0.3)]
)
def test_positive_pairs_however_unlikely(means, rho):
    pairs = positive_pair(
        np.random.default_rng(0), np.repeat(np.array(means, float)[:, None], 5000, 1), np.full(5000, rho)
    )
    for draws, own, other in zip(pairs, means, means[::-1], strict=True):
        x = np.linspace(0, 2 * draws.max(), 20_000)
        log_density = stats.norm.logpdf(x - own) + stats.norm.logcdf((other + rho * (x - own)) / np.sqrt(1 - rho**2))
        cdf = integrate.cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)
        assert stats.kstest(np.interp(draws, x, cdf / cdf[-1]), "uniform").pvalue > 1e-3
        assert stats.kstest(np.interp(1.15 * draws, x, cdf / cdf[-1]), "uniform").pvalue < 1e-3


def test_mills_ratio():
    x = np.append(0, np.geomspace(1e-6, 1e11, 2000))
    np.testing.assert_allclose(jax.jit(mills)(x), np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2)), rtol=3e-15)


@pytest.mark.parametrize("link", ["identity", "log", "logit", "atanh", "ordered"])
def test_links_invert_in_numpy_and_jax(link):
    x = np.random.default_rng(0).normal(size=(3, 2, 4))
    natural = to_natural(link, x)
    assert type(natural) is type(to_link(link, natural)) is np.ndarray
    np.testing.assert_allclose(to_link(link, natural), x)
    np.testing.assert_allclose(jax.jit(to_natural, static_argnums=0)(link, x), natural)
    np.testing.assert_allclose(jax.jit(to_link, static_argnums=0)(link, natural), x)


def test_links_keep_to_their_ranges():
    np.testing.assert_allclose(to_natural("ordered", special.logit([0.2, 0.5, 0.8])), [0.08, 0.4, 0.8])
    assert np.abs(to_natural("atanh", np.array([-1e3, 1e3]))).max() < 1
