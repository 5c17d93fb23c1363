"""`racefit compare`, `contrast` and `sdt`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import racefit
from racefit.cli.options import AsJson, FitFolder, Seed
from racefit.cli.tables import as_text, records

COMPARED = ("dic", "bpic", "elpd_loo", "elpd_loo_diff", "elpd_loo_diff_se", "p_loo", "elpd_waic")
READING = (
    "Lower is better for dic and bpic, and higher for the rest. elpd_loo_diff is the gap to the best fit: "
    "trust it\nif it is several times its standard error (se)."
)


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Fits to the same trials.")],
    bridge: Annotated[bool, typer.Option("--bridge", help="Also estimate each marginal likelihood.")] = False,
    by_subject: Annotated[bool, typer.Option("--by-subject", help="Also give each subject's figures.")] = False,
    as_json: AsJson = False,
    seed: Seed = 1,
) -> None:
    """Compare fits by DIC, BPIC, leave-one-out and WAIC."""
    from racefit.comparing import comparison_of

    found = comparison_of(folders, bridge, seed, progress=True)
    totals, subjects = found.totals, found.subjects
    if as_json:
        rows = records(totals)
        for row in rows if by_subject else ():
            row["subjects"] = records(subjects[subjects["name"] == row["name"]].drop(columns="name"))
        print(json.dumps(rows, indent=2))
    else:
        if by_subject:
            print(as_text(subjects[["subject", "name", *COMPARED]], 1), end="\n\n")
        ranked = totals.sort_values("elpd_loo", ascending=False)[["name", *COMPARED]]
        evidence = totals.filter(like="log_evidence").map("{:.2f}".format, na_action="ignore")
        print(as_text(ranked.join(evidence), 1), READING, sep="\n\n")
    for name, note in zip(totals["name"], totals["note"], strict=True):
        if note:
            print(f"{name}: {note}", file=sys.stderr if as_json else sys.stdout)


def _bayes_factor(row: Any) -> str:
    if row.bf10_at_least > 0:
        return f"> {row.bf10_at_least:.2g}" if row.bf10_at_least < 100 else f"> {row.bf10_at_least:.0f}"
    return f"{row.bf10:.3g}" if row.bf10 > 0 else ""


def contrast(
    folder: FitFolder,
    expressions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[EXPRESSION]...", help="Such as 'B[E=accuracy] - B[E=speed]'.", show_default=False),
    ] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="FACTOR", help="Repeat it at each level of this.")] = None,
    person: Annotated[str, typer.Option(help="The population's median person, or its mean.")] = "median",
    as_json: AsJson = False,
) -> None:
    """Estimate and test differences between cells or groups.

    With no expression, each parameter's levels are compared. Expressions take + - * /, log, exp, sqrt, logit, atanh,
    slope(v, covariate), and the named quantities caution, rate_difference and bias.
    """
    table = racefit.load(folder).contrast(expressions, by, person)
    if as_json:
        print(json.dumps(records(table), indent=2))
        return
    marks = {note: f"[{n}]" for n, note in enumerate(filter(None, table["note"].unique()), start=1)}
    factors = [_bayes_factor(row) for row in table.itertuples()]
    shown = table.drop(columns="bf10_at_least").assign(bf10=factors, note=table["note"].map(marks))
    print(as_text(shown, 3), end="\n\n")
    print("bf10 is the Bayes factor for a value other than zero. It depends on the priors.")
    for name, definition in table.attrs["definitions"].items():
        print(f"{name} = {definition}")
    for note, mark in marks.items():
        print(mark, note)


def sdt(
    folder: FitFolder,
    signal: Annotated[str | None, typer.Option(help="The response for a signal. By default the second.")] = None,
    by_subject: Annotated[bool, typer.Option("--by-subject", help="Also give each subject's values.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a two-choice fit's criteria, d', d_a and zROC slope."""
    result = racefit.load(folder)
    table = result.sdt(signal)
    shown = table if by_subject else table[table["level"] != "individual"].drop(columns="subject")
    print(json.dumps(records(shown), indent=2) if as_json else as_text(shown, 3) + "\n")
    notes = [f"The signal is the response '{table.attrs['signal']}'.", table.attrs["note"]]
    print(*notes, sep="\n", file=sys.stderr if as_json else sys.stdout)


COMMANDS = (compare, contrast, sdt)
