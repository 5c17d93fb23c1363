import tomllib

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from racefit.cli.init import init
from racefit.data.starter.propose import propose
from racefit.errors import InputError
from tests.data.samples import experiment, fitted_by

DATA = experiment(people=["p1", "p2", "p3", "p4"], each=120)
RIGHT = DATA.stimulus == DATA.response
RANDOM = np.random.default_rng(2)


def proposal(source):
    text = propose(source)
    return tomllib.loads(text), fitted_by(text, source)


def test_conditions_are_told_from_outcomes_items_and_aliases():
    hard = RANDOM.integers(0, 2, 480)
    model, trials = proposal(
        DATA.assign(
            **{"task difficulty": hard},
            coherence=hard * 10,
            group=DATA.subject.isin(["p1", "p2"]),
            item=RANDOM.integers(0, 5, 480),
            block=np.arange(480) // 40 % 3,
            outcome=np.where(RIGHT, "hit", "slip"),
            side=DATA.stimulus.str[0],
            lab="one",
        )
    )
    assert model["parameters"] == {
        "v": "match * (`task difficulty` + group)",
        "B": "cue + group",
        "A": "1",
        "t0": "1",
        "sv": 1,
    }
    assert len(trials) == 480


def test_psychopy_builder_files(tmp_path):
    for person, rows in DATA.groupby("subject"):
        export = rows[[]].assign(
            phase=np.where(np.arange(120) < 10, "practice", "main"),
            direction=rows.stimulus,
            **{"key_resp.keys": rows.response.map({"left": "f", "right": "j"}), "key_resp.rt": rows.rt},
            **{"key_resp.corr": RIGHT * 1},
        )
        export.loc[-1, ["welcome.keys", "welcome.rt"]] = ["space", 3.2]
        export.sort_index().to_csv(tmp_path / f"{person}.csv", index=False)
    model, trials = proposal(tmp_path)
    assert model["data"]["levels"] == {"key_resp.keys": {"f": "left", "j": "right"}}
    assert (trials.subjects, len(trials)) == (("p1", "p2", "p3", "p4"), 440)
    assert np.mean(trials.response == trials.stimulus) == 0.8


def test_confidence_chooses_the_model():
    sureness = RANDOM.integers(1, 4, 480)
    assert proposal(DATA.assign(Conf=sureness))[0]["model"] == "mtlnr"
    assert proposal(DATA.assign(Conf=RANDOM.integers(0, 101, 480)))[0]["model"] == "lba"
    rated = DATA.assign(rating=np.where(DATA.response == "left", 3 + sureness, 4 - sureness)).drop(columns="response")
    _, trials = proposal(rated)
    assert list(trials.confidence) == list(sureness)
    assert list(trials.response == trials.stimulus) == list(RIGHT)


def test_without_a_correct_answer_or_without_responses():
    assert proposal(DATA.drop(columns="stimulus"))[0]["parameters"]["v"] == "accumulator"
    assert proposal(DATA[["subject", "rt"]].assign(ACC=RIGHT))[1].responses == ("correct", "error")
    with pytest.raises(InputError, match="no column looks like response times"):
        propose(DATA.rename(columns={"rt": "start"}))


def test_labels_cannot_write_into_the_model_file():
    label = 'a"\\\nmodel = "rdm" é😀'
    model, trials = proposal(DATA.replace({"left": label, "speed": label}).rename(columns={"cue": 'c"\nue'}))
    assert (model["model"], trials.responses) == ("lba", (label, "right"))


def test_command(tmp_path):
    DATA.to_csv(tmp_path / "a.csv", index=False)
    app = typer.Typer()
    app.command()(init)
    assert CliRunner().invoke(app, [str(tmp_path / "a.csv")]).stdout == propose(tmp_path / "a.csv")


def test_a_screens_frame_rate_and_jspsychs_clock_are_not_offered_as_factors():
    rates = DATA.subject.map({"p1": 59.9, "p2": 60.1, "p3": 60.2, "p4": 144.0})
    text = propose(DATA.assign(frameRate=rates, time_elapsed=RANDOM.integers(0, 3, 480)))
    assert "frameRate" not in text
    assert "time_elapsed" not in text
