"""Reading and writing records. A write is on disk when its method returns."""

import hashlib
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from pydantic import TypeAdapter

from racefit.tracking.database import connect
from racefit.tracking.plan import PlannedTrial, draw_plan
from racefit.tracking.records import Enrolment, Record, StoredTrial, TrialResult
from racefit.tracking.settings import Procedure, Settings

KEY_BYTES = 32
CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"

_PLAN = TypeAdapter(list[PlannedTrial])
_RECORDS = """
SELECT records.*, settings, (SELECT count(*) FROM trials WHERE record_id = records.id) AS done
FROM records JOIN procedures ON procedures.id = procedure_id
"""


class StudyFull(Exception):
    pass


class OutOfStep(Exception):
    """The trial is not the record's next one, nor a copy of one it has."""


class Store:
    def __init__(self, path: Path, create: bool = False) -> None:
        self._connection = connect(path, create)
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def find(self, key: str) -> Record | None:
        with self._transaction("DEFERRED") as db:
            return _find(db, key)

    def enrol(self, key: str, who: Enrolment, settings: Settings) -> Record:
        """The record that `key` opens, made now if there is none. An ID that is in use gets a record of its own."""
        study = settings.study
        with self._transaction("IMMEDIATE") as db:
            if record := _find(db, key):
                return record
            if db.execute("SELECT count(*) FROM records").fetchone()[0] >= study.max_participants:
                raise StudyFull
            procedure = settings.procedure.model_dump_json()
            db.execute("INSERT OR IGNORE INTO procedures (settings) VALUES (?)", [procedure])
            plan = _PLAN.dump_json(draw_plan(settings.design, secrets.SystemRandom())).decode()
            code = study.completion_code or "".join(secrets.choice(CODE_LETTERS) for _ in range(8))
            url = study.completion_url and study.completion_url.replace("{participant}", quote(who.participant, ""))
            record_id = db.execute(
                "INSERT INTO records (participant, group_name, hand, plan, completion_code, completion_url, "
                "procedure_id) SELECT ?, ?, ?, ?, ?, ?, id FROM procedures WHERE settings = ?",
                [who.participant, who.group, who.hand, plan, code, url, procedure],
            ).lastrowid
            db.execute("INSERT INTO keys VALUES (?, ?)", [_digest(key), record_id])
            return _record(db.execute(f"{_RECORDS} WHERE records.id = ?", [record_id]).fetchone())

    def new_key(self, record: Record) -> str:
        """One more key to `record`. Earlier ones keep working, since a browser may still hold unsent trials."""
        key = secrets.token_hex(KEY_BYTES)
        with self._transaction("IMMEDIATE") as db:
            db.execute("INSERT INTO keys VALUES (?, ?)", [_digest(key), record.id])
        return key

    def add_trial(self, record: Record, number: int, result: TrialResult) -> None:
        """Store the record's next trial. Sending it again changes nothing, and no trial is ever replaced."""
        with self._transaction("IMMEDIATE") as db:
            place = [record.id, number]
            if row := db.execute("SELECT result FROM trials WHERE record_id = ? AND number = ?", place).fetchone():
                if TrialResult.model_validate_json(row["result"]) != result:
                    raise OutOfStep
            elif number == 1 + db.execute("SELECT count(*) FROM trials WHERE record_id = ?", [record.id]).fetchone()[0]:
                db.execute(
                    "INSERT INTO trials (record_id, number, result) VALUES (?, ?, ?)",
                    [*place, result.model_dump_json()],
                )
            else:
                raise OutOfStep

    def everything(self) -> tuple[list[Record], list[StoredTrial]]:
        """All records in the order they began, and all trials, as they were at one moment."""
        with self._transaction("DEFERRED") as db:
            records = db.execute(f"{_RECORDS} ORDER BY records.id").fetchall()
            trials = db.execute("SELECT * FROM trials ORDER BY record_id, number").fetchall()
        return [_record(row) for row in records], [
            StoredTrial(row["record_id"], row["number"], row["stored"], TrialResult.model_validate_json(row["result"]))
            for row in trials
        ]

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection as db:
            db.execute(f"BEGIN {kind}")
            yield db


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _find(db: sqlite3.Connection, key: str) -> Record | None:
    query = f"{_RECORDS} WHERE records.id = (SELECT record_id FROM keys WHERE digest = ?)"
    row = db.execute(query, [_digest(key)]).fetchone()
    return _record(row) if row else None


def _record(row: sqlite3.Row) -> Record:
    return Record(
        id=row["id"],
        participant=row["participant"],
        group=row["group_name"],
        hand=row["hand"],
        procedure_id=row["procedure_id"],
        procedure=Procedure.model_validate_json(row["settings"]),
        plan=_PLAN.validate_json(row["plan"]),
        completion_code=row["completion_code"],
        completion_url=row["completion_url"],
        started=row["started"],
        done=row["done"],
    )
