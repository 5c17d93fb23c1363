"""The public density, as people use it in their own models."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from racefit.errors import InputError
from racefit.models.logpdf import logpdf

LNR = {"mu": [-0.9, -0.5], "sigma": [0.5, 0.8], "t0": 0.2}
MTLNR = LNR | {"rho": 0.3, "d": [[0.5, 0.6], [0.7, 0.8]]}


def test_trials_and_parameters_broadcast():
    rt, response = np.array([0.5, 0.9, 1.4]), np.array([3, 1, 2])
    mu = np.random.default_rng(0).normal(size=(4, 1, 3))
    each = stats.lognorm(0.6, 0.2, np.exp(mu))
    wins = response[:, None] == [1, 2, 3]
    expected = np.where(wins, each.logpdf(rt[:, None]), each.logsf(rt[:, None])).sum(axis=-1)
    np.testing.assert_allclose(logpdf("lnr", rt, response, mu=mu, sigma=0.6, t0=0.2), expected)


def test_thresholds_can_be_shared_and_add_ons_be_zero():
    shared = logpdf("mtlnr", 0.9, [1, 2], 2, **MTLNR | {"d": [[0.5], [0.7]]}, st0=0, A_d=0, guess=0)
    np.testing.assert_allclose(shared, logpdf("mtlnr", 0.9, [1, 2], 2, **MTLNR | {"d": [[0.5, 0.5], [0.7, 0.7]]}))


def test_guesses_fill_their_window():
    got = logpdf("lnr", [0.1, 0.9, 3.0], 1, guess=0.1, window=(0, 2), **LNR)
    plain = np.exp(logpdf("lnr", [0.1, 0.9, 3.0], 1, **LNR))
    np.testing.assert_allclose(np.exp(got), 0.9 * plain + [0.025, 0.025, 0])


@pytest.mark.parametrize(
    ("model", "others"),
    [
        ("lba", lambda x: {"v": x[:2], "sv": 1, "A": [x[2], 0.001], "B": x[3]}),
        ("mtlnr", lambda x: {"confidence": [1, 2, 1], "mu": -x[:2], "sigma": x[2], "rho": 0.3, "d": [[x[3], 0.5]]}),
    ],
)
def test_second_derivatives_match_finite_differences(model, others):
    def total(x):
        return logpdf(model, [0.5, 0.7, 1.9], [1, 2, 2], t0=x[4], **others(x)).sum()

    x, direction = np.array([1.5, 0.7, 0.6, 0.8, 0.2]), np.array([1.0, -0.7, 0.5, 0.9, -0.3])
    derivatives = jax.jit(lambda x: jax.jvp(jax.grad(total), (x,), (direction,)))
    up, down = (derivatives(x + side * 1e-6 * direction)[0] for side in (1, -1))
    np.testing.assert_allclose(derivatives(x)[1], (up - down) / 2e-6, rtol=1e-5)


def test_what_cannot_be_checked_in_advance_is_nan():
    traced = jax.jit(lambda response, confidence: logpdf("mtlnr", 0.9, response, confidence, **MTLNR))
    got = traced(jnp.array([1, 0, 3, 1, 1, 1.5]), jnp.array([3, 1, 1, 0, 4, 1]))
    assert np.isnan(got).tolist() == [False, True, True, True, True, True]
    for illegal in ({"rho": 1.0}, {"sigma": [0.5, -0.8]}, {"d": [[0.7, 0.6], [0.5, 0.8]]}, {"t0": -0.1}):
        assert np.isnan(logpdf("mtlnr", 0.9, 1, 1, **MTLNR | illegal))
    assert np.isnan(logpdf("mtlnr", np.nan, 1, 1, **MTLNR))
    assert logpdf("mtlnr", 0.2, 1, 1, **MTLNR) == -np.inf


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("lnrr", LNR, "Did you mean 'lnr'"),
        ("lnr", LNR | {"sigm": 1}, "Did you mean 'sigma'"),
        ("clnr", LNR, "also needs 'rho'"),
        ("lnr", LNR | {"sigma": [1, 1, 1]}, "'mu' has 2, 'sigma' has 3"),
        ("lnr", LNR | {"response": [1, 0]}, "from 1 to 2, not 0"),
        ("lnr", LNR | {"response": "left"}, "whole numbers"),
        ("lnr", LNR | {"confidence": 1}, "no thresholds"),
        ("lnr", LNR | {"guess": 0.1}, "window"),
        ("mtlnr", MTLNR, "needs each trial's confidence"),
        ("mtlnr", MTLNR | {"confidence": 4}, "from 1 to 3, not 4"),
        ("mtlnr", MTLNR | {"confidence": 1, "d": [0.5, 0.6]}, "threshold × accumulator"),
    ],
)
def test_bad_arguments_are_explained(model, arguments, message):
    with pytest.raises(InputError, match=message):
        logpdf(model, **{"rt": 0.9, "response": 1} | arguments)
