"""From the database to the researcher's files and terminal."""

import io
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from racefit.cli.task import app
from racefit.errors import InputError
from racefit.tracking.export import export
from racefit.tracking.settings import read_settings
from racefit.tracking.store import Store
from tests.tracking.lab import Person, exported, settings_with, trials_of

FORMAT_1 = Path(__file__).with_name("format_1.sql")


def task(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def execute(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


@pytest.fixture
def old_db(db):
    """Written by the first release: ana finished, and 007 stopped after the practice trial. Never edit the dump."""
    execute(db, FORMAT_1.read_text())
    return db


def test_a_format_1_database_opens_whole(old_db):
    people = exported(old_db, "participants")
    assert people[["subject", "group", "hand", "trials_done", "trials_planned"]].to_numpy().tolist() == [
        ["ana", "pilots", "right", 3, 3],
        ["007", "ungrouped", "right", 1, 3],
    ]
    decisions = exported(old_db, "decisions")
    assert decisions["rt"].tolist() == pytest.approx([0.3 + n / 100 + d / 1000 for n in (1, 2, 3, 1) for d in range(5)])
    assert decisions["correct"].tolist() == [int(dot < load) for load in (2, 4, 1, 2) for dot in range(5)]
    assert exported(old_db, "detections")["hit"].tolist() == [1, 0] * 4
    assert exported(old_db, "false_alarms")["time"].tolist() == [9] * 4
    assert read_settings(old_db.parent / "export" / "settings-1.toml").design.loads == [1, 4]


def test_a_format_1_participant_carries_on(old_db, connect):
    person = Person(connect(settings_with()), "007")
    person.key = "b" * 64
    assert person.enrol().record["done"] == 1
    assert person.send(2).status_code == 200
    assert exported(old_db, "participants")["trials_done"].tolist() == [3, 2]


def test_status_shows_progress_accuracy_and_detection_by_load(old_db):
    lines = [line.split() for line in task("status", "--db", old_db).splitlines()]
    assert lines[0] == ["2", "started,", "1", "finished."]
    assert lines[3][:5] == ["ana", "pilots", "3/3", "0.500", "0.500"]
    assert lines[4][:3] == ["007", "ungrouped", "1/3"]
    assert lines[-2:] == [[load, "2", "1", "1", "0.500", "0.400", "0.400", "1"] for load in ("1", "4")]


def test_status_of_a_study_that_nobody_has_started(db):
    Store(db, create=True).close()
    assert task("status", "--db", db) == "0 started, 0 finished.\n"


def test_replay_prints_every_frame(old_db):
    table = pd.read_csv(io.StringIO(task("replay", "ana", 2, "--db", old_db)))
    assert len(table) == 10 * 18 * 15
    assert set(table.query("target == 1")["dot"]) == {0, 1, 2, 3}
    with pytest.raises(InputError, match="no trial 2"):
        task("replay", "007", 2, "--db", old_db)
    with pytest.raises(InputError, match="Did you mean 'ana'"):
        task("replay", "anna", 1, "--db", old_db)


def test_deleting_a_record_as_documented_removes_its_trials(old_db):
    execute(old_db, "PRAGMA foreign_keys = ON; DELETE FROM records WHERE participant = 'ana'; VACUUM")
    assert exported(old_db, "trials")["subject"].tolist() == ["007"]
    assert b"pilots" not in old_db.read_bytes()


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda db: execute(db, "CREATE TABLE trials (rt)"), "not a racefit tracking database"),
        (lambda db: execute(db, FORMAT_1.read_text() + "PRAGMA user_version = 99;"), "format 99.*Upgrade"),
        (lambda db: db.write_text("subject,rt\n" * 100), "cannot be opened"),
        (lambda db: db.write_text("x"), "not a racefit tracking database"),
    ],
)
def test_other_files_are_refused_and_left_alone(db, make, complaint, create):
    make(db)
    before = db.read_bytes()
    with pytest.raises(InputError, match=complaint):
        Store(db, create)
    assert db.read_bytes() == before


def test_a_mistyped_database_name_creates_nothing(db):
    with pytest.raises(InputError, match="does not exist"):
        task("export", "--db", db, "-o", db.parent / "out")
    assert not list(db.parent.iterdir())


@pytest.mark.parametrize("name", ["trials.csv", "settings-1.toml"])
def test_export_never_replaces_the_database_or_a_foreign_file(old_db, name):
    folder, before = old_db.parent, old_db.read_bytes()
    with pytest.raises(InputError, match="Cannot write"):
        export(old_db, old_db)
    renamed = old_db.rename(folder / name)
    with pytest.raises(InputError, match="not from an earlier export"):
        export(renamed, folder)
    assert renamed.read_bytes() == before
    assert list(folder.iterdir()) == [renamed]


def test_model_files_follow_the_groups_until_someone_edits_them(connect, db):
    def formula(name):
        return tomllib.loads((db.parent / f"{name}.toml").read_text())["parameters"]["v"]

    client = connect(settings_with(design={"trials_per_block": 1, "practice_trials": 0}))
    Person(client, "p1", "a").enrol().do_trials(9)
    Person(client, "not begun", "b").enrol()
    export(db, db.parent)
    assert (formula("decisions"), formula("detections")) == ("0 + load:match", "1 + load")

    (db.parent / "detections.toml").write_text('[parameters]\nv = "mine"')
    Person(client, "p2", "b").enrol().do_trials(9)
    assert "detections.toml has been edited" in export(db, db.parent)[-1]
    assert (formula("decisions"), formula("detections")) == ("0 + load:match + group", "mine")


def test_one_record_counts_for_each_id(connect, db):
    client = connect(trials_of(3))
    for participant, done in [("p1", 1), ("p1", 3), ("P1", 3)]:
        Person(client, participant).enrol().do_trials(done)
    people = exported(db, "participants")
    assert people[["subject", "record"]].to_numpy().tolist() == [["p1", "extra"], ["p1~2", "main"], ["P1~3", "extra"]]
    assert exported(db, "detection_summary")["subject"].tolist() == ["p1~2"]
    assert "leave out 'p1', 'P1~3'" in export(db, db.parent)[0]


def test_people_keep_the_settings_they_began_under(connect, db):
    early = Person(connect(trials_of(2)), "early").enrol().do_trials(1)
    early.client = connect(trials_of(1, detection={"deadline": 1.5}))
    early.send(2).raise_for_status()
    Person(early.client, "late").enrol().do_trials(1)
    assert exported(db, "detections")["deadline"].tolist() == [2, 2, 2, 2, 1.5, 1.5]
    assert exported(db, "participants")["settings"].tolist() == [1, 2]
    assert "different settings" in export(db, db.parent)[0]
    assert read_settings(db.parent / "settings-2.toml") == trials_of(1, detection={"deadline": 1.5})


def test_labels_from_links_are_not_formulas_in_a_spreadsheet(connect, db):
    Person(connect(trials_of(1)), "=1+2", "@x").enrol().do_trials(1)
    for table in ("participants", "trials", "decisions", "detections", "false_alarms", "detection_summary"):
        assert exported(db, table).loc[0, ["subject", "group"]].tolist() == ["'=1+2", "'@x"]
