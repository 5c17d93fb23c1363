"""What each kind of variable makes of a parameter, against values worked out from the table itself."""

import numpy as np
import pytest

from racefit.errors import InputError
from tests.design.samples import checked, crossed, labels, on_trials

FRAME = crossed(cue=["n", "y"])
SIDES = np.array([["left"], ["right"]])
ROOT_2 = np.sqrt(2)


def test_match_and_accumulator():
    rates = on_trials(checked(FRAME, v="0 + match + accumulator"), "v", {"v[match=yes]": 3, "v[accumulator#1]": ROOT_2})
    np.testing.assert_allclose(rates, 3 * (FRAME["stimulus"].to_numpy() == SIDES) + [[-1], [1]])


def test_matches_compares_any_column_with_the_responses():
    colours = ["blue", "green", "red"]
    frame = crossed(stimulus=colours, word=[*colours, "xxx"])
    rates = on_trials(checked(frame, v="0 + matches(word) + match"), "v", {"v[matches(word)=yes]": 1})
    np.testing.assert_array_equal(rates, frame["word"].to_numpy() == np.array(colours)[:, None])


def test_a_slope_is_per_unit_about_the_mean_of_the_trials():
    frame = FRAME.assign(x=FRAME["x"] // 15 * 15).iloc[7:]
    times = on_trials(checked(frame, t0="linear(x)"), "t0", {"t0": -1, "t0[linear(x)]": 0.01})
    np.testing.assert_allclose(np.log(times), -1 + 0.01 * (frame["x"] - frame["x"].mean()))


def test_a_slope_for_each_cell_and_a_product_of_covariates():
    frame = FRAME.assign(y=np.arange(len(FRAME)) % 7)
    found = checked(frame, v="cue + cue:linear(x) + linear(x):linear(y)")
    rates = on_trials(found, "v", {"v[cue=y,linear(x)]": 2, "v[linear(x),linear(y)]": 3})
    x, y = (frame[column] - frame[column].mean() for column in "xy")
    np.testing.assert_allclose(rates[0], 2 * x * (frame["cue"] == "y") + 3 * x * y)


def test_a_covariate_for_each_accumulator_needs_no_correct_answer():
    frame = FRAME.drop(columns="stimulus").assign(other=FRAME["x"].to_numpy()[::-1] + 5)
    columns = {"value": {"right": "x", "left": "other"}}
    found = checked(frame, v="linear(value)", accumulator_columns=columns)
    values = frame[["other", "x"]].to_numpy().T
    np.testing.assert_allclose(on_trials(found, "v", {"v[linear(value)]": 1}), values - values.mean(), atol=1e-12)
    with pytest.raises(InputError, match=r"accumulator_columns\.value needs one column for each of the responses"):
        checked(frame, v="linear(value)", accumulator_columns={"value": {"left": "x", "rihgt": "other"}})


def test_previous_stays_within_subject_and_block_and_sees_dropped_trials():
    frame = FRAME.sample(frac=1, random_state=1).reset_index(drop=True).assign(block=lambda f: f.index // 48)
    before = frame.groupby(["subject", "block"])[["response", "rt"]].shift()
    kept = before["rt"].notna() & (frame["cue"] == "y")
    found = checked(frame, v="0 + matches(previous(response)) + linear(previous(rt))", data={"keep": {"cue": "y"}})
    rates = on_trials(found, "v", {"v[matches(previous(response))=yes]": 5, "v[linear(previous(rt))]": 1})
    response, rt = before[kept]["response"].to_numpy(), before[kept]["rt"].to_numpy()
    np.testing.assert_allclose(rates, 5 * (response == SIDES) + rt - rt.mean(), atol=1e-12)


def test_an_accumulator_has_cells_only_where_it_races():
    frame = crossed(stimulus=["no", "pm", "yes"], task=["control", "pm"])
    frame = frame[(frame["task"] == "pm") | ((frame["stimulus"] != "pm") & (frame["response"] != "pm"))]
    data = {"available": {"task": {"control": ["no", "yes"]}}}
    cells, effects = (checked(frame, B=formula, data=data) for formula in ("0 + task:accumulator", "task*accumulator"))
    assert "B[task=control,accumulator=pm]" not in labels(cells.design.coefficients, "B")
    assert len(labels(cells.design.coefficients, "B")) == len(labels(effects.design.coefficients, "B")) == 5


def test_merged_levels_and_names_in_backticks():
    frame = crossed(**{"set size": [1, 2, 4]}).rename(columns={"x": "x (deg)"})
    found = checked(frame, B="0 + `set size` + linear(`x (deg)`)", data={"levels": {"set size": {"few": [1, 2]}}})
    assert labels(found.design.coefficients, "B") == ["B[set size=4]", "B[set size=few]", "B[linear(x (deg))]"]


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("cue * key", "Use accumulator"),
        ("matches(Key)", "Use accumulator"),
        ("correct", "Use match"),
        ("acc", "Use match"),
        ("linear(acc)", "Use match"),
        ("linear(rt)", r"Use previous\(rt\)"),
    ],
)
def test_an_outcome_cannot_predict_itself(formula, remedy):
    frame = FRAME.assign(acc=(FRAME["response"] == FRAME["stimulus"]) * 1).rename(columns={"response": "key"})
    with pytest.raises(InputError, match=f"what the model predicts.*{remedy}"):
        checked(frame, B=formula, columns={"response": "key"})


def test_the_stimulus_may_be_called_correct():
    found = checked(FRAME.rename(columns={"stimulus": "correct"}), B="correct", columns={"stimulus": "correct"})
    assert labels(found.design.coefficients, "B") == ["B", "B[correct#1]"]
