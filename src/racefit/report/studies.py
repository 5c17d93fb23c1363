"""What each kind of study shows, as files and as one self-contained page."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

import racefit
from racefit.errors import InputError
from racefit.files import replacing
from racefit.results.folder import REPORT, is_report
from racefit.spreadsheet import write_csv
from racefit.studies.jobs import CONVERGED
from racefit.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS_SHOWN = 400
DOTS_PER_INCH = 130


class Section(NamedTuple):
    title: str
    text: str
    table: pd.DataFrame | None = None
    figures: dict[str, Callable[[], "Figure"]] = {}  # noqa: RUF012 (never changed)
    """By the name of the file. One that raises InputError does not apply, and is left out."""


def table_html(table: pd.DataFrame) -> str:
    return table.to_html(index=False, float_format="{:.3f}".format, na_rep="", border=0, max_rows=MOST_ROWS_SHOWN)


def _images(sections: Sequence[Section]) -> dict[str, bytes]:
    from racefit.report.style import render

    images = {}
    for section in sections:
        for name, draw in section.figures.items():
            with suppress(InputError):
                images[name] = render(draw(), "png", DOTS_PER_INCH)
    return images


def _page(study: Study, title: str, sections: Sequence[Section], images: dict[str, bytes]) -> str:
    from jinja2 import Environment

    models = {
        job.scenario.design.description.spec.to_toml(): f"Simulated {job.labels.get('simulated', '')}"
        for job in study.jobs
    }
    fitted = {
        ", ".join(
            f"{key}: {job.labels[key]}" for key in ("fitted", "levels") if key in job.labels
        ): job.refit.description
        for job in study.jobs
    }
    troubled = study.replicates[study.replicates["status"] != CONVERGED]
    template = Environment(autoescape=True).from_string(files(__package__).joinpath("studies.html").read_text("utf-8"))
    return template.render(
        title=title,
        study=study,
        sections=sections,
        images={name: b64encode(image).decode() for name, image in images.items()},
        troubled=troubled[[*study.conditions, "run", "status", "message"]],
        models=[
            *((name, text) for text, name in models.items()),
            *((name or "Fitted", model.spec.to_toml()) for name, model in fitted.items()),
        ],
        settings=study.jobs[0].settings,
        version=racefit.__version__,
        table_html=table_html,
    )


def write_page(study: Study, title: str, sections: Sequence[Section], path: Path) -> None:
    if path.exists() and not is_report(path):
        raise InputError(f"{path} exists and is not a racefit report. Choose another name for the page.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(_page(study, title, sections, _images(sections)), "utf-8")


def write_files(
    study: Study, title: str, tables: dict[str, pd.DataFrame], sections: Sequence[Section], folder: Path
) -> None:
    for name, table in tables.items():
        with replacing(folder / name) as partial:
            write_csv(table, partial, "%.6g")
    if sections:
        images = _images(sections)
        for name, contents in (images | {REPORT: _page(study, title, sections, images).encode()}).items():
            with replacing(folder / name) as partial:
                partial.write_bytes(contents)
