"""`racefit simulate`, `recover`, `crossfit` and `calibrate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import racefit
from racefit.cli.fit import NOT_CONVERGED
from racefit.cli.options import Overwrite, Seed
from racefit.errors import InputError

if TYPE_CHECKING:
    from racefit.studied import Shown

ModelOrFit = Annotated[
    Path, typer.Argument(metavar="DIR|MODEL", help="The folder of a saved fit, or a model file.", show_default=False)
]
Values = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A model's natural-scale values: TOML, or a table like cells.csv.")
]
DesignFile = Annotated[Path | None, typer.Option("--design", metavar="FILE", help="Planned trials, or real data.")]
Factors = Annotated[
    list[str] | None, typer.Option("--factor", metavar="NAME=A,B", help="A factor to cross within subjects. Repeat it.")
]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="NAME=A,B", help="A factor between subjects.")]
Spread = Annotated[
    list[str] | None, typer.Option("--sd", metavar="SD|NAME=SD", help="Between people, on the link scale.")
]
People = Annotated[
    str | None, typer.Option(metavar="same|new", help="The known people, or new ones from their population.")
]
Estimate = Annotated[str, typer.Option(metavar="mean|draw", help="A fit's posterior means, or one draw.")]
Subjects = Annotated[int | None, typer.Option(help="The number of subjects in all.")]
TrialsEach = Annotated[int | None, typer.Option("--trials", help="The number per subject and cell.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
Runs = Annotated[int, typer.Option(help="Simulated experiments for each condition. More extends a finished study.")]
Workers = Annotated[int | None, typer.Option(help="Local processes: by default one a core. 0 does without Dask.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler's address, or its file.")]
Draws = Annotated[int | None, typer.Option(help="The least number kept per chain.")]
MaxDraws = Annotated[int | None, typer.Option(help="Per chain, before giving up on convergence.")]
Exact = Annotated[bool, typer.Option("--exact", help="Use every trial as it is, without compression.")]
Sampler = Annotated[str, typer.Option(help="hmc, or de for DE-MCMC.")]
Report = Annotated[bool, typer.Option(help="Write the figures and report.html.")]


def _named(option: str, items: list[str], example: str) -> dict[str, str]:
    pairs = {name.strip(): rest for name, sign, rest in (item.partition("=") for item in items) if sign}
    if len(pairs) < len(items):
        raise InputError(f"Give each {option} a name of its own: {option} {example}.")
    return pairs


def _factors(option: str, items: list[str] | None) -> dict[str, list[str]] | None:
    return {name: of.split(",") for name, of in _named(option, items or [], "E=speed,accuracy").items()} or None


def _spread(items: list[str] | None) -> float | dict[str, float] | None:
    if not items:
        return None
    try:
        if len(items) == 1 and "=" not in items[0]:
            return float(items[0])
        return {name.strip(): float(sd) for name, _, sd in (item.rpartition("=") for item in items)}
    except ValueError:
        raise InputError("--sd takes one number, or one for each parameter: --sd v=0.3 --sd t0=0.1.") from None


def _layout(design: Path | None, factors: list[str] | None, groups: list[str] | None, **others: Any) -> dict[str, Any]:
    if design and factors:
        raise InputError("Give either --design or --factor, not both.")
    return {"design": design or _factors("--factor", factors), "groups": _factors("--group", groups), **others}


def simulate(
    model: ModelOrFit,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file for the trials.")],
    values: Values = None,
    design: DesignFile = None,
    factors: Factors = None,
    groups: Groups = None,
    subjects: Subjects = None,
    trials: TrialsEach = None,
    sd: Spread = None,
    people: People = None,
    estimate: Estimate = "mean",
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file for the true coefficients.")] = None,
    seed: Seed = 1,
    overwrite: Overwrite = False,
) -> None:
    """Simulate trials from a saved fit, or from a model and its values."""
    from racefit.files import replacing
    from racefit.spreadsheet import write_csv

    paths = [output, truth] if truth else [output]
    inputs = [path.resolve() for path in (model, values, design) if path]
    for at, path in enumerate(paths):
        if path.suffix.lower() != ".csv" or path.is_dir():
            raise InputError(f"Name a file that ends in .csv, not {path}.")
        if path.resolve() in (*inputs, *(other.resolve() for other in paths[:at])):
            raise InputError(f"{path} is named twice. Choose another file for the output.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    options = _layout(design, factors, groups, sd=_spread(sd), people=people, estimate=estimate)
    tables = racefit.simulate(model, values, subjects=subjects, trials=trials, seed=seed, truth=True, **options)
    for path, table in zip(paths, tables, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            write_csv(table, partial)
    print(f"Wrote {len(tables[0]):,} rows to {output}", file=sys.stderr)


def _sizes(option: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes whole numbers with commas between them, not '{text}'.") from None


def _running(context: typer.Context) -> dict[str, Any]:
    shared = ("runs", "seed", "workers", "scheduler", "draws", "max_draws", "exact", "sampler", "report", "overwrite")
    return {name: context.params[name] for name in shared} | {"folder": context.params["output"]}


def _finish(study: "Shown", folder: Path) -> None:
    print(study)
    print(f"\nSaved in {folder}", file=sys.stderr)
    if not study.converged:
        raise typer.Exit(NOT_CONVERGED)


def recover(
    context: typer.Context,
    model: ModelOrFit,
    output: Folder,
    runs: Runs = 20,
    subjects: Annotated[str | None, typer.Option(metavar="N,...", help="Numbers of subjects in all.")] = None,
    trials: Annotated[str | None, typer.Option(metavar="N,...", help="Numbers per subject and cell.")] = None,
    levels: Annotated[str | None, typer.Option(metavar="N,...", help="Confidence levels left after merging.")] = None,
    fit_with: Annotated[list[Path] | None, typer.Option(metavar="MODEL", help="Fit this model instead.")] = None,
    values: Values = None,
    design: DesignFile = None,
    factors: Factors = None,
    groups: Groups = None,
    sd: Spread = None,
    people: People = None,
    estimate: Estimate = "mean",
    seed: Seed = 1,
    workers: Workers = None,
    scheduler: Scheduler = None,
    draws: Draws = None,
    max_draws: MaxDraws = None,
    exact: Exact = False,
    sampler: Sampler = "hmc",
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Simulate, refit, and compare the estimates with the truth. Run it again after an interruption, and it resumes."""
    sizes = {"subjects": subjects, "trials": trials, "levels": levels}
    options = _layout(design, factors, groups, sd=_spread(sd), people=people, estimate=estimate, fit_with=fit_with)
    options.update((name, _sizes(f"--{name}", text)) for name, text in sizes.items())
    _finish(racefit.recover(model, values, **options, **_running(context)), output)


def crossfit(
    context: typer.Context,
    models: Annotated[list[Path], typer.Argument(metavar="DIR|MODEL...", help="Saved fits, or model files.")],
    output: Folder,
    runs: Runs = 20,
    subjects: Subjects = None,
    trials: TrialsEach = None,
    values: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="For each model file, in order.")] = None,
    design: DesignFile = None,
    factors: Factors = None,
    groups: Groups = None,
    sd: Spread = None,
    people: People = None,
    estimate: Estimate = "mean",
    seed: Seed = 1,
    workers: Workers = None,
    scheduler: Scheduler = None,
    draws: Draws = None,
    max_draws: MaxDraws = None,
    exact: Exact = False,
    sampler: Sampler = "hmc",
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Fit each model to data simulated from each, and count which wins."""
    left = list(values or [])
    entries = [(path, left.pop(0)) if left and path.suffix.lower() == ".toml" else path for path in models]
    if left:
        raise InputError(f"There is no model file (.toml) for the values {left[0]}.")
    options = _layout(design, factors, groups, sd=_spread(sd), people=people, estimate=estimate)
    _finish(racefit.crossfit(entries, subjects=subjects, trials=trials, **options, **_running(context)), output)


def calibrate(
    context: typer.Context,
    model: ModelOrFit,
    output: Folder,
    runs: Runs = 200,
    subjects: Subjects = None,
    trials: TrialsEach = None,
    levels: Annotated[int | None, typer.Option(help="Confidence levels, if the model does not list them.")] = None,
    fit_with: Annotated[Path | None, typer.Option(metavar="MODEL", help="Fit this model instead.")] = None,
    design: DesignFile = None,
    factors: Factors = None,
    groups: Groups = None,
    seed: Seed = 1,
    workers: Workers = None,
    scheduler: Scheduler = None,
    draws: Draws = None,
    max_draws: MaxDraws = None,
    exact: Exact = False,
    sampler: Sampler = "hmc",
    report: Report = True,
    overwrite: Overwrite = False,
) -> None:
    """Simulate from the priors, refit, and test whether the true values' ranks are uniform."""
    options = _layout(design, factors, groups, levels=levels, fit_with=fit_with)
    _finish(racefit.calibrate(model, subjects=subjects, trials=trials, **options, **_running(context)), output)


COMMANDS = (simulate, recover, crossfit, calibrate)
