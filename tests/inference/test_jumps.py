import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.tree_util import Partial

from racefit.inference.compiler import compiled
from racefit.inference.jumps import Jumps, fit_mixture, jump
from racefit.inference.moves import Point
from racefit.inference.target import likelihood_and_gradient
from tests.inference.toy import SIZE, SUBJECTS, population_design, target_for


def two_modes(coefficients):
    """Narrow peaks at (-1, -1) and (1, 1), the second with three times the mass."""
    low, high = (-0.5 * jnp.sum(((coefficients - centre) / 0.1) ** 2, axis=-1) for centre in (-1, 1))
    return jnp.logaddexp(low, high + np.log(3))


@pytest.mark.parametrize("metropolis", [True, False])
def test_jumps_find_the_mass_of_a_mode_that_was_seldom_visited(metropolis):
    rng, sweeps = np.random.default_rng(0), 2000
    visited = np.where(np.arange(1000) < 950, -1, 1)[:, None, None] + 0.1 * rng.standard_normal((1000, SUBJECTS, SIZE))
    mixture = fit_mixture(visited)
    target = target_for(population_design(), None)._replace(likelihood=Partial(two_modes))
    hyper = target.population.free(np.array([0.0, 0.0, 1.0, 1.0]))
    jumps = Jumps.draw(rng, mixture, sweeps)
    jumps = jumps._replace(log_uniform=jumps.log_uniform - (0 if metropolis else 1e6))

    def chain(target, jumps):
        start = Point(hyper, visited[0], *likelihood_and_gradient(target.likelihood, visited[0]))
        return lax.scan(lambda point, offer: (jump(target, mixture, point, offer), point.position), start, jumps)[1]

    in_second = np.asarray(compiled(chain)(target, jax.device_put(jumps)))[..., 0] > 0
    batches = in_second.reshape(20, -1).mean(axis=1)
    assert (abs(batches.mean() - 0.75) < 4 * batches.std(ddof=1) / np.sqrt(20)) == metropolis
