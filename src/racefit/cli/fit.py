"""`racefit check`, `fit` and `summary`."""

import json
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import racefit
from racefit.cli.options import AsJson, DataFiles, FitFolder, ModelFile, Overwrite, Seed

if TYPE_CHECKING:
    from racefit.data.trials import Trials

NOT_CONVERGED = 3


def check(model: ModelFile, data: DataFiles, as_json: AsJson = False) -> None:
    """Say how the data were read and what will be estimated."""
    found = racefit.check(model, data)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)


def _reading_note(trials: "Trials") -> str:
    lines = [f"Read {len(trials):,} trials of {len(trials.subjects)} subjects, with times in {trials.rt_unit}."]
    for reason, rows in trials.excluded.groupby("reason"):
        most = rows.nlargest(5, "count")
        named = ", ".join(f"{subject or '?'}: {count}" for subject, count in zip(most["subject"], most["count"], strict=True))
        lines.append(f"Left out {rows['count'].sum():,}, {reason} (subject {named}{', ...' * (len(rows) > 5)}).")
    return "\n".join(lines)


def fit(
    model: ModelFile,
    data: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")],
    seed: Seed = 1,
    chains: Annotated[int, typer.Option(help="Independent chains, or ensembles for DE-MCMC.")] = 4,
    draws: Annotated[int | None, typer.Option(help="The least number kept per chain. Extends a finished fit.")] = None,
    max_draws: Annotated[int | None, typer.Option(help="Per chain, before giving up on convergence.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Use every trial as it is, without compression.")] = False,
    sampler: Annotated[str, typer.Option(help="hmc, or de for DE-MCMC.")] = "hmc",
    prior_only: Annotated[bool, typer.Option("--prior-only", help="Draw from the priors alone.")] = False,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    overwrite: Overwrite = False,
    device: Annotated[str, typer.Option(help="cpu or gpu.")] = "cpu",
) -> None:
    """Fit until converged. Run it again after an interruption, and it resumes."""
    description = racefit.Model.from_toml(model)
    _, trials = description.read(data)
    print(_reading_note(trials), file=sys.stderr)
    with warnings.catch_warnings(action="ignore", category=racefit.ConvergenceWarning):
        result = racefit.fit(
            description,
            trials,
            seed=seed,
            chains=chains,
            draws=draws,
            max_draws=max_draws,
            exact=exact,
            sampler=sampler,
            prior_only=prior_only,
            folder=output,
            overwrite=overwrite,
            device=device,
        )
    print(result)
    if report and hasattr(result, "report"):
        result.report(output / "report.html")
    print(f"\nSaved in {output}", file=sys.stderr)
    if not result.converged:
        print(f"To sample for longer, add --max-draws {2 * result.run.draws.shape[1]}.", file=sys.stderr)
        raise typer.Exit(NOT_CONVERGED)


def summary(
    folder: FitFolder,
    individuals: Annotated[bool, typer.Option("--individuals", help="Also list every subject's coefficients.")] = False,
) -> None:
    """Print a saved fit's convergence and estimates."""
    result = racefit.load(folder)
    table = result.summary().round({"ess_bulk": 0, "ess_tail": 0}).astype({"ess_bulk": "Int64", "ess_tail": "Int64"})
    if not individuals and result.design.population.pooled:
        table = table[table["level"] != "individual"].drop(columns="subject")
    print(result, "\nCoefficients, on the link scale:", sep="\n")
    print(table.to_string(index=False, float_format="{:.3f}".format))
