"""Subjects, answers, confidence and predictors."""

import numpy as np
import pandas as pd
import pytest

from racefit.data.read import read_design
from racefit.data.settings import Columns, DataSettings
from racefit.data.trials import DONT_KNOW, MISSED, NO_ANSWER, Needs
from racefit.errors import InputError
from tests.data.samples import assert_same, experiment, read, reasons, table

DATA = experiment()


def test_labels_stay_as_typed(tmp_path):
    (tmp_path / "a.csv").write_text(
        "subject,cue,stimulus,response,rt\n01,NA,1,1.0,.5\n1,None,2,2.0,.6\n001,NA,1,2.0,.7\n"
    )
    trials = read(tmp_path / "a.csv", factors=["cue"])
    assert trials.subjects == ("001", "01", "1")
    assert list(trials.factors["cue"]) == ["NA", "None", "NA"]
    assert (trials.responses, list(trials.stimulus), list(trials.response)) == (("1", "2"), [0, 1, 0], [0, 1, 1])


def test_order_is_natural_whatever_the_rows():
    data = experiment(people=["s10", "s2", "S3"]).assign(load=np.resize([10, 2, -1, 0.5], 60))
    for rows in (data, data[::-1]):
        trials = read(rows, factors=["load"])
        assert trials.subjects == ("s2", "S3", "s10")
        assert list(trials.factors["load"].cat.categories) == ["-1", "0.5", "2", "10"]


def test_answers_match_in_any_letter_case():
    assert_same(read(DATA.assign(response=DATA.response.str.upper())), read(DATA))


def test_levels_that_differ_in_case_need_a_decision():
    data = DATA.assign(gene=np.resize(["Aa", "aa"], 60))
    with pytest.raises(InputError, match="only in letter case"):
        read(data, factors=["gene"])
    assert read(data, factors=["gene"], levels={"gene": {"Aa": "aa"}}).factors["gene"].nunique() == 1
    assert read(data, factors=["gene"], levels={"gene": {"Aa": "x", "aa": "y"}}).factors["gene"].nunique() == 2


def test_subjects_from_several_columns():
    trials = read(DATA.assign(study=np.resize([1, 2], 60)), {"subject": ["study", "subject"]})
    assert trials.subjects == ("1/01", "1/3", "1/Jörg", "2/01", "2/3", "2/Jörg")


@pytest.mark.parametrize("name", ["Participant", "who"])
def test_many_people_are_never_taken_for_one(name):
    data = experiment(people=list("abcde")).rename(columns={"subject": name})
    with pytest.raises(InputError, match=f'subject = "{name}"'):
        read(data)
    assert read(data[:20]).subjects == read(data, {"subject": "(file)"}).subjects == ("1",)


def test_keep_and_drop():
    data = DATA.assign(trial=np.tile(np.arange(1, 21), 3), bad=np.arange(60) == 30)
    trials = read(data, keep={"trial": "3..20"}, drop={"bad": True, "subject": 3, "cue": "absent"})
    assert reasons(trials) == {"not kept by trial": 6, "dropped by bad": 1, "dropped by subject": 18}
    assert trials.subjects == ("01", "Jörg")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": {"cue": "sped"}}, "Did you mean 'speed'"),
        ({"keep": {"cue": "fast"}}, "no row"),
        ({"keep": {"cues": "speed"}}, "Did you mean 'cue'"),
        ({"levels": {"cue": {"speeed": "x"}}, "factors": ["cue"]}, "Did you mean 'speed'"),
        ({"responses": ["left", "rigth"]}, "Did you mean 'right'"),
        ({"drop": {"stimulus": ["left", "right"]}}, "No trials are left"),
        ({"factors": ["response"]}, "outcome"),
        ({"covariates": ["cue"]}, "row 1: .* is not a number"),
        ({"factors": ["cue"], "answers": ["cue"]}, "no label in common"),
        ({"available": {"cue": {"speed": ["left", "up"]}}}, "'up' is not one of the responses"),
        ({"columns": {"correct": "cue"}, "responses": ["left", "right"]}, "accuracy alone"),
        ({"confidence": True}, "no column 'confidence'"),
    ],
)
def test_mistakes_in_the_model_file(settings, message):
    with pytest.raises(InputError, match=message):
        read(DATA, **settings)


def test_a_response_that_matches_no_stimulus():
    data = DATA.assign(response=DATA.response.mask(DATA.index == 7, "error"))
    with pytest.raises(InputError, match=r"row 8: .*'error'.*matches no stimulus"):
        read(data)
    assert reasons(read(data, responses=["right", "left"])) == {"not one of the responses": 1}


def test_a_stimulus_that_is_no_answer():
    data = DATA.assign(stimulus=DATA.stimulus.mask(DATA.index == 7, "both"))
    with pytest.raises(InputError, match="row 8: the stimulus 'both'"):
        read(data)
    assert np.flatnonzero(read(data, responses=["left", "right"]).stimulus == NO_ANSWER).tolist() == [7]


def test_key_codes():
    keys = DATA.assign(response=DATA.response.map({"left": 37.0, "right": 39.0}))
    with pytest.raises(InputError, match=r"\[data\] levels"):
        read(keys)
    assert_same(read(keys, levels={"response": {37: "left", 39: "right"}}), read(DATA))


def test_none_is_an_answer_only_where_the_data_say_so():
    assert read(DATA.replace("left", "none")).responses == ("none", "right")
    screens = table("subject,stimulus,response,rt | 3,NA,NA,5.1 | 3,NA,space,2.2 | 3,left,None,")
    assert reasons(read([DATA, screens])) == {"no stimulus": 2, "no response": 1}


def test_no_correct_answer():
    for data in (DATA.drop(columns="stimulus"), DATA.assign(stimulus="<img>")):
        trials = read(data, stimulus=False)
        assert (trials.responses, set(trials.stimulus)) == (("left", "right"), {NO_ANSWER})
    assert_same(read(DATA, stimulus=False), read(DATA))


def test_accuracy_only():
    right = DATA.stimulus == DATA.response
    trials = read(DATA[["subject", "rt"]].assign(correct=right))
    assert trials.responses == ("correct", "error")
    assert list(trials.response == trials.stimulus) == list(right)
    assert_same(read(DATA.assign(acc=right * 1), {"correct": "acc"}), trials)
    with pytest.raises(InputError, match="no errors"):
        read(DATA.assign(acc=1), {"correct": "acc"})
    with pytest.raises(InputError, match="row 1: column 'acc'"):
        read(DATA.assign(acc=2), {"correct": "acc"})


def test_the_stimulus_follows_from_response_and_accuracy():
    data = DATA.assign(correct=DATA.stimulus == DATA.response).drop(columns="stimulus")
    assert_same(read(data), read(DATA))


def test_detection():
    trials = read(table("rt | 0.4 | | 3 | 0.5").replace("", "NA"), stimulus=False, responses="go", deadline=2)
    assert (trials.responses, list(trials.response)) == (("go",), [0, MISSED, MISSED, 0])


def test_responses_available_by_condition():
    data = table("task,stimulus,response,rt | c,a,a,.5 | c,b,pm,.5 | p,b,b,.5 | p,pm,pm,.5")
    trials = read(data, available={"task": {"c": ["a", "b"]}})
    assert trials.racing.tolist() == [[True, True, False], [True, True, True], [True, True, True]]
    assert reasons(trials) == {"response not available": 1}


def test_dont_know():
    trials = read(table("stimulus,response,rt | a,a,.5 | b,?,.6 | b,b,.7"), dont_know="?")
    assert (trials.responses, list(trials.response)) == (("a", "b"), [0, DONT_KNOW, 1])


@pytest.mark.parametrize(
    ("recorded", "settings", "levels", "expected"),
    [
        ([10, 0, 2], {}, ("0", "2", "10"), [3, 1, 2]),
        (
            ["sure", "guess", "Sure"],
            {"confidence_levels": ["guess", "fair", "sure"]},
            ("guess", "fair", "sure"),
            [3, 1, 3],
        ),
        (
            [90, 50, 51],
            {"levels": {"confidence": {"weak": ["0..50"], "firm": ["50..100"]}}},
            ("weak", "firm"),
            [2, 1, 2],
        ),
        (pd.Categorical(["b", "z", "b"], ["z", "b"], ordered=True), {}, ("z", "b"), [2, 1, 2]),
        ([2, -999, 1], {}, ("1", "2"), [2, 1]),
    ],
)
def test_confidence_scales(recorded, settings, levels, expected):
    trials = read(DATA[:3].assign(confidence=recorded), confidence=True, **settings)
    assert (trials.confidence_levels, list(trials.confidence)) == (levels, expected)


def test_confidence_in_words_needs_an_order_unless_it_is_ignored():
    data = DATA[:3].assign(confidence=["high", "low", ""])
    with pytest.raises(InputError, match="confidence_levels"):
        read(data, confidence=True)
    assert list(read(data).confidence) == [1, 1, 1]


def test_bipolar_rating():
    data = pd.DataFrame({"stimulus": ["new", "old"] * 3, "rating": [1, 2, 3, 4, 5, 6], "rt": 0.5})
    scale = {"old": [4, 5, 6], "new": [3, 2, 1]}
    trials = read(data, confidence=True, rating=scale)
    assert (list(trials.response), list(trials.confidence)) == ([0, 0, 0, 1, 1, 1], [3, 2, 1, 1, 2, 3])
    with pytest.raises(InputError, match=r"row 6: .*'7'"):
        read(data.replace(6, 7), rating=scale)
    with pytest.raises(InputError, match="least to most sure"):
        read(data)


@pytest.mark.parametrize(
    ("column", "settings"),
    [("item", {"factors": ["item"]}), ("confidence", {"confidence": True}), ("response", {"stimulus": False})],
)
def test_limits_on_levels(column, settings):
    with pytest.raises(InputError, match="limit"):
        read(
            experiment(each=40).drop(columns="stimulus").assign(**{column: range(120)}),
            **{"stimulus": False} | settings,
        )


def test_matches_compares_in_the_spelling_of_the_responses():
    trials = read(DATA.assign(word=np.resize(["LEFT", "xxx"], 60)), factors=["word"], answers=["word"])
    assert list(trials.factors["word"].cat.categories) == ["left", "xxx"]


SEQUENCE = table(
    """subject,block,use,stimulus,response,rt
    | a,1,y,l,r,510 | b,1,y,l,l,520 | a,1,y,,, | a,1,y,r,r,530 | b,1,n,r,l,540 | b,1,y,l,l,550
    | a,1,y,l,,0 | a,1,y,l,l,560 | a,2,y,r,r,570 | a,2,y,r,r,580"""
)


def test_previous_stays_within_subject_and_block_and_sees_dropped_trials():
    trials = read(SEQUENCE, factors=["previous(correct)"], covariates=["previous(rt)"], drop={"use": "n"})
    assert list(trials.rt) == [0.53, 0.55, 0.58]
    assert list(trials.factors["previous(correct)"]) == ["no", "no", "yes"]
    assert list(trials.covariates["previous(rt)"]) == [0.51, 0.54, 0.57]
    assert reasons(trials) == {
        "dropped by use": 1,
        "no previous trial": 3,
        "no previous(correct)": 1,
        "no response": 1,
        "no stimulus": 1,
    }


def test_take_keeps_subjects_and_levels():
    trials = read(DATA, factors=["cue"])
    some = trials.take(trials.factors["cue"] == "speed")
    assert list(some.rt) == list(DATA.rt[DATA.cue == "speed"])
    assert list(some.factors["cue"].cat.categories) == ["précision", "speed"]
    assert (trials.take([59, 59]).subjects, list(trials.take([59, 59]).subject)) == (trials.subjects, [1, 1])
    assert len(trials.take([]).to_frame()) == 0


def test_planned_trials():
    settings = DataSettings(deadline=2, drop={"response": "error"})
    needs = Needs(factors=("cue",), stimulus=True)
    planned = read_design(DATA.drop(columns=["response", "rt"]), Columns(), settings, needs)
    assert_same(planned, read(DATA, factors=["cue"], deadline=2), ignore=("response", "rt"))
    assert np.isnan(planned.rt).all()
    sequential = Needs(factors=("previous(correct)",))
    assert len(read_design(DATA, Columns(), settings, sequential)) == 57
    with pytest.raises(InputError, match="no outcomes"):
        read_design(DATA[["stimulus"]], Columns(), settings, sequential)


def test_a_missing_stimulus_is_traced_to_the_default_formula():
    with pytest.raises(InputError, match=r'default formula.*such as "accumulator"'):
        read(experiment().drop(columns="stimulus"))
