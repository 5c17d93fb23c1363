"""Writing the tables, settings and model files to a folder."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import product
from pathlib import Path

import pandas as pd
import tomli_w

from racefit.errors import InputError, listing
from racefit.files import replacing
from racefit.spreadsheet import write_csv
from racefit.tracking.model_files import decision_model, detection_model
from racefit.tracking.store import Store
from racefit.tracking.tables import Tables, analysed, tabulate

SETTINGS_HEADING = "# Settings that participants ran under: see the column `settings` of participants.csv."


def export(database: Path, folder: Path) -> list[str]:
    """Write everything in `database` to `folder`, replacing an earlier export. Returns notes for the researcher."""
    with closing(Store(database)) as store:
        records, stored_trials = store.everything()
    if not records:
        raise InputError(f"Nobody has started the experiment in {database}, so there is nothing to export.")
    tables = tabulate(records, stored_trials)
    summary = tables.detection_summary(["subject", "group", "load"])
    csvs = {
        folder / f"{name}.csv": table.round(6)
        for name, table in (vars(tables) | {"detection_summary": summary}).items()
    }
    procedures = {folder / f"settings-{record.procedure_id}.toml": record.procedure for record in records}
    notes = list(_notes(tables))
    try:
        for path, table in csvs.items():
            refuse_to_replace(path, ",".join(table.columns))
        for path in procedures:
            refuse_to_replace(path, SETTINGS_HEADING)
        folder.mkdir(parents=True, exist_ok=True)
        for path, table in csvs.items():
            with replacing(path) as partial:
                write_csv(table, partial)
        for path, procedure in procedures.items():
            _write_text(path, f"{SETTINGS_HEADING}\n{tomli_w.dumps(procedure.model_dump())}")
        notes += _write_model(folder / "decisions.toml", decision_model, tables.decisions)
        if any(procedure.detection.enabled for procedure in procedures.values()):
            notes += _write_model(folder / "detections.toml", detection_model, tables.detections)
    except OSError as error:
        raise InputError(f"Cannot write the export to {folder}: {error}. Choose another folder with -o.") from None
    return notes


def refuse_to_replace(path: Path, first_line: str) -> None:
    """Only a file that begins as ours would may be replaced: never the database, nor a researcher's own table."""
    if path.exists():
        with path.open("rb") as file:
            if file.readline(4096).rstrip(b"\r\n") != first_line.encode():
                raise InputError(f"{path} exists and is not from an earlier export. Move it, or choose another -o.")


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _write_model(path: Path, model: Callable[[bool, bool], str], table: pd.DataFrame) -> list[str]:
    unedited = {model(*factors) for factors in product([False, True], repeat=2)}
    if path.exists() and path.read_text(encoding="utf-8", errors="replace") not in unedited:
        return [f"{path} has been edited, so it was kept. Delete it and export again for a fresh one."]
    used = analysed(table)
    _write_text(path, model(used["load"].nunique() > 1, used["group"].nunique() > 1))
    return []


def _notes(tables: Tables) -> Iterator[str]:
    people = tables.participants
    main = people[people["record"] == "main"]
    if len(extra := people[people["record"] == "extra"]):
        yield (
            "Some IDs were used more than once. The model files keep the record that got furthest, and leave out "
            f"{listing(extra['subject'])}."
        )
    if len(unfinished := main[main["trials_done"] < main["trials_planned"]]):
        yield f"Not finished, but included as far as they got: {listing(unfinished['subject'])}."
    if main["settings"].nunique() > 1:
        yield "Participants ran under different settings: see the column `settings` of participants.csv."
