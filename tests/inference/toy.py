"""A hierarchy with no race in it, whose joint distribution can be drawn exactly."""

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from scipy import stats

from racefit.design.parameter import Coefficient
from racefit.design.population import PopulationDesign
from racefit.design.priors import Prior
from racefit.inference.population import population_of
from racefit.inference.prior_draws import draw_people, draw_population
from racefit.inference.target import Target
from racefit.inference.warp import Warp

SUBJECTS, SIZE, NOISE = 4, 2, 0.5


def population_design(kind="diagonal"):
    grouped, positive = kind == "grouped", kind == "positive"
    group = np.arange(SUBJECTS) % 2
    matrix = np.tile(np.eye(SIZE), (SUBJECTS, 1, 1))
    if grouped:
        matrix = np.concatenate([matrix, np.tile((group - 0.5)[:, None, None], (1, SIZE, 1))], axis=2)
    means = ["positive_normal(0.5, 1)", "gamma(2, 2)"] if positive else ["normal(0, 1)", "student_t(8, 0, 1)"]
    means += ["uniform(-1, 1)"] * grouped
    unnamed = Coefficient("", "", "", "", 1.0)
    return PopulationDesign(
        pooled=True,
        means=(unnamed,) * len(means),
        mean_priors=tuple(map(Prior.parse, means)),
        mean_matrix=matrix,
        reaches=np.ones(len(means), bool),
        sds=(unnamed,) * 2,
        sd_priors=(Prior.parse("half_t(6, 0.7)"), Prior.parse("lognormal(-0.7, 0.6)")),
        sd_index=np.tile(group[:, None], SIZE) if grouped else np.tile(np.arange(SIZE), (SUBJECTS, 1)),
        positive=np.full(SIZE, positive),
        lkj=2.0 if kind == "full" else None,
    )


def signal(coefficients, xp=np):
    """Bent, so that no Gaussian stand-in is exact."""
    first, second = coefficients[..., 0], coefficients[..., 1]
    return xp.stack([first + 0.5 * xp.sin(second), second + 0.6 * first], axis=-1)


def log_likelihood(observed, coefficients):
    return -0.5 * jnp.sum(((observed - signal(coefficients, jnp)) / NOISE) ** 2, axis=-1)


def target_for(design, observed):
    lower = np.broadcast_to(np.where(design.positive, 0.0, -np.inf), (SUBJECTS, SIZE))
    warp = Warp.between(lower, np.full_like(lower, np.inf), np.full(SIZE, 0.3)).flat_at(np.full_like(lower, 0.2))
    return Target(Partial(log_likelihood, observed), warp, population_of(design))


def draw_joint(design, rng, count):
    """Populations, people and data. Given its data, each population with its people is an exact posterior draw."""
    population = draw_population(design, rng, count)
    people = draw_people(design, population, rng)
    return population, people, signal(people) + NOISE * rng.standard_normal(people.shape)


def smallest_p_value(design, population, people, observed):
    """Against a fresh draw of the joint distribution, allowing for the number of comparisons."""

    def features(population, people, observed):
        means, sds = len(design.means), len(design.sds)
        centres = np.tensordot(population[:, :means], design.mean_matrix, (1, 2))
        scores = (people - centres) / population[:, means : means + sds][:, design.sd_index]
        misfit = np.sum((observed - signal(people)) ** 2, axis=(1, 2))
        return np.column_stack([population, people[:, 0], np.sum(scores**2, axis=(1, 2)), misfit])

    fresh = features(*draw_joint(design, np.random.default_rng(99), 10 * len(people)))
    p_values = stats.ks_2samp(features(population, people, observed), fresh, method="asymp").pvalue
    return p_values.min() * len(p_values)
