"""The verdict on a fit: a true model is not accused, a wrong one is, and uninformed parameters are named."""

from dataclasses import replace

import numpy as np
import pytest

import racefit
from racefit.analysis.misfit import find_misfit
from racefit.analysis.predictions import predictions_of
from racefit.report import verdict
from tests.report.kinds_of_fit import lognormal_race, pretend_fit, table


def altered(fit, **outcomes):
    return replace(fit, trials=replace(fit.trials, **outcomes))


def test_true_models_are_seldom_accused():
    # At the stated rate of 1%, three or more of 40 has a probability under 0.01.
    fits = (pretend_fit(lognormal_race(mu="0 + match"), table(seed=seed), seed) for seed in range(40))
    assert sum(len(fit.misfits(draws=50)) > 0 for fit in fits) < 3


def test_sampled_fits_of_true_models_are_not_accused(lba_fit, confidence_fit):
    assert lba_fit.misfits().empty
    assert confidence_fit.misfits().empty


@pytest.fixture(scope="module")
def without_difficulty():
    return pretend_fit(lognormal_race(mu="0 + match"), table(trials=1000), spread=0.005)


def test_an_effect_of_a_factor_that_the_model_leaves_out_is_named(without_difficulty):
    trials = without_difficulty.trials
    fit = altered(without_difficulty, rt=trials.rt * np.where(trials.factors["difficulty"] == "hard", 1.08, 0.92))
    finding = verdict.fit_to_data(find_misfit(predictions_of(fit)))
    assert finding.answer == "The model misses the effect of difficulty."
    assert "with difficulty = " in finding.details[0]


def test_a_miss_everywhere_is_not_blamed_on_a_factor_that_is_left_out(without_difficulty):
    trials = without_difficulty.trials
    misses = altered(without_difficulty, rt=trials.rt * np.where(trials.response == trials.stimulus, 1, 0.8)).misfits()
    assert not misses["left_out"].any()
    assert set(misses["outcome"]) == {"error"}
    assert (misses["observed"] < misses["q2.5"]).all()


def test_a_bias_in_one_condition_is_found(without_difficulty):
    trials = without_difficulty.trials
    swapped = (trials.factors["difficulty"] == "hard") & (trials.stimulus == 1) & (np.arange(len(trials)) % 2 == 0)
    fit = altered(without_difficulty, response=np.where(swapped, 0, trials.response))
    assert "response left" in set(fit.misfits().query("left_out")["outcome"])


def test_wrong_ratings_are_found(confidence_fit):
    misses = altered(confidence_fit, confidence=4 - confidence_fit.trials.confidence).misfits()
    assert len(misses) > 0
    assert misses["outcome"].str.contains("confidence").all()


def test_one_odd_person_is_named(without_difficulty):
    trials = without_difficulty.trials
    misses = altered(without_difficulty, rt=trials.rt * np.where(trials.subject == 2, 1.2, 1)).misfits()
    assert {cell for cell in misses["cell"] if cell.startswith("subject")} == {"subject = s3"}


def test_draws_from_the_prior_are_as_wide_as_the_prior():
    found = racefit.fit(lognormal_race(), table(), prior_only=True, progress=False).information()
    assert found["width"].to_numpy() == pytest.approx(1, abs=0.15)
    assert (found["informed"] == "hardly").all()


def test_a_parameter_left_at_its_prior_is_named(confidence_fit):
    assert "hardly" not in set(confidence_fit.information().query("level == 'group_mean'")["informed"])
    draws = confidence_fit.run.draws.copy()
    rho = confidence_fit.quantities.query("coefficient == 'rho'").index[0]
    draws[..., rho] = np.random.default_rng(1).normal(0.1, 0.65, draws.shape[:2])
    finding = verdict.information(replace(confidence_fit, run=replace(confidence_fit.run, draws=draws)).information())
    assert finding.answer.startswith("The data hardly informed rho")


def test_a_prior_that_the_data_overrule_is_named():
    fit = pretend_fit(lognormal_race(priors={"t0": {"mean": "normal(0, 0.1)"}}), table())
    assert verdict.information(fit.information()).answer == "The data went against the prior for t0."


@pytest.mark.parametrize(("race", "subjects"), [("clnr", 4), ("clnr", 1), ("clba", 4)])
def test_rho_without_confidence_is_named_however_narrow_its_posterior(race, subjects):
    found = pretend_fit(racefit.Model(race), table(subjects)).information()
    assert verdict.information(found).answer == "The data did not directly inform rho."


@pytest.mark.parametrize("dont_know", [False, True])
def test_rho_is_informed_by_ratings_and_by_dont_know_answers(dont_know):
    data = table()
    if dont_know:
        data.loc[::7, "response"] = "?"
    fit = pretend_fit(racefit.Model("mtlnr", data={"dont_know": "?"} if dont_know else {}), data)
    assert verdict.information(fit.information()).state == "good"
