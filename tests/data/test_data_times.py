"""Units, misses, ranges and screening."""

import numpy as np
import pandas as pd
import pytest

from racefit.data.overview import overview
from racefit.data.screening import fast_fence, slow_fence
from racefit.data.trials import MISSED
from racefit.errors import InputError
from tests.data.samples import assert_same, experiment, read, reasons, table

DATA = experiment()
MS = DATA.assign(rt=DATA.rt * 1000)


def test_milliseconds_give_the_very_same_trials():
    assert_same(read(MS), read(DATA))
    assert (read(MS).rt_unit, read(DATA).rt_unit) == ("ms", "s")


def test_a_slow_task_is_in_seconds():
    np.testing.assert_allclose(read(DATA.assign(rt=DATA.rt * 8)).rt, DATA.rt * 8)
    with pytest.raises(InputError, match="could be seconds or milliseconds"):
        read(DATA.assign(rt=DATA.rt * 70))
    assert read(DATA.assign(rt=DATA.rt * 70), rt_unit="s").rt.min() > 20


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (DATA, {"rt_unit": "ms"}, "no response time"),
        (MS, {"rt_unit": "s"}, "no response time"),
        (MS, {"deadline": 1800}, "in seconds"),
        (MS, {"rt_range": [200, 2000]}, "rt_range is in seconds"),
        (MS.assign(limit=2), {"deadline": "limit"}, "no response came before the deadline"),
        (pd.concat([DATA[:40], MS[40:]]), {}, "seconds in subject '01', 'Jörg' .* milliseconds in subject '3'"),
        (pd.concat([DATA[:55], MS[55:]]), {}, "both seconds and milliseconds in subject '3'"),
    ],
)
def test_wrong_units_are_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        read(data, **settings)


def test_files_in_different_units_are_named(tmp_path):
    DATA[:40].to_csv(tmp_path / "a.csv")
    MS[40:].to_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"seconds in 'a\.csv', but in milliseconds in 'b\.csv'"):
        read(tmp_path)


@pytest.mark.parametrize("data", [DATA, MS], ids=["s", "ms"])
@pytest.mark.parametrize("code", ["", "NA", "0", "-1", "-999", "999"])
def test_miss_codes(data, code):
    for response in ("", code):
        both = [data, table(f"subject,stimulus,response,rt | 3,left,{response},{code}")]
        assert_same(read(both), read(data))
        assert reasons(read(both)) == {"no response": 1}
        censored = read(both, deadline=5)
        assert (censored.response[-1], np.isnan(censored.rt[-1]), censored.deadline[-1]) == (MISSED, True, 5)


def test_999_ms_is_a_time_unless_it_piles_up():
    assert read(MS.assign(rt=MS.rt.mask(MS.index == 0, 999))).rt[0] == 0.999
    assert reasons(read(MS.assign(rt=MS.rt.mask(MS.index < 12, 999)))) == {"no response time": 12}


def test_a_word_for_a_miss():
    both = [DATA, table("subject,stimulus,response,rt | 3,left,,timeout")]
    assert read(both, deadline=5, levels={"rt": {"timeout": ""}}).response[-1] == MISSED


OUTCOMES = table(
    """stimulus,response,rt,limit
    | a,a,150,900 | b,b,500,900 | a,a,950,900 | a,,899,900 | a,,500,900 | b,b,,900 | b,b,950,"""
)


def test_deadlines():
    trials = read(OUTCOMES, deadline="limit")
    assert list(trials.response) == [0, 1, MISSED, MISSED, 1]
    np.testing.assert_array_equal(trials.rt, [0.15, 0.5, np.nan, np.nan, 0.95])
    assert list(trials.deadline) == [0.9, 0.9, 0.9, 0.9, np.inf]
    assert reasons(trials) == {"no response": 1, "no response time": 1}


def test_misses_are_out_of_a_range_that_ends_before_the_deadline():
    assert list(read(OUTCOMES, deadline=0.9, rt_range=[0.2, 0.8]).response) == [1]
    assert list(read(OUTCOMES, deadline=0.9, rt_range=[0.2, np.inf]).response) == [1, MISSED, MISSED, MISSED]


def test_misses_scored_as_errors():
    trials = read(table("correct,rt | 1,500 | 0,600 | 0,0 | 1,0 | NA,"), deadline=2)
    assert list(trials.response) == [0, 1, MISSED]
    assert reasons(trials) == {"no correct": 1, "no response time": 1}


def test_fences():
    rt = np.exp([-1, -1, -0.75, -0.5, -0.5])
    assert slow_fence(np.append(rt, np.nan)) == pytest.approx(np.exp(-0.5 + 6 * 0.5))
    assert fast_fence(rt) == pytest.approx(1 / (np.e + 3 * (np.e - np.exp(0.5))))
    assert fast_fence(np.array([0.49, 0.5, 0.51])) == 0.25
    assert fast_fence(np.array([0.1, 0.2, 0.5, 1, 2])) == 0.15


def test_screening_is_by_subject():
    data = experiment(people=["quick", "slow"], each=200)
    data.loc[200:, "rt"] *= 12
    data.loc[[0, 1, 2, 200, 201], "rt"] = [0.1, 70, 0.3, 0.3, 70]
    assert read(data, screen=True).excluded.to_numpy().tolist() == [
        ["quick", "impossibly fast", 1],
        ["quick", "impossibly slow", 1],
        ["slow", "impossibly fast", 1],
    ]
    assert len(read(data, screen=False)) == 400


def test_overview():
    data = MS.assign(response=MS.response.mask(MS.subject == "3", "left"), rt=MS.rt.mask(MS.index < 2))
    found = overview(read(data, factors=["cue"]))
    kept = data[2:].assign(correct=data.stimulus == data.response).groupby("cue")
    assert found.at_chance == ["3"]
    assert found.subjects[["subject", "trials", "excluded"]].to_numpy().tolist()[0] == ["01", 18, 2]
    assert list(found.cells["trials"]) == list(kept.size())
    assert list(found.cells["accuracy"]) == list(kept["correct"].mean())
    for phrase in ("58 trials of 3 subjects", "milliseconds", "no response time: 2 (subject 01: 2)", "3 (50%)"):
        assert phrase in found.text()


def test_overview_of_many_people_is_short():
    assert len(overview(read(experiment(people=range(266)), factors=["cue"])).text().splitlines()) < 30
