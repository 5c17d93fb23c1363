"""The SQLite file: its layout, and opening it only if it is ours."""

import sqlite3
from pathlib import Path

from racefit.errors import InputError

APPLICATION_ID = int.from_bytes(b"rfit")
FORMAT_VERSION = 1
BUSY_SECONDS = 30

# The default rollback journal is kept on purpose: every stored trial is in the one file that people back up.
SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE procedures (id INTEGER PRIMARY KEY, settings TEXT NOT NULL UNIQUE);
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    participant TEXT NOT NULL,
    group_name TEXT,
    hand TEXT NOT NULL,
    procedure_id INTEGER NOT NULL REFERENCES procedures,
    plan TEXT NOT NULL,
    completion_code TEXT NOT NULL,
    completion_url TEXT,
    started TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
);
CREATE TABLE keys (digest TEXT PRIMARY KEY, record_id INTEGER NOT NULL REFERENCES records ON DELETE CASCADE);
CREATE TABLE trials (
    record_id INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    number INTEGER NOT NULL,
    result TEXT NOT NULL,
    stored TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    PRIMARY KEY (record_id, number)
);
COMMIT;
"""


def connect(path: Path, create: bool) -> sqlite3.Connection:
    if not path.exists() and not create:
        raise InputError(f"{path} does not exist. Give --db the file that `racefit task serve` was started with.")
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _prepare(connection, path, create)
        except BaseException:
            connection.close()
            raise
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"{path} cannot be opened as a tracking database: {error}.") from None
    return connection


def _prepare(connection: sqlite3.Connection, path: Path, create: bool) -> None:
    def pragma(name: str) -> int:
        return int(connection.execute(f"PRAGMA {name}").fetchone()[0])

    # Reading the page count rolls back a half-made file; the size tells an empty file from a very short one.
    if create and pragma("page_count") == 0 and path.stat().st_size == 0:
        connection.executescript(SCHEMA)
    if pragma("application_id") != APPLICATION_ID:
        raise InputError(f"{path} is not a racefit tracking database, and was left as it is. Give --db another file.")
    if (version := pragma("user_version")) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this racefit reads up to format {FORMAT_VERSION}. Upgrade racefit."
        )
    connection.execute("PRAGMA synchronous = EXTRA")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.row_factory = sqlite3.Row
