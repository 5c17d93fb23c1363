"""Simulated trials, and the statistics that are taken of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import racefit
from racefit.analysis.grouping import Categories, Grouping
from racefit.analysis.predictions import predictions_of
from racefit.analysis.simulation import DROPPED_REASON, simulate_trials
from racefit.analysis.statistics import Band, conditional_proportions, defective_cdfs
from racefit.data.screening import subject_fences
from racefit.data.trials import MISSED
from tests.report.kinds_of_fit import KINDS_OF_FIT, lognormal_race, pretend_fit, table


def detection(**data):
    """One accumulator, whose times are 0.2 s plus a lognormal with log mean -0.5 and log SD 0.4."""
    model = racefit.Model("lnr", mu="1", sigma=0.4, t0=0.2, data={"responses": ["go"]} | data)
    frame = table(subjects=1, trials=20_000, responses=["go"]).drop(columns="stimulus").assign(rt=0.7)
    return (*model.read(frame), stats.lognorm(0.4, 0.2, np.exp(-0.5)))


def test_trials_past_the_deadline_are_missed_as_often_as_the_model_says():
    design, trials, truth = detection(deadline=0.9)
    simulated = simulate_trials(design, trials, np.array([[-0.5]]), np.random.default_rng(1))
    missed = simulated.response == MISSED
    assert (np.isnan(simulated.rt) == missed).all()
    assert np.nanmax(simulated.rt) <= 0.9
    assert stats.binomtest(missed.sum(), len(trials), truth.sf(0.9)).pvalue > 0.001
    assert stats.binomtest(missed.sum(), len(trials), truth.sf(0.93)).pvalue < 0.001


def test_trials_outside_the_range_are_drawn_again():
    design, trials, truth = detection(deadline=2.0, rt_range=[0.6, 1.0])
    simulated = simulate_trials(design, trials, np.array([[-0.5]]), np.random.default_rng(1))
    assert len(simulated) == len(trials)
    assert (
        stats.kstest(truth.cdf(simulated.rt), stats.uniform(truth.cdf(0.6), truth.cdf(1.0) - truth.cdf(0.6)).cdf).pvalue
        > 0.001
    )
    assert stats.kstest(simulated.rt, truth.cdf).pvalue < 0.001


def test_trials_that_never_land_in_the_range_are_dropped_and_counted():
    design, trials, _ = detection(deadline=2.0, rt_range=[0.6, 1.0])
    simulated = simulate_trials(design, trials, np.array([[9.0]]), np.random.default_rng(1))
    assert len(simulated) == 0
    assert simulated.excluded[["reason", "count"]].to_numpy().tolist() == [[DROPPED_REASON, len(trials)]]


def test_predictions_keep_within_each_persons_screening_fences(lba_fit):
    def outside(fit):
        fast, slow = subject_fences(fit.trials.rt, fit.trials.subject, len(fit.trials.subjects))
        trials = fit.predict(400)
        who = trials["subject"].cat.codes
        return ((trials["rt"] < fast[who]) | (trials["rt"] > slow[who])).sum()

    unscreened = lba_fit.model.update(data={"screen": False}).description
    assert outside(lba_fit) == 0
    assert outside(replace(lba_fit, design=replace(lba_fit.design, description=unscreened))) > 0


def test_predictions_repeat_the_design_and_follow_the_seed(confidence_fit):
    data, trials = confidence_fit.trials.to_frame(), confidence_fit.predict(3)
    assert list(trials) == ["draw", *data]
    assert trials["draw"].value_counts().to_dict() == dict.fromkeys([1, 2, 3], len(data))
    assert (trials[trials["draw"] == 2]["stimulus"].to_numpy() == data["stimulus"].to_numpy()).all()
    assert not trials.equals(confidence_fit.predict(3, seed=2))
    assert trials.equals(confidence_fit.predict(3))


def test_the_same_people_keep_their_speeds_and_new_people_only_their_groups(lba_fit):
    def medians(trials):
        return trials.groupby(["group", "subject"])["rt"].median()

    def within_groups(values):
        return values - values.groupby("group").transform("mean")

    seen = medians(lba_fit.trials.to_frame())
    same, new = (medians(lba_fit.predict(100, people=people)) for people in ("same", "new"))
    assert np.corrcoef(within_groups(seen), within_groups(same))[0, 1] > 0.9
    assert within_groups(new).std() < 0.4 * within_groups(same).std()
    assert new["b"].mean() - new["a"].mean() == pytest.approx(seen["b"].mean() - seen["a"].mean(), abs=0.05)


def plan(**columns):
    return pd.DataFrame({"group": "a", "emphasis": "speed", "stimulus": ["left"] * 50} | columns)


def test_a_design_without_subjects_is_done_by_everyone_in_its_groups(lba_fit):
    trials, fitted = lba_fit.predict(60, design=plan()), lba_fit.predict(60)
    assert list(trials["subject"].unique()) == ["s1", "s3", "s5", "s7"]
    assert len(trials) == 60 * 4 * 50
    alike = fitted.query("group == 'a' and emphasis == 'speed' and stimulus == 'left'")
    assert trials["rt"].median() == pytest.approx(alike["rt"].median(), rel=0.02)
    assert trials["correct"].mean() == pytest.approx(alike["correct"].mean(), abs=0.02)


def test_a_design_may_name_new_people(lba_fit):
    design = pd.concat([plan(subject="x"), plan(subject="y", group="b")])
    medians = lba_fit.predict(200, people="new", design=design).groupby("subject")["rt"].median()
    assert medians["y"] > medians["x"]
    assert lba_fit.statistics(people="new", design=design, draws=5)["observed"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": "others"}, "'same', 'new'"),
        ({"draws": 0}, "draws must be"),
        ({"draws": 10**9}, "draws must be"),
        ({"design": plan(subject="x")}, "'x' was not fitted"),
        ({"design": plan(subject="s2")}, "changes a fitted subject's 'group'"),
        ({"design": plan(emphasis="haste")}, "not fitted: 'haste'"),
        ({"design": plan(stimulus=["left", "up"])}, "stimuli that were not fitted"),
        ({"design": plan().drop(columns="emphasis")}, "emphasis"),
        ({"design": plan(subject="x", group=["a", "b"] * 25), "people": "new"}, "only one value"),
    ],
)
def test_impossible_predictions_are_refused(lba_fit, options, message):
    with pytest.raises(racefit.InputError, match=message):
        lba_fit.predict(**options)


def test_a_cell_that_was_never_fitted_is_refused():
    data = table().query("difficulty == 'easy' or stimulus == 'left'")
    fit = pretend_fit(lognormal_race(sigma="0 + difficulty:stimulus"), data)
    with pytest.raises(racefit.InputError, match="difficulty = hard, stimulus = right"):
        fit.predict(design=pd.DataFrame({"difficulty": ["hard"], "stimulus": ["right"]}))


def outcome_labels(trials):
    label = trials["response"].astype(object)
    if "confidence" in trials:
        label = label + ", confidence " + trials["confidence"].astype(object)
    return label.fillna("missed deadline")


@pytest.mark.parametrize("kind", ["confidence", "don't know", "detection", "six responses, truncated, DE-MCMC"])
def test_statistics_are_those_that_pandas_gives(kind, confidence_fit):
    fit = confidence_fit if kind == "confidence" else KINDS_OF_FIT[kind]()
    found = fit.statistics(by=[], outcome="response", draws=1).set_index(["statistic", "outcome"])
    for column, trials in [("observed", fit.trials.to_frame()), ("predicted", fit.predict(1))]:
        trials = trials.assign(outcome=outcome_labels(trials))
        times = trials.groupby(["outcome", "subject"])["rt"]
        expected = {
            "proportion": pd.crosstab(trials["subject"], trials["outcome"], normalize="index").mean(),
            "rt_mean": times.mean().groupby("outcome").mean(),
            "rt_q90": times.quantile(0.9).groupby("outcome").mean(),
        }
        for statistic, values in expected.items():
            assert found.loc[statistic, column].dropna().to_dict() == pytest.approx(values.dropna().to_dict())


def test_curves_are_those_that_pandas_gives(lba_fit):
    predictions, data = predictions_of(lba_fit, 1), lba_fit.trials.to_frame().query("emphasis == 'speed'")
    grouping = Grouping.of(lba_fit.trials, ["emphasis"])
    categories, times = Categories.of(lba_fit.design, lba_fit.trials, "accuracy"), np.linspace(0.3, 0.9, 4)
    errors_by = [
        ((data["correct"] == 0) & (data["rt"] <= time)).groupby(data["subject"]).mean().mean() for time in times
    ]
    assert defective_cdfs(predictions, grouping, categories, times)[0, 1, 1] == pytest.approx(errors_by)

    fifth = data.groupby("subject")["rt"].transform(lambda rt: pd.qcut(rt, 5, labels=False)).rename("fifth")
    expected = data.groupby([fifth, "subject"])[["rt", "correct"]].mean().groupby("fifth").mean()
    time, share = conditional_proportions(predictions, grouping, categories, 5)
    assert time[0, 1] == pytest.approx(expected["rt"].to_numpy())
    assert share[0, 1, :, 0] == pytest.approx(expected["correct"].to_numpy())


def test_bands_of_few_draws_still_cover_95_percent():
    values = np.random.default_rng(1).random((51, 20_000))
    band = Band.of(values)
    inside = ((band.lower < band.observed) & (band.observed < band.upper)).sum()
    lower, upper = np.quantile(values[1:], [0.025, 0.975], axis=0)
    assert stats.binomtest(inside, 20_000, 0.95).pvalue > 0.001
    assert stats.binomtest(((lower < values[0]) & (values[0] < upper)).sum(), 20_000, 0.95).pvalue < 0.001
