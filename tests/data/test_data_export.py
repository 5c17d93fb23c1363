"""Whatever the model file says, exported trials must come back through it unchanged."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from pydantic import ValidationError

from racefit.data.export import as_user_table
from racefit.data.settings import Columns, DataSettings
from racefit.spreadsheet import write_csv
from tests.data.samples import assert_same, experiment, read

BASE = experiment(people=["=1", "01", "1"])
DATA = BASE.assign(
    key=BASE.response.map({"left": 37, "right": 39}),
    acc=(BASE.stimulus == BASE.response) * 1,
    study=np.resize([1, 2], 60),
    phase=np.resize(["practice", "test", "test", "test", "late"], 60),
    block=np.repeat(np.arange(6), 10),
    confidence=np.resize([5, 50, 51, 99, 20, 70, 30], 60),
    rating=np.resize([1, 2, 3, 4, 5, 6, 7], 60),
    limit=np.resize([0.9, 1.1, np.nan], 60),
    size=np.linspace(-1, 1, 60).round(3),
    task=np.where(np.arange(60) % 3, "plain", "memory"),
    side=BASE.stimulus.mask(np.arange(60) % 7 == 0, "both"),
    answer=BASE.response.mask(np.arange(60) % 9 == 0, "?"),
)
CASES = {
    "plain": ({}, {"factors": ["cue", "stimulus"], "covariates": ["size"]}, {}),
    "filters": ({"subject": ["study", "subject"]}, {}, {"keep": {"block": "1..4"}, "drop": {"phase": "practice"}}),
    "merges": (
        {"response": "key"},
        {"factors": ["phase"], "confidence": True},
        {
            "keep": {"phase": ["test", "late"]},
            "levels": {
                "key": {37: "left", 39: "right"},
                "phase": {"early": ["practice", "test"]},
                "confidence": {"low": ["0..50"], "high": ["50..100"]},
            },
        },
    ),
    "deadline": ({}, {}, {"deadline": "limit", "rt_range": [0.4, np.inf]}),
    "accuracy": ({"correct": "acc"}, {"factors": ["previous(correct)"]}, {"deadline": 1}),
    "implied stimulus": ({"correct": "acc", "response": "key"}, {}, {}),
    "rating": ({}, {"confidence": True}, {"rating": {"right": [5, 6, 7], "left": [3, 2, 1]}, "drop": {"rating": 4}}),
    "don't know": ({"response": "answer"}, {}, {"dont_know": "?"}),
    "no correct answer": ({"stimulus": "side"}, {}, {"responses": ["right", "left"]}),
    "available": ({}, {}, {"responses": ["left", "right"], "available": {"task": {"plain": ["left"]}}}),
    "detection": ({}, {}, {"responses": "left", "deadline": 1}),
    "sequence": ({}, {"factors": ["previous(correct)", "previous(cue)"], "covariates": ["previous(rt)"]}, {}),
    "sequence by block": ({}, {"factors": ["block", "Stimulus", "previous(response)", "previous(correct)"]}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_round_trip(tmp_path, case):
    columns, needs, settings = CASES[case]
    trials = read(DATA, columns, **needs, **settings)
    for unit in ("s", "ms"):
        table = as_user_table(replace(trials, rt_unit=unit), Columns(**columns), DataSettings(**settings))
        write_csv(table, tmp_path / "out.csv")
        again = read(tmp_path / "out.csv", columns, **needs, **settings)
        assert_same(again, trials)
        assert again.rt_unit == unit


@pytest.mark.parametrize("case", CASES)
def test_settings_survive_toml_and_json(case):
    columns, _, settings = CASES[case]
    for given in (Columns(**columns), DataSettings(**settings)):
        assert type(given)(**tomllib.loads(tomli_w.dumps(given.model_dump(exclude_defaults=True)))) == given
        assert type(given).model_validate_json(given.model_dump_json(exclude_defaults=True)) == given


@pytest.mark.parametrize(
    "settings",
    [
        {"deadline": 0},
        {"deadline": True},
        {"rt_range": [2, 1]},
        {"responses": ["a", "a"]},
        {"responses": ["go"]},
        {"responses": ["a", "b"], "dont_know": "a"},
        {"rating": {"new": [1, 2], "old": [3]}},
        {"rating": {"new": [1, 2], "old": [2, 3]}},
        {"levels": {"x": {"a": [1], "b": [1]}}},
        {"keep": {"x": []}},
    ],
)
def test_contradictory_settings(settings):
    with pytest.raises(ValidationError):
        DataSettings(**settings)
