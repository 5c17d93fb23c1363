"""DMC's layout has two columns that differ only in case: `s` is the subject and `S` the stimulus."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import racefit
from racefit.data.starter.propose import propose
from tests.data.samples import assert_same, experiment, read
from tests.report.kinds_of_fit import pretend_fit

DATA = experiment(people=["1", "2", "3"], each=60).set_axis(["s", "E", "S", "R", "RT"], axis=1)
COLUMNS = {"subject": "s", "stimulus": "S", "response": "R", "rt": "RT"}
CODED = DATA.assign(S=DATA.S.map({"left": 1, "right": 2}))
LEVELS = {"S": {1: "left", 2: "right"}}


def test_init_finds_the_subjects():
    assert tomllib.loads(propose(DATA))["columns"] == COLUMNS


def test_the_people_are_not_fitted_as_one():
    with pytest.raises(racefit.InputError, match="'s' seems to tell several people apart"):
        read(DATA, COLUMNS | {"subject": "subject"})


def test_renaming_the_stimuli_leaves_the_subjects_alone():
    assert_same(read(CODED, COLUMNS, levels=LEVELS), read(DATA, COLUMNS))


def test_a_factor_is_not_replaced_by_the_stimulus():
    data = DATA.rename(columns={"s": "id", "E": "s"})
    factors = read(data, COLUMNS | {"subject": "id"}, factors=["s", "S"]).factors
    assert factors.astype(str).to_dict("list") == data[["s", "S"]].to_dict("list")


@pytest.fixture(scope="module")
def fit():
    return pretend_fit(racefit.Model("lnr", columns=COLUMNS, data={"levels": LEVELS}), CODED)


def test_simulated_data_keep_both_columns(fit):
    simulated = racefit.simulate(fit)
    assert simulated[["s", "S"]].to_dict("list") == CODED[["s", "S"]].astype(str).to_dict("list")


def test_planned_stimuli_are_not_taken_for_subjects(fit):
    plan = pd.DataFrame({"S": np.resize([1, 2], 10)})
    each = {"1": 10, "2": 10, "3": 10}
    assert fit.predict(draws=1, design=plan)["subject"].value_counts().to_dict() == each
    assert racefit.simulate(fit, design=plan)["s"].value_counts().to_dict() == each


def test_trials_are_not_taken_for_people_in_a_t_test():
    with pytest.raises(racefit.InputError, match="--subject s"):
        racefit.ttest(DATA, value="RT", factor="E")
