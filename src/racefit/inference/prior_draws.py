"""Direct draws of populations from their priors, and of people from their populations."""

import numpy as np

from racefit.design.population import PopulationDesign
from racefit.inference import correlation
from racefit.models.race import Floats


def draw_population(design: PopulationDesign, rng: np.random.Generator, count: int) -> Floats:
    """`count` x (means, SDs, correlations); no columns without pooling."""
    if not design.pooled:
        return np.zeros((count, 0))
    columns = [prior.distribution().ppf(rng.random(count)) for prior in design.mean_priors + design.sd_priors]
    size = design.mean_matrix.shape[1]
    if design.lkj is not None:
        columns += list(correlation.correlations(correlation.draw_lkj(rng, count, size, design.lkj), size).T)
    return np.stack(columns, axis=1)


def people_at(design: PopulationDesign, population: Floats, scores: Floats) -> Floats:
    """Coefficients (..., person, coefficient) for standard normal `scores`, given populations (..., quantity).

    Scores of zero give the median person, and random scores new people.
    """
    means, sds = len(design.means), len(design.sds)
    mean = np.tensordot(population[..., :means], design.mean_matrix, (-1, -1))
    sd = population[..., means : means + sds][..., design.sd_index]
    if design.lkj is not None and scores.any():
        scores = scores @ correlation.cholesky_of(population[..., means + sds :], mean.shape[-1]).mT
    if design.positive.any():
        from scipy.special import log_ndtr, ndtri_exp

        scores = np.where(design.positive, -ndtri_exp(log_ndtr(-scores) + log_ndtr(mean / sd)), scores)
    return mean + sd * scores


def draw_people(design: PopulationDesign, population: Floats, rng: np.random.Generator) -> Floats:
    """New people, one for each of the design's, for each population in (..., quantity)."""
    shape = (*population.shape[:-1], *design.mean_matrix.shape[:2])
    if design.pooled:
        return people_at(design, population, rng.standard_normal(shape))
    return np.stack([prior.distribution().ppf(rng.random(shape[:-1])) for prior in design.mean_priors], axis=-1)
