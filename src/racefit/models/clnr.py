"""The correlated lognormal race: two finishing times whose logs are bivariate normal."""

from dataclasses import replace

import numpy as np
from jax import Array

from racefit.models.correlation import REYNOLDS, log_both_above, residual_sd, rho_of
from racefit.models.draws import correlated_pair
from racefit.models.lnr import LNR, log_winner, standardised
from racefit.models.logarithm import log
from racefit.models.normal import log_cdf
from racefit.models.quadrature import RULES
from racefit.models.race import Context, Run, Values


def log_evidence_of_loser(log_t: Array, values: Values) -> tuple[Array, Array]:
    """The mean and SD of the log of the loser's evidence, t / T, given that the winner finishes at t."""
    rho, sigma = values["rho"], values["sigma"][1]
    return log_t - values["mu"][1] - rho * sigma * standardised(log_t, values, 0), sigma * residual_sd(rho)


def log_density(t: Array, values: Values, context: Context) -> Array:
    log_t = log(t)
    mean, sd = log_evidence_of_loser(log_t, values)
    return log_winner(log_t, values) + log_cdf(-mean * (1 / sd))


def log_survivor(t: Array, values: Values, context: Context) -> Array:
    return log_both_above(standardised(log(t), values), values["rho"], RULES[context.order])


def simulate(rng: np.random.Generator, values: Values, context: Context) -> Run:
    times = np.exp(values["mu"] + values["sigma"] * correlated_pair(rng, values["rho"]))
    return Run(times, times.min(axis=0) / times)


CLNR = replace(
    LNR,
    name="clnr",
    title="Correlated lognormal race",
    parameters=(*LNR.parameters, rho_of("log finishing times")),
    log_density=log_density,
    log_survivor=log_survivor,
    simulate=simulate,
    accumulators=2,
    maskable=False,
    quadrature=("survivor",),
    start=lambda decision_time: LNR.start(decision_time) | {"rho": 0.0},
    references=(REYNOLDS, *LNR.references),
)
