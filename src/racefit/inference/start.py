"""Starting near the answer: Newton steps for each subject, inside EM for the population."""

from typing import NamedTuple

import numpy as np

from racefit.design.population import PopulationDesign
from racefit.design.priors import Prior
from racefit.errors import InputError, listing
from racefit.inference import correlation
from racefit.inference.frames import Evidence, StandIn, add_precision, straightened, times
from racefit.inference.population import Gaussian, Pooled, population_of, prior_bounds
from racefit.inference.target import Target, evaluate_likelihood
from racefit.inference.tuning import map_eigenvalues
from racefit.models.race import Floats

MOST_ITERATIONS = 60
HALVINGS = 12
LONGEST_STEP = 1.0
NUDGE = 1e-6
FIRST_SD = 0.5
SETTLED = 0.05
"""A subject has settled when a full Newton step would gain less than this, in log density."""


class Start(NamedTuple):
    """A Gaussian approximation to the posterior."""

    anchor: Floats
    """Where the warp is to be made flat. `position` and `stand_in` are in the coordinates that this gives."""
    position: Floats
    stand_in: StandIn
    hyper: Floats
    spread: Floats
    """A square root of the covariance of `hyper`."""
    sd_widths: Floats

    def evidence(self, target: Target) -> Evidence:
        return Evidence.of(self.stand_in, target.warp, target.population.gaussian(self.hyper)[0], self.position)


def _own(target: Target, position: Floats) -> tuple[Floats, Floats]:
    """The log likelihood plus the warp's log slope, and its gradient in `position`."""
    coefficients, log_slope = target.warp(position)
    value, gradient = map(np.asarray, evaluate_likelihood(target.likelihood, coefficients))
    bend = (target.warp(position + NUDGE)[1] - target.warp(position - NUDGE)[1]) / (2 * NUDGE)
    sound = np.isfinite(value) & np.isfinite(gradient).all(axis=1)
    return np.where(sound, value + log_slope.sum(axis=1), -np.inf), gradient * np.exp(log_slope) + bend


def _stand_in(target: Target, position: Floats, gradient: Floats) -> StandIn:
    """In the coordinates of the warp's tangent at `position`, where it can be set beside the population.

    Differences of the gradient spare compiling a Hessian. Clipping its eigenvalues, not flipping them, strands people.
    """
    nudged = [_own(target, position - NUDGE * direction)[1] for direction in np.eye(position.shape[1])]
    curvature = np.nan_to_num((np.stack(nudged, axis=1) - gradient[:, None]) / NUDGE, posinf=0, neginf=0)
    coefficients, slope = _tangent(target, position)
    hessian = map_eigenvalues(curvature, np.abs) / (slope[:, None] * slope[:, :, None])
    return StandIn(hessian, gradient / slope + times(hessian, coefficients))


def _tangent(target: Target, position: Floats) -> tuple[Floats, Floats]:
    coefficients, log_slope = target.warp(position)
    return coefficients, np.exp(log_slope)


class _Fit(NamedTuple):
    means: Floats
    sds: Floats
    mean_precision: Floats
    reliability: Floats
    """Subject x coefficient: the share of the population's variance that the subject's data resolve."""


def _fit_population(design: PopulationDesign, population: Pooled, stand_in: StandIn, sds: Floats) -> _Fit:
    """The best means given `sds`, with the subjects integrated out, and one EM step for the SDs."""
    centre, spread = np.array([prior.bulk for prior in design.mean_priors]).T
    matrix, precision = design.mean_matrix, sds[design.sd_index] ** -2
    covariance = np.linalg.inv(add_precision(stand_in.hessian, precision))
    gain = precision[:, :, None] * covariance
    flat = matrix.reshape(-1, matrix.shape[-1])
    mean_precision = flat.T @ (gain @ stand_in.hessian @ matrix).reshape(flat.shape) + np.diag(spread**-2)
    means = np.linalg.solve(mean_precision, flat.T @ times(gain, stand_in.linear).ravel() + centre / spread**2)
    means = _inside(means, design.mean_priors)
    expected = matrix @ means
    deviation = times(covariance, stand_in.linear + precision * expected) - expected
    reliability = 1 - precision * np.diagonal(covariance, axis1=1, axis2=2)
    # Two imaginary subjects keep an SD off zero, where EM would stay.
    imagined = np.array([prior.bulk[0] for prior in design.sd_priors]) / 2
    sds = np.sqrt((population.per_sd(deviation**2) + imagined**2) / (population.per_sd(reliability) + 1))
    return _Fit(means, _inside(sds, design.sd_priors), mean_precision, reliability)


def _inside(values: Floats, priors: tuple[Prior, ...]) -> Floats:
    lower, upper = prior_bounds(priors)
    margin = np.array([prior.bulk[1] for prior in priors]) / 50
    return np.clip(values, lower + margin, upper - margin)


def _newton_step(
    target: Target, gaussian: Gaussian, stand_in: StandIn, position: Floats, value: Floats, gradient: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The new position, value and gradient, and the gain that was expected."""

    def penalty(at: Floats) -> Floats:
        return np.sum(((target.warp(at)[0] - gaussian.mean) * gaussian.inverse_sd) ** 2, axis=1) / 2  # type: ignore[no-any-return]

    coefficients, slope = _tangent(target, position)
    uphill = gradient / slope - gaussian.times_precision(coefficients - gaussian.mean)
    step = np.linalg.solve(add_precision(stand_in.hessian, gaussian.precision), uphill[..., None])[..., 0]
    expected = np.sum(step * uphill, axis=1) / 2
    step /= slope
    step *= LONGEST_STEP / np.maximum(np.abs(step).max(axis=1, keepdims=True), LONGEST_STEP)
    waiting, height = np.ones(len(position), bool), value - penalty(position)
    for _ in range(HALVINGS):
        tried = position + step
        tried_value, tried_gradient = _own(target, tried)
        better = waiting & (tried_value - penalty(tried) >= height)
        position, gradient = np.where(better[:, None], (tried, tried_gradient), (position, gradient))
        value, waiting = np.where(better, tried_value, value), waiting & ~better
        if not (waiting & (expected > SETTLED / 10)).any():
            break
        step /= 2
    return position, value, gradient, np.where(waiting, 0.0, expected)


def find_start(target: Target, design: PopulationDesign, position: Floats, subjects: tuple[str, ...]) -> Start:
    population = target.population
    value, gradient = _own(target, position)
    if not np.isfinite(value).all():
        stuck = [subject for subject, height in zip(subjects, value, strict=False) if not np.isfinite(height)]
        raise InputError(
            f"The model gives some trials of subjects {listing(stuck)} no chance at all. Check that fixed values and "
            "priors let t0 lie below their fastest response, or drop such trials with rt_range."
        )
    sds = np.full(len(design.sds), FIRST_SD)
    if isinstance(population, Pooled):
        gaussian = Gaussian(target.warp(position)[0], np.full((1, position.shape[1]), 1 / FIRST_SD))
    else:
        gaussian = population.outline
    for iteration in range(MOST_ITERATIONS):
        stand_in = _stand_in(target, position, gradient)
        # Far from a subject's mode its stand-in says little about the population.
        if isinstance(population, Pooled) and iteration >= 3:
            fit = _fit_population(design, population, stand_in, sds)
            gaussian, sds = Gaussian(design.mean_matrix @ fit.means, 1 / sds[design.sd_index]), fit.sds
        position, value, gradient, expected = _newton_step(target, gaussian, stand_in, position, value, gradient)
        if iteration >= 6 and expected.max() < SETTLED:
            break
    stand_in = _stand_in(target, position, gradient)
    mode = (position, target.warp(position)[0], stand_in)
    if not isinstance(population, Pooled):
        return Start(*mode, np.zeros(0), np.zeros((0, 0)), np.zeros(0))
    return Start(*mode, *_population_start(design, _fit_population(design, population, stand_in, sds)))


def _population_start(design: PopulationDesign, fit: _Fit) -> tuple[Floats, Floats, Floats]:
    widths = fit.sds
    population = population_of(design, widths)
    assert isinstance(population, Pooled)
    free = population.warp.inverse(np.concatenate([fit.means, fit.sds]))
    slope = np.maximum(np.exp(population.warp(free)[1]), 0.2)
    pairs = 0 if design.lkj is None else correlation.pair_count(population.size)
    of_sds = fit.sds / np.sqrt(2 * population.per_sd(fit.reliability**2) + 2)
    of_pairs = np.full(pairs, (np.sum(fit.reliability.mean(axis=1) ** 2) + population.size + 2) ** -0.5)
    spread = np.diag(np.concatenate([np.zeros(population.means), of_sds, of_pairs]))
    spread[: population.means, : population.means] = map_eigenvalues(fit.mean_precision, lambda values: values**-0.5)
    spread[: len(free)] /= slope[:, None]
    return np.concatenate([free, np.zeros(pairs)]), spread, widths


def scatter(target: Target, start: Start, rng: np.random.Generator, reach: float = 1.0) -> tuple[Floats, Floats]:
    """A population and positions drawn from the approximation, pulled in wherever the likelihood is far below it."""
    hyper = start.hyper + reach * start.spread @ rng.standard_normal(len(start.hyper))
    gaussian = straightened(target.population.gaussian(hyper)[0], target.warp, start.evidence(target))
    total = add_precision(start.stand_in.hessian, gaussian.precision)
    pull = start.stand_in.linear + gaussian.times_precision(gaussian.mean)
    pull = pull + reach * times(np.linalg.cholesky(total), rng.standard_normal(pull.shape))
    shift = np.linalg.solve(total, pull[..., None])[..., 0] - start.position
    floor = _own(target, start.position)[0] - 10 - 2 * reach**2 * shift.shape[1]
    for _ in range(HALVINGS):
        low = _own(target, start.position + shift)[0] < floor
        if not low.any():
            return hyper, start.position + shift
        shift[low] /= 2
    return hyper, start.position + shift * ~low[:, None]
