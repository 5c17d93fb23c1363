"""`report.html`: one file with the verdict, the data, the estimates, the figures and the methods."""

import base64
import re
import warnings
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from racefit.analysis.grouping import usual_factors
from racefit.analysis.information import information_table
from racefit.analysis.misfit import Misfit, find_misfit
from racefit.analysis.predictions import predictions_of
from racefit.analysis.signal_detection import signal_detection
from racefit.data.overview import UNIT_NAMES, overview
from racefit.design.listing import coefficient_table
from racefit.errors import InputError, counted
from racefit.files import replacing
from racefit.report import style, tables, verdict
from racefit.report.methods import methods
from racefit.report.plots import plot
from racefit.results.cells import cells_table
from racefit.results.folder import is_report
from racefit.results.result import Result
from racefit.results.summary import summary_table

MOST_LEFT_OUT_FIGURES = 2
RASTER_DPI = 150
NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
CAPTIONS = {
    "parameters": "Parameters on their natural scale. A violin's thickness shows how probable each value is.",
    "cdf": "The proportion of trials with each outcome by a given time. Each curve levels off at that outcome's share.",
    "quantiles": "How often each outcome occurs, and the 10%, 50% and 90% quantiles of its response times.",
    "conditional_accuracy": "Each person's responses are cut into fifths by speed. Fast or slow errors give a slope.",
    "fastest": "The leading edge of the distribution, which tests the non-decision time and the thresholds.",
    "people": "One point for each person and cell. The model describes those whose bars cross the diagonal.",
    "zroc": "Hit against false-alarm rates at each level of confidence, in z units: data over predictions.",
    "sdt": "The race seen as signal detection: the distributions of evidence, and the criteria.",
    "balance": "How far the loser is from its threshold when the race ends, which is what decides confidence.",
    "priors": "A posterior nearly as wide as its prior was hardly informed by the data. Heights are scaled alike.",
    "traces": "Chains that have converged overlap and show no drift.",
    "pairs": "The coefficients that trade off most within people. Near r = ±1, the data fix only a combination.",
}


class Picture(NamedTuple):
    kind: str
    caption: str
    source: str
    inches: tuple[float, float]


def _svg(figure: Figure) -> bytes:
    # A figure that is already laid out is drawn once rather than twice.
    with style.styled():
        ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    return NOT_XML.sub(b" ", style.render(figure, "svg", RASTER_DPI))


def _pictures(result: Result, *kinds: str, note: str = "", **options: Any) -> list[Picture]:
    """Those of the figures that apply to this fit."""
    pictures = []
    for kind in kinds:
        try:
            figure = plot(result, kind, **options)
        except InputError:
            continue
        svg = base64.b64encode(_svg(figure)).decode()
        size = figure.get_figwidth(), figure.get_figheight()
        pictures.append(Picture(kind, note + CAPTIONS[kind], f"data:image/svg+xml;base64,{svg}", size))
    return pictures


def _prediction_pictures(result: Result, misfit: Misfit | None) -> list[Picture]:
    pictures = []
    if misfit:
        ignored = dict.fromkeys(by[0] for by in misfit.table["by"][misfit.table["left_out"]])
        for name in list(ignored)[:MOST_LEFT_OUT_FIGURES]:
            by = [
                name,
                *(other for other in usual_factors(result.design, result.trials, most=3) if other != "stimulus"),
            ]
            pictures += _pictures(result, "quantiles", note=f"By {name}, which the model leaves out. ", by=by)
    pictures += _pictures(result, "cdf", "quantiles")
    return pictures + (_pictures(result, "conditional_accuracy", "fastest", "people") if misfit else [])


def _confidence(result: Result) -> dict[str, Any]:
    if not result.trials.confidence_levels or result.run.settings.prior_only:
        return {}
    section: dict[str, Any] = {"pictures": _pictures(result, "zroc", "sdt", "balance"), "tables": [], "note": ""}
    try:
        found = signal_detection(result)
    except InputError:
        return section
    shown = found[found["level"] == found["level"].iloc[0]].drop(columns=["level", "subject"]).fillna({"against": ""})
    caption = f"Signal-detection measures, averaged over people, with “{found.attrs['signal']}” as the signal"
    return section | {"tables": [tables.table(caption, shown, folded=len(shown) > 30)], "note": found.attrs["note"]}


def render_report(result: Result) -> str:
    design, trials, prior_only = result.design, result.trials, result.run.settings.prior_only
    predictions, seen = (
        predictions_of(result),
        overview(replace(trials, factors=trials.factors[list(design.description.needs.factors)])),
    )
    findings, misfit = [verdict.convergence(result)], None
    if prior_only:
        findings.append(verdict.prior_predictions(predictions))
    else:
        misfit = find_misfit(predictions)
        findings += [verdict.fit_to_data(misfit), verdict.information(information_table(result))]
    text, references = methods(result, predictions.draws)
    template = files("racefit.report").joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(
        title=design.description.race.title,
        size=f"{counted(len(trials), 'trial')} of {counted(len(trials.subjects), 'subject')}",
        sources=verdict.some(list(trials.sources), 3),
        prior_only=prior_only,
        findings=findings,
        trials=trials,
        unit=UNIT_NAMES[trials.rt_unit],
        missed=int(seen.subjects["missed"].sum()),
        at_chance=verdict.some(seen.at_chance, 24),
        data_tables=tables.data_tables(seen),
        estimate_pictures=_pictures(result, "parameters"),
        estimate_tables=tables.estimate_tables(result, cells_table(result), summary_table(result)),
        simulated=predictions.draws,
        prediction_pictures=_prediction_pictures(result, misfit),
        misfit_tables=[tables.misfit_table(misfit)] if misfit else [],
        confidence=_confidence(result),
        sampling_pictures=[] if prior_only else _pictures(result, "priors", "traces", "pairs"),
        methods=text,
        references=references,
        prior_table=tables.table("Priors, on the link scale", coefficient_table(design), folded=not prior_only),
        model_file=design.explicit_spec().to_toml(),
    )


def write_report(result: Result, path: Path, overwrite: bool = False) -> None:
    """An earlier report is replaced; any other file only with `overwrite`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the report, such as {path / 'report.html'}.")
    if path.exists() and not (overwrite or is_report(path)):
        raise InputError(f"{path} exists and is not a racefit report. Choose another name, or overwrite it.")
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        page = render_report(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")
