"""Each move, applied to exact posterior draws, must leave them exact. Without its Metropolis step it must not."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.tree_util import Partial

from racefit.inference import frames, moves
from racefit.inference.compiler import compiled
from racefit.inference.de import Members, Offers, hyper_blocks, run_turns
from racefit.inference.frames import Evidence, StandIn, frame_of, place, straightened
from racefit.inference.moves import Kick, Point, Tuning, move_in_frames, move_population
from racefit.inference.population import Gaussian
from racefit.inference.target import likelihood_and_gradient
from tests.inference.toy import (
    NOISE,
    SIZE,
    SUBJECTS,
    draw_joint,
    log_likelihood,
    population_design,
    smallest_p_value,
    target_for,
)

COUNT, REPEATS, ALPHA = 3000, 6, 0.001
MOVES = ("subjects", "joint", "population")


def program_for(kind):
    design = population_design(kind)

    def one(move, angle, observed, hyper, position, momenta, log_uniforms):
        target = target_for(design, observed)
        stand_in = StandIn(
            jnp.tile(np.array([[1.2, 0.7], [0.7, 1.0]]) / NOISE**2, (SUBJECTS, 1, 1)), observed / NOISE**2
        )
        tuning = Tuning(stand_in, Evidence(np.full(SIZE, 2.0), 2 * observed), 0.4 * np.eye(len(hyper)))

        def repeat(point, noise):
            (of_hyper, of_subjects), log_uniform = noise
            together = move == 1

            def framed():
                frame, z = frame_of(
                    stand_in,
                    straightened(target.population.gaussian(point.hyper)[0], target.warp, tuning.evidence),
                    point.position,
                )
                shared = jnp.where(together, log_uniform[0], log_uniform)
                kick = Kick((of_hyper, of_subjects), shared, (angle * together, angle), 2)
                return move_in_frames(target, tuning, point, frame, z, kick, together)[0]

            def centred():
                return move_population(target, point, Kick(of_hyper, log_uniform[0], angle, 2))[0]

            return lax.cond(move == 2, centred, framed), None

        start = Point(hyper, position, *likelihood_and_gradient(target.likelihood, target.warp(position)[0]))
        return lax.scan(repeat, start, (momenta, log_uniforms))[0]

    return compiled(lambda move, angle, *each: lax.map(lambda parts: one(move, angle, *parts), each))


shared_program = cache(program_for)


def after_move(program, kind, move, angle, metropolis=True):
    """The p-value of the moved draws, and the shares of populations and of people that moved."""
    design, rng = population_design(kind), np.random.default_rng(1)
    population, people, observed = draw_joint(design, rng, COUNT)
    target = target_for(design, None)
    hyper, position = target.population.free(population), target.warp.inverse(people)
    momenta = (
        rng.standard_normal((COUNT, REPEATS, hyper.shape[1])),
        rng.standard_normal((COUNT, REPEATS, SUBJECTS, SIZE)),
    )
    log_uniforms = -rng.standard_exponential((COUNT, REPEATS, SUBJECTS)) - (0 if metropolis else 1e6)
    end = jax.tree.map(np.asarray, program(MOVES.index(move), angle, observed, hyper, position, momenta, log_uniforms))
    moved = [np.mean(np.abs(new - old) > 1e-6) for new, old in ((end.hyper, hyper), (end.position, position))]
    with np.errstate(all="ignore"):
        return smallest_p_value(
            design, target.population.values(end.hyper), target.warp(end.position)[0], observed
        ), moved


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("kind", ["diagonal", "grouped", "full", "positive"])
def test_a_move_keeps_the_posterior(kind, move):
    p_value, moved = after_move(shared_program(kind), kind, move, 0.6)
    assert p_value > ALPHA
    assert [share > 0.8 for share in moved] == [move != "subjects", move != "population"]


@pytest.mark.parametrize("move", MOVES)
def test_control_a_move_that_accepts_everything_fails(move):
    assert after_move(shared_program("diagonal"), "diagonal", move, 1.4)[0] > ALPHA
    assert not after_move(shared_program("diagonal"), "diagonal", move, 1.4, metropolis=False)[0] > ALPHA


def test_control_the_joint_move_fails_without_the_volume_of_its_frames(monkeypatch):
    monkeypatch.setattr(moves, "place", lambda *arguments: (place(*arguments)[0], 0.0))
    assert after_move(program_for("diagonal"), "diagonal", "joint", 0.4)[0] < ALPHA


@pytest.mark.parametrize("correlated", [False, True])
def test_frames_have_the_gradient_of_a_plain_cholesky_factor(correlated, monkeypatch):
    monkeypatch.setattr(frames, "LARGEST_LAPACK_CALL", 2 * 3**3)
    rng = np.random.default_rng(0)
    roots, linear, z, weights = rng.normal(size=(5, 3, 3)), *rng.normal(size=(3, 5, 3))
    stand_in = StandIn(roots @ roots.mT, linear)
    gaussian = Gaussian(rng.normal(size=(1, 3)), rng.uniform(1, 2, (1, 3)), np.tri(3) / 2 if correlated else None)

    def ours(gaussian, z):
        position, log_volume = place(stand_in, gaussian, z, jnp.zeros((5, 3, 3)), jnp.array(True), jnp.array(True))
        return jnp.sum(weights * position) + 0.7 * log_volume

    def plain(gaussian, z):
        total = frames.add_precision(stand_in.hessian, gaussian.precision)
        lower = jnp.linalg.cholesky(total)
        centre = jnp.linalg.solve(total, (linear + gaussian.times_precision(gaussian.mean))[..., None])
        position = centre + jnp.linalg.solve(lower.mT, z[..., None])
        return jnp.sum(weights * position[..., 0]) - 0.35 * jnp.linalg.slogdet(total)[1].sum()

    got, wanted = (jax.tree.leaves(compiled(jax.value_and_grad(f, (0, 1)))(gaussian, z)) for f in (ours, plain))
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("metropolis", [True, False])
def test_crossover_keeps_the_posterior_and_its_control_does_not(metropolis):
    """The resting half may be anywhere, as it only sets the size of the steps."""
    design, rng = population_design("grouped"), np.random.default_rng(2)
    population, people, observed = draw_joint(design, rng, 1000)
    plain, ends = target_for(design, None), []
    blocks, (others, other_people, _) = hyper_blocks(plain.population), draw_joint(design, rng, 4)
    resting = Members(plain.population.free(others) / 3, other_people / 3, np.full((4, SUBJECTS), np.inf))
    for hyper, position, data in zip(plain.population.free(population), people, observed, strict=True):
        target = plain._replace(likelihood=Partial(log_likelihood, data))
        own = Members(hyper, position, likelihood_and_gradient(target.likelihood, position)[0])
        offers = (
            Offers.draw(rng, (1, 4, len(blocks)), blocks.sum(axis=1), len(hyper), False),
            Offers.draw(rng, (1, 4, SUBJECTS), np.array(SIZE), SIZE, False),
        )
        offers = tuple(o._replace(log_uniform=o.log_uniform - (0 if metropolis else 1e6)) for o in offers)
        _, moved = run_turns(target, (jax.tree.map(lambda x: np.stack([x] * 4), own), resting), offers)
        ends.append((np.asarray(moved.hyper)[0], np.asarray(moved.position)[0]))
    hyper, position = map(np.array, zip(*ends, strict=True))
    assert np.mean(position != people) > 0.2
    assert (smallest_p_value(design, plain.population.values(hyper), position, observed) > ALPHA) == metropolis
