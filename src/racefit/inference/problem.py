"""A design and its trials, turned into what a sampler needs: bounds, a first guess and a target."""

from dataclasses import replace

import numpy as np

from racefit.design.design import Design
from racefit.design.population import PopulationDesign
from racefit.inference.layout import Layout, round_up
from racefit.inference.population import prior_bounds
from racefit.inference.warp import Warp
from racefit.models.links import to_link
from racefit.models.race import Floats

LOG_T0_WIDTH = 1.0
"""Makes the coordinate the logit of t0 over the fastest response, which straightens its ridge with thresholds."""
NATURAL_TIME_WIDTH = 0.05
FIRST_T0 = 0.6
"""As a share of the subject's fastest response."""


def seats_for(subjects: int) -> int:
    """Spare seats hold people with no trials, who change no posterior. Similar data then share a program."""
    return subjects if subjects < 4 else round_up(subjects, 4)


def seated(population: PopulationDesign, seats: int) -> PopulationDesign:
    person = np.arange(seats) % len(population.sd_index)
    return replace(population, mean_matrix=population.mean_matrix[person], sd_index=population.sd_index[person])


def _t0_ceilings(layout: Layout) -> Floats:
    """Subject x coefficient of t0: the fastest response among trials whose t0 is that coefficient alone."""
    design, cells = layout.design, layout.cells
    matrix, _ = design.parameters["t0"].matrix(layout.conditions.columns)
    rows = np.broadcast_to(matrix, (len(layout.conditions), 1, matrix.shape[-1]))[cells.condition, 0]
    ceilings = np.full((layout.seats, rows.shape[1]), np.inf)
    if np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) <= 1).all():
        cell, column = np.nonzero(rows)
        np.minimum.at(ceilings, (cells.subject[cell], column), layout.t0_limit[cell])
    return to_link(design.parameters["t0"].link, ceilings)  # type: ignore[no-any-return]


def subject_warp(layout: Layout) -> Warp:
    """Keeps coefficients where the posterior is not zero, so that the sampler meets no walls."""
    design, population = layout.design, layout.design.population
    shape = (layout.seats, len(design.coefficients))
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)
    width = np.full(shape[1], 0.1)
    if not population.pooled:
        lower[:], upper[:] = prior_bounds(population.mean_priors)
        width = np.array([prior.bulk[1] for prior in population.mean_priors]) / 10
    lower[:, population.positive] = np.maximum(lower[:, population.positive], 0)
    for name, parameter in design.parameters.items():
        if parameter.parameter.unit == "s":
            width[design.span(name)] = NATURAL_TIME_WIDTH if parameter.link == "identity" else LOG_T0_WIDTH
    if "t0" in design.parameters:
        span, ceilings = design.span("t0"), _t0_ceilings(layout)
        # An empty range is left for the start to find and explain.
        upper[:, span] = np.where(ceilings > lower[:, span], np.minimum(upper[:, span], ceilings), upper[:, span])
    return Warp.between(lower, upper, width)


def _typical_values(design: Design, fastest: float, median: float) -> dict[str, float | Floats]:
    t0 = FIRST_T0 * fastest
    levels = design.process.levels
    general = {"t0": t0, "st0": (median - t0) / 5, "guess": 0.02, "d": np.linspace(0.4, 1, levels + 1)[1:-1]}
    return general | design.process.race.start(median - t0)  # type: ignore[return-value]


def first_guess(layout: Layout, warp: Warp) -> Floats:
    """Rough positions from each subject's response times, with every effect at zero."""
    design = layout.design
    fastest = np.full(layout.seats, np.inf)
    np.minimum.at(fastest, layout.cells.subject, layout.t0_limit)
    centres = np.array([prior.bulk[0] for prior in design.population.mean_priors])
    is_mean = np.array([coefficient.kind == "mean" for coefficient in design.coefficients])
    coefficients = seated(design.population, layout.seats).mean_matrix @ centres * is_mean
    for own, quickest, (median,) in zip(coefficients, fastest, layout.subject_quantiles([0.5]), strict=True):
        for name, value in _typical_values(design, min(quickest, median), median).items():
            if name in design.parameters:
                span, parameter = design.span(name), design.parameters[name]
                linked = np.broadcast_to(to_link(parameter.link, np.atleast_1d(value)), len(parameter.names))
                own[span] = linked.repeat(parameter.free.sum()) * is_mean[span]
    # A guess on or beyond a bound starts a little way inside it.
    reach = 3 * warp.width + np.abs(warp(coefficients)[0] - coefficients)
    return np.clip(warp.inverse(coefficients), coefficients - reach, coefficients + reach)
