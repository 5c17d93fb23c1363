"""`racefit demo`, `predict`, `plot` and `report`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import racefit
from racefit.cli.options import FitFolder, Overwrite, Seed
from racefit.cli.tables import as_text
from racefit.errors import InputError
from racefit.report.plots import KINDS

By = Annotated[list[str] | None, typer.Option(metavar="FACTOR", help="Split by this. Repeat it, or write A,B.")]
Subjects = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this subject. It can be repeated.")]
Outcome = Annotated[str | None, typer.Option(help="Sort answers by accuracy or by response.")]
Pooled = Annotated[bool | None, typer.Option("--pooled/--averaged", help="Pool people's trials, or average people.")]
Draws = Annotated[int | None, typer.Option(help="How many experiments to simulate: by default 50 to 200.")]
People = Annotated[str | None, typer.Option(help="same (the default), or new people from the population.")]
Planned = Annotated[Path | None, typer.Option(metavar="FILE", help="Planned trials, in place of the fitted ones.")]
ReplaceFile = Annotated[bool, typer.Option("--overwrite", help="Replace the output file, whatever it holds.")]


def _factors(fit: "racefit.Fit", given: list[str] | None) -> list[str] | None:
    """Commas separate names, except within a factor's own."""
    known = {*fit.trials.factors, *fit.trials.covariates}
    return given and [name for text in given for name in ([text] if text in known else map(str.strip, text.split(",")))]


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder.")] = Path("racefit-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Simulate a confidence experiment, fit it and write the report."""
    from racefit.demo import DATA, MODEL, run_demo
    from racefit.results.folder import REPORT

    print(run_demo(output, overwrite))
    again = shlex.join(["racefit", "fit", str(output / MODEL), str(output / DATA), "-o", str(output / "second")])
    print(f"\nOpen {output / REPORT} in a browser.\nTo try another model, edit {output / MODEL} and run:\n  {again}")


def predict(
    folder: FitFolder,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the simulated trials, as CSV.")
    ] = None,
    by: By = None,
    outcome: Outcome = None,
    pooled: Pooled = None,
    draws: Draws = None,
    people: People = None,
    design: Planned = None,
    seed: Seed = 1,
    overwrite: ReplaceFile = False,
) -> None:
    """Simulate experiments from a fit, and print their statistics beside the data's."""
    from racefit.analysis.predictions import simulate_predictions
    from racefit.analysis.statistics import statistics_table
    from racefit.files import replacing
    from racefit.spreadsheet import write_csv

    if output and output.exists() and (output.is_dir() or not overwrite):
        raise InputError(f"{output} exists. Choose another name" + ", or add --overwrite" * output.is_file() + ".")
    fit = racefit.load(folder)
    predictions = simulate_predictions(fit, draws, people or "same", design, seed)
    table = statistics_table(predictions, _factors(fit, by), outcome=outcome, pooled=bool(pooled))
    print(as_text(table, 3))
    if output:
        trials = predictions.to_frame()
        output.parent.mkdir(parents=True, exist_ok=True)
        with replacing(output) as partial:
            write_csv(trials.round({"rt": 6}).astype({"correct": "Int8"}), partial)
        print(f"\nSaved {len(trials):,} trials of {predictions.draws} experiments in {output}", file=sys.stderr)


def plot(
    folder: FitFolder,
    kind: Annotated[str, typer.Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}.", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Ending in .png, .svg or .pdf.")],
    by: By = None,
    subject: Subjects = None,
    outcome: Outcome = None,
    pooled: Pooled = None,
    parameter: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this. It can be repeated.")] = None,
    sds: Annotated[bool, typer.Option("--sds", help="For priors: the population's SDs.")] = False,
    signal: Annotated[str | None, typer.Option(help="For zroc, sdt and balance: the response that says 'old'.")] = None,
    draws: Draws = None,
    people: People = None,
    design: Planned = None,
    seed: Annotated[int | None, typer.Option(min=0, help="For figures of predictions.")] = None,
) -> None:
    """Draw one figure of a fit."""
    from racefit.report import style

    style.format_of(output)
    fit = racefit.load(folder)
    of_estimates: dict[str, Any] = {"parameters": parameter, "sds": sds or None, "signal": signal}
    of_predictions = {"draws": draws, "people": people, "design": design, "seed": seed}
    style.save(
        fit.plot(kind, _factors(fit, by), subject, outcome=outcome, pooled=pooled, **of_estimates, **of_predictions),
        output,
    )
    print(f"Saved {output}", file=sys.stderr)


def report(
    folder: FitFolder,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, report.html in DIR.")
    ] = None,
    overwrite: ReplaceFile = False,
) -> None:
    """Write the report of a saved fit: verdict, data, estimates, figures and methods."""
    from racefit.results.folder import REPORT

    output = output or (folder.parent if folder.is_file() else folder) / REPORT
    racefit.load(folder).report(output, overwrite)
    print(f"Saved {output}", file=sys.stderr)


COMMANDS = (demo, predict, plot, report)
