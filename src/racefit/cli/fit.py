"""`racefit check`, `fit` and `summary`."""

import json
import warnings
from pathlib import Path
from typing import Annotated

import typer

import racefit
from racefit.cli.options import AsJson, DataFiles, FitFolder, ModelFile, Overwrite, Seed
from racefit.cli.streams import stopping_at_once
from racefit.cli.tables import records
from racefit.errors import listing
from racefit.progress import progress_bar, tell

NOT_CONVERGED = 3


def check(model: ModelFile, data: DataFiles, as_json: AsJson = False) -> None:
    """Say how the data were read and what will be estimated."""
    found = racefit.check(model, data)
    print(json.dumps(found.to_dict(), indent=2) if as_json else found)


def _remedy(result: "racefit.Fit") -> str:
    from racefit.inference.convergence import LEAST_CHAINS
    from racefit.inference.settings import LIMITS

    chains, draws, _ = result.run.draws.shape
    if chains < LEAST_CHAINS:
        return f"Convergence can only be shown with {LEAST_CHAINS} chains. Use --chains {LEAST_CHAINS} --overwrite."
    longer = min(max(2 * draws, 1000), LIMITS["max_draws"][1])
    return (
        f"Not converged: {listing(result.unconverged['coefficient'].unique())}.\n"
        f"To sample for longer, repeat the command with --max-draws {longer}."
    )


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
    with stopping_at_once("Stopped. Repeat the command to resume."):
        from racefit.results.folder import REPORT, is_report, locked

        with warnings.catch_warnings(action="ignore", category=racefit.ConvergenceWarning):
            result = racefit.fit(
                model,
                data,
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
        page = output.expanduser() / REPORT
        # Saving a new fit removes the old one's report, so one that is there is up to date.
        if report and not is_report(page):
            with locked(page.parent), progress_bar(True) as show:
                show(("Writing the report", 0, 0))
                result.report(page, overwrite)
    tell(f"\nSaved in {output}")
    if not result.converged:
        tell(_remedy(result))
        raise typer.Exit(NOT_CONVERGED)


def summary(
    folder: FitFolder,
    individuals: Annotated[bool, typer.Option("--individuals", help="Also list every subject's coefficients.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a saved fit's convergence and estimates."""
    result = racefit.load(folder)
    table = result.summary()
    if not individuals and result.design.population.pooled:
        table = table[table["level"] != "individual"]
    if as_json:
        chains, draws, _ = result.run.draws.shape
        facts = {
            "converged": result.converged,
            "sampler": result.run.settings.sampler,
            "chains": chains,
            "draws": draws,
        }
        print(json.dumps(facts | {"coefficients": records(table)}, indent=2))
        return
    shown = table.loc[:, (table != "").any()]
    whole = dict.fromkeys(("ess_bulk", "ess_tail"), "{:.0f}".format)
    print(result, "\nCoefficients, on the link scale:", sep="\n")
    print(shown.to_string(index=False, float_format="{:.3f}".format, formatters=whole))
