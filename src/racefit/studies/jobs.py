"""One condition of a study, and one replicate of it: simulate, fit, measure."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

import racefit
from racefit.inference.compiler import keep_compiled_programs
from racefit.inference.run import sample
from racefit.inference.settings import Settings
from racefit.results.folder import fingerprint
from racefit.results.result import Result
from racefit.studies.refits import Refit
from racefit.studies.scenario import Scenario, Truth

CONVERGED, UNCONVERGED, FAILED = "converged", "unconverged", "failed"
Tables = dict[str, pd.DataFrame]


class Replicate(TypedDict):
    """Plain values, as they travel between machines and are saved."""

    outcome: dict[str, Any]
    tables: dict[str, dict[Any, list[Any]]]


class Attempt(NamedTuple):
    job: "Job"
    run: int
    truth: Truth
    result: Result


def failure(message: str) -> Replicate:
    return {"outcome": {"status": FAILED, "message": message}, "tables": {}}


@dataclass(frozen=True, eq=False)
class Job:
    labels: dict[str, Any]
    """What tells it from the study's other jobs. They become columns of every table."""
    scenario: Scenario
    refit: Refit
    settings: Settings
    measure: Callable[[Attempt], Tables]
    """A frozen dataclass, so that its repr says what it measures."""

    @cached_property
    def identity(self) -> str:
        """Equal for jobs whose replicates are equal."""
        scenario, settings = self.scenario, self.settings
        models = [
            fingerprint(*both, settings)
            for both in ((scenario.design, scenario.trials), self.refit.design(scenario.trials))
        ]
        digest = hashlib.sha256(repr((racefit.__version__, models, settings, self.measure)).encode())
        for values in (scenario.populations, scenario.individuals, list(scenario.design.standards.values())):
            digest.update(b"|" if values is None else np.asarray(values, np.float32).tobytes() + b"|")
        return digest.hexdigest()[:20]

    def fitted(self, run: int) -> Attempt:
        """Jobs share each run's random numbers, so those with one scenario are fitted to the same trials."""
        for_data, for_sampler = np.random.SeedSequence([self.settings.seed, run]).spawn(2)
        simulated, truth = self.scenario.simulate(np.random.default_rng(for_data))
        design, trials = self.refit.design(simulated)
        settings = replace(self.settings, seed=int(for_sampler.generate_state(1)[0]))
        return Attempt(self, run, truth, Result(design, trials, sample(design, trials, settings)))

    def replicate(self, run: int) -> Replicate:
        keep_compiled_programs()
        try:
            attempt = self.fitted(run)
            tables = self.measure(attempt)
        except Exception as error:  # One hopeless data set must not end a study. It is counted and shown.
            return failure(f"{type(error).__name__}: {error}")
        result = attempt.result
        ess, _, r_hat = result.run.diagnostics
        outcome = {
            "status": CONVERGED if result.converged else UNCONVERGED,
            "draws": result.run.draws.shape[1],
            "ess_bulk": float(ess.min()),
            "r_hat": float(r_hat.max()),
            "likelihood_error": float(result.run.state["error"]),
            "lost_trials": len(self.scenario.trials) - len(result.trials),
            "message": "" if result.converged else result.convergence_text(),
        }
        return {"outcome": outcome, "tables": {name: table.to_dict("list") for name, table in tables.items()}}
