"""Whole fits of designs with a known truth. The lognormal races here are simulated apart from racefit's own code."""

import numpy as np
import pandas as pd
import pytest

import racefit
from tests.experiments import LBA_MODEL, lba_experiment

SIDES = np.array(["left", "right"])


def race(rng, mu, sigma, t0):
    """One trial for each subject, from the means of the wrong and the correct accumulator."""
    times = np.exp(rng.normal(mu, sigma))
    stimulus, is_correct = rng.integers(2, size=len(t0)), times.argmin(axis=0)
    answers = {"stimulus": SIDES[stimulus], "response": SIDES[np.where(is_correct, stimulus, 1 - stimulus)]}
    return pd.DataFrame({"subject": range(len(t0)), **answers, "rt": t0 + times.min(axis=0)})


def population(fit):
    return fit.summary().query("level != 'individual'").set_index(["level", "coefficient"])


def test_a_correlation_between_people_is_recovered():
    rng, subjects = np.random.default_rng(1), 60
    # Exactly uncorrelated scores, so that the sample's correlations are the population's.
    scores = rng.standard_normal((subjects, 4))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0].T * np.sqrt(subjects)
    scores[1] = 0.7 * scores[0] + np.sqrt(1 - 0.7**2) * scores[1]
    wrong, correct, sigma, t0 = [[-0.3], [-0.8], [-0.7], [-1.3]] + [[0.3], [0.3], [0.2], [0.2]] * scores
    trials = pd.concat([race(rng, [wrong, correct], np.exp(sigma), np.exp(t0)) for _ in range(200)])
    fit = racefit.fit(racefit.Model("lnr", mu="0 + match", population={"covariance": "full"}), trials, progress=False)
    assert fit.converged
    found = population(fit).loc["group_correlation"]
    related = found.loc["mu[match=no] ~ mu[match=yes]"]
    assert 0.4 < related["q2.5"] < 0.7 < related["q97.5"]
    unrelated = found.drop(related.name)
    assert len(unrelated) == 5
    assert ((unrelated["q2.5"] < 0) & (unrelated["q97.5"] > 0)).all()


def test_post_error_slowing_is_recovered_and_goes_when_trials_are_shuffled():
    rng, subjects, slowing = np.random.default_rng(2), 12, 0.2
    mu = rng.normal([[-0.3], [-0.8]], 0.1, (2, subjects))
    t0, own_slowing = rng.uniform(0.2, 0.3, subjects), rng.normal(slowing, 0.03, subjects)
    trials, erred = [], np.zeros(subjects)
    for _ in range(400):
        trials.append(race(rng, mu + own_slowing * erred, 0.5, t0))
        erred = (trials[-1]["response"] != trials[-1]["stimulus"]).to_numpy()
    trials, model = pd.concat(trials), racefit.Model("lnr", mu="match + previous(correct)")
    for frame, truth in [(trials, slowing), (trials.sample(frac=1, random_state=1), 0)]:
        fit = racefit.fit(model, frame, progress=False)
        assert fit.converged
        assert len(fit.trials) >= len(trials) - 2 * subjects
        # The contrast is after a correct answer less after an error, over the square root of 2.
        effect = population(fit).loc["group_mean", "mu[previous(correct)#1]"][["mean", "sd"]] * np.sqrt(2)
        assert -effect["mean"] == pytest.approx(truth, abs=3 * effect["sd"])
        assert effect["sd"] < slowing / 8


def test_shuffled_rows_and_renamed_levels_give_the_same_cells(lba_fit):
    trials, _ = lba_experiment()
    sides = {"left": "z", "right": "m"}
    names = {
        "subject": {f"s{number}": f"p{9 - number}" for number in range(1, 9)},
        "group": {"a": "young", "b": "old"},
        "emphasis": {"accuracy": "slow", "speed": "fast"},
    }
    changed = trials.replace(names | {"stimulus": sides, "response": sides}).sample(frac=1, random_state=1)
    other = racefit.fit(racefit.Model("lba", **LBA_MODEL), changed, seed=2, progress=False)
    keys = ["parameter", "subject", "match", "emphasis", "group"]
    expected, found = lba_fit.cells().replace(names).set_index(keys), other.cells().set_index(keys)
    assert set(found.index) == set(expected.index)
    # A median's Monte Carlo error is 1.25 SD over the root of the ESS.
    sd = (expected["q97.5"] - expected["q2.5"]) / 3.92
    error = 1.25 * sd * np.sqrt(sum(1 / fit.summary()["ess_bulk"].min() for fit in (lba_fit, other)))
    assert ((found["median"] - expected["median"]) / error).abs().max() < 4
    swapped = found.rename(index={"young": "old", "old": "young"})
    assert ((swapped["median"] - expected["median"]) / error).abs().max() > 8
