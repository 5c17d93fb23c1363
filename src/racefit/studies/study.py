"""Running every replicate of a study's jobs, and gathering what they measured."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from racefit.errors import InputError
from racefit.progress import Step
from racefit.studies.jobs import CONVERGED, FAILED, UNCONVERGED, Job, Replicate, Tables
from racefit.studies.plans import whole
from racefit.studies.store import Store

MOST_REPLICATES = 100_000
MOST_WORKERS = 256
OUTCOME_COLUMNS = ["status", "draws", "ess_bulk", "r_hat", "likelihood_error", "lost_trials", "message"]


@dataclass(frozen=True)
class Execution:
    """How many runs, and where. `workers=0` is this process, without Dask."""

    runs: int
    scheduler: Any = None
    workers: int | None = None

    def __post_init__(self) -> None:
        whole("runs", self.runs, MOST_REPLICATES)
        if self.workers is not None:
            whole("workers", self.workers, MOST_WORKERS, least=0)
            if self.scheduler is not None:
                raise InputError("An existing scheduler has its own workers. Give either the scheduler or workers.")

    def check(self, jobs: int) -> None:
        if jobs * self.runs > MOST_REPLICATES:
            raise InputError(f"That is {jobs * self.runs:,} fits, more than the limit of {MOST_REPLICATES:,}.")

    def finished(
        self, tasks: Sequence[tuple[Job, int]], waiting: Callable[[], None]
    ) -> Generator[tuple[Job, int, Replicate], None, None]:
        if self.workers == 0 or not tasks:
            yield from ((job, run, job.replicate(run)) for job, run in tasks)
        else:
            from racefit.studies.cluster import run_on_dask

            yield from run_on_dask(tasks, self.scheduler, self.workers, waiting)


def run_jobs(jobs: Sequence[Job], execution: Execution, store: Store | None, report: Callable[[Step], None]) -> Tables:
    """The table `replicates` and those that the jobs measure, each led by the job's labels and the run."""
    tasks = [(job, run) for job in jobs for run in range(1, execution.runs + 1)]
    done = {task: found for task in tasks if store and (found := store.load(*task))}
    stage = f"Fitting {len(tasks) - len(done)} replicates" + f", after {len(done)} found done" * bool(done)

    def waiting() -> None:
        if execution.scheduler is not None:
            report(("Waiting for workers", len(done), len(tasks)))

    report((stage, len(done), len(tasks)))
    with closing(execution.finished([task for task in tasks if task not in done], waiting)) as finished:
        for job, run, replicate in finished:
            done[job, run] = replicate
            # A failure may be the machine's, so it is tried again on resuming.
            if store and replicate["outcome"]["status"] != FAILED:
                store.save(job, run, replicate)
            report((stage, len(done), len(tasks)))
    if all(replicate["outcome"]["status"] == FAILED for replicate in done.values()):
        raise InputError(f"Every replicate failed. The first: {done[tasks[0]]['outcome']['message']}")

    outcomes, parts = [], {}  # type: ignore[var-annotated]
    for job, run in tasks:
        leading, replicate = {**job.labels, "run": run}, done[job, run]
        outcomes.append(leading | replicate["outcome"])
        for name, columns in replicate["tables"].items():
            parts.setdefault(name, []).append(pd.DataFrame({**leading, "status": outcomes[-1]["status"], **columns}))
    tables = {name: pd.concat(pieces, ignore_index=True) for name, pieces in parts.items()}
    return tables | {"replicates": pd.DataFrame(outcomes, columns=[*jobs[0].labels, "run", *OUTCOME_COLUMNS])}


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    jobs: Sequence[Job]
    measured: Tables

    @property
    def conditions(self) -> list[str]:
        """The columns that tell jobs apart."""
        return list(self.jobs[0].labels)

    @property
    def replicates(self) -> pd.DataFrame:
        """Every fit, with its `status`: converged, unconverged or failed."""
        return self.measured["replicates"]

    @cached_property
    def counts(self) -> pd.DataFrame:
        """For each condition, its runs and how many of them are unconverged or failed."""
        status = self.replicates["status"]
        table = self.replicates[self.conditions].assign(runs=1, **{s: status == s for s in (UNCONVERGED, FAILED)})
        return table.groupby(self.conditions, sort=False, dropna=False).sum().reset_index()

    @property
    def converged(self) -> bool:
        return bool((self.replicates["status"] == CONVERGED).all())

    def convergence_text(self) -> str:
        fits, unconverged, failed = self.counts[["runs", UNCONVERGED, FAILED]].sum()
        text = f"{fits - unconverged - failed} of {fits} fits converged."
        if unconverged:
            text += f" {unconverged} did not, and are included in the results."
        if failed:
            first = self.replicates.loc[self.replicates["status"] == FAILED, "message"].iloc[0]
            text += f" {failed} failed and gave no results. The first: {first}"
        if lost := int(self.replicates["lost_trials"].sum()):
            text += f" {lost:,} simulated trials never fell within the limits on time, and were left out."
        return text
