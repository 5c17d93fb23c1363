"""`racefit task`: run the tracking experiment and get its data out."""

import shlex
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from racefit.errors import InputError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from racefit.tracking.records import Record
    from racefit.tracking.settings import Settings

app = typer.Typer(
    help="Run the object tracking experiment in participants' browsers.", no_args_is_help=True, rich_markup_mode=None
)

LOOPBACK = "127.0.0.1"
DEFAULT_DATABASE = Path("tracking.db")

Database = Annotated[Path, typer.Option("--db", help="The experiment's database file.")]
SettingsFile = Annotated[Path | None, typer.Option("--settings", help="A TOML file of changes to the paper's design.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
Subject = Annotated[str, typer.Argument(help="As `racefit task status` shows it.")]


@app.command()
def serve(
    db: Database = DEFAULT_DATABASE,
    settings: SettingsFile = None,
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. Keep it behind an HTTPS proxy.")] = LOOPBACK,
) -> None:
    """Serve the experiment, storing each trial in the database as it ends."""
    from racefit.tracking.settings import read_settings

    _serve(db, read_settings(settings), host, port, f"Trials are stored in {db}.")


@app.command()
def preview(settings: SettingsFile = None, port: Port = 0) -> None:
    """Try the experiment in a minute: one short trial at each load. Nothing is kept."""
    from racefit.tracking.settings import read_settings

    short = read_settings(settings).for_preview()
    with tempfile.TemporaryDirectory() as folder:
        _serve(Path(folder) / "preview.db", short, LOOPBACK, port, "This is a preview: nothing is kept.")


@app.command()
def status(db: Database = DEFAULT_DATABASE) -> None:
    """Show each person's progress and accuracy, and detection by load."""
    from racefit.tracking.store import Store
    from racefit.tracking.tables import tabulate

    with closing(Store(db)) as store:
        tables = tabulate(*store.everything())
    people = tables.participants
    print(f"{len(people)} started, {people['completion_code'].notna().sum()} finished.")
    people = people.assign(trials=people["trials_done"].astype(str) + "/" + people["trials_planned"].astype(str))
    _print_table("", people[["subject", "group", "trials", "accuracy", "hit_rate", "last_trial", "completion_code"]])
    _print_table("Detection by load\n", tables.detection_summary(["load"]))


@app.command()
def export(
    db: Database = DEFAULT_DATABASE,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path("tracking-export"),
) -> None:
    """Write tidy tables, and model files ready for `racefit fit`."""
    from racefit.tracking import export as exporting

    for note in exporting.export(db, output):
        print(f"Note: {note}", file=sys.stderr)
    model, data, fit = (str(output / name) for name in ("decisions.toml", "decisions.csv", "decisions-fit"))
    print(f"Wrote {output}. Next:\n  {shlex.join(['racefit', 'fit', model, data, '-o', fit])}")


@app.command()
def link(
    subject: Subject,
    db: Database = DEFAULT_DATABASE,
    url: Annotated[str, typer.Option(help="Where participants reach the experiment.")] = f"http://{LOOPBACK}:8000/",
) -> None:
    """Print a private link with which someone can carry on in another browser."""
    from racefit.tracking.store import Store

    with closing(Store(db)) as store:
        record = _record_of(subject, store.everything()[0], db)
        print(f"{url.rstrip('/')}/?{urlencode({'participant': record.participant})}#key={store.new_key(record)}")


@app.command()
def replay(
    subject: Subject,
    trial: Annotated[int, typer.Argument(help="As in the column `trial` of the export.")],
    db: Database = DEFAULT_DATABASE,
) -> None:
    """Print, as CSV, where every dot was on every frame of one trial."""
    from racefit.tracking.replay import trajectories
    from racefit.tracking.store import Store

    with closing(Store(db)) as store:
        records, trials = store.everything()
    record = _record_of(subject, records, db)
    seeds = {stored.number: stored.result.seed for stored in trials if stored.record_id == record.id}
    if trial not in seeds:
        raise InputError(f"'{subject}' has no trial {trial}: they have done {record.done}, counted from 1.")
    table = trajectories(seeds[trial], record.procedure)
    table["target"] = (table["dot"] < record.plan[trial - 1].load).astype(int)
    table.round(4).to_csv(sys.stdout, index=False, lineterminator="\n")


def _serve(db: Path, settings: "Settings", host: str, port: int, about_data: str) -> None:
    from racefit.tracking.server import create_app, listen, web_server
    from racefit.tracking.store import Store

    with listen(host, port) as listener, closing(Store(db, create=True)) as store, suppress(KeyboardInterrupt):
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        links = [f"{address}?{urlencode({'group': group})}" for group in settings.study.groups] or [address]
        print(f"Open {' or '.join(links)}\n{about_data} Stop with Ctrl+C.", flush=True)
        web_server(create_app(store, settings)).run([listener])


def _record_of(subject: str, records: "list[Record]", db: Path) -> "Record":
    from racefit.tracking.tables import by_subject

    subjects = by_subject(records)
    if subject not in subjects:
        raise InputError(f"{db} has no subject '{subject}'. {suggest(subject, subjects) if subjects else ''}".strip())
    return subjects[subject]


def _print_table(heading: str, table: "pd.DataFrame") -> None:
    if len(table):
        cells = table.astype(object).fillna("").map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else cell)
        print(f"\n{heading}{cells.to_string(index=False)}")
