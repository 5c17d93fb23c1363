"""`racefit simulate`, `recover`, `crossfit` and `calibrate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import racefit
from racefit.cli.options import Overwrite, Seed
from racefit.errors import InputError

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


def _layout(design: Path | None, factors: list[str] | None, groups: list[str] | None) -> dict[str, Any]:
    if design and factors:
        raise InputError("Give either --design or --factor, not both.")
    return {"design": design or _factors("--factor", factors), "groups": _factors("--group", groups)}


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
    options = _layout(design, factors, groups) | {"sd": _spread(sd), "people": people, "estimate": estimate}
    tables = racefit.simulate(model, values, subjects=subjects, trials=trials, seed=seed, truth=True, **options)
    for path, table in zip(paths, tables, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            write_csv(table, partial)
    print(f"Wrote {len(tables[0]):,} rows to {output}", file=sys.stderr)


COMMANDS = (simulate,)
