"""Which of several fits to the same trials predicts them best: DIC, BPIC, LOO, WAIC and the marginal likelihood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from racefit.analysis.evidence import log_evidence, target_of
from racefit.analysis.psis import Pointwise, pointwise, reliable_k
from racefit.analysis.same_trials import line_up
from racefit.analysis.trial_likelihood import TrialLikelihood
from racefit.design.predictors import Indices
from racefit.errors import InputError
from racefit.inference.compiler import keep_compiled_programs
from racefit.inference.layout import Layout
from racefit.models.race import Floats
from racefit.results.result import Result

LEAST_DRAWS = 100
MOST_DRAWS = 4000
LARGEST_EVIDENCE_ERROR = 0.5


class Scores(NamedTuple):
    """Of one fit, with trials and subjects in the first fit's order."""

    trials: pd.DataFrame
    subjects: pd.DataFrame
    evidence: dict[str, float]


@dataclass(frozen=True, eq=False)
class Comparison:
    totals: pd.DataFrame
    subjects: pd.DataFrame
    trials: pd.DataFrame


def deviance_criteria(log_likelihood: Floats, at_mean: Floats) -> dict[str, Floats]:
    """As in DMC (Heathcote et al., 2019), from subject x draw and each subject's value at its posterior mean."""
    mean, least = -2 * log_likelihood.mean(axis=1), -2 * np.fmax(log_likelihood.max(axis=1), at_mean)
    p_d = mean - least
    return {"dic": mean + p_d, "bpic": mean + 2 * p_d, "p_d": p_d, "min_deviance": least}


def _score(result: Result, match: Indices, bridge: bool, seed: int) -> Scores:
    everyone, layout = result.individual, Layout(result.design, result.trials)
    kept = np.linspace(0, len(everyone) - 1, min(len(everyone), MOST_DRAWS)).astype(int)
    efficiency = float(np.clip(np.nan_to_num(result.run.diagnostics[0]).mean() / len(kept), 0.01, 1.0))
    likelihood = TrialLikelihood(layout)
    points = np.zeros((len(Pointwise._fields), len(likelihood.subject)))
    totals = np.zeros((len(result.design.subjects), len(kept) + 1))
    for units, values in likelihood.chunks(np.concatenate([everyone[kept], everyone.mean(axis=0)[None]])):
        points[:, units] = pointwise(values[:, :-1], efficiency)
        totals += likelihood.by_subject(units, values)
    trials = pd.DataFrame(points.T[likelihood.unit_of_trial[match]], columns=Pointwise._fields)
    trials["unreliable"] = trials["pareto_k"] > reliable_k(len(kept))
    subjects = pd.DataFrame(deviance_criteria(totals[:, :-1], totals[:, -1]), index=list(result.design.subjects))
    if not bridge:
        return Scores(trials, subjects, {})
    exact = totals[:, :-1].sum(axis=0)
    found = log_evidence(target_of(result, layout), result.population[kept], everyone[kept], exact, seed)
    return Scores(trials, subjects, {"log_evidence": found.log_evidence, "log_evidence_se": found.error})


def _standard_error(values: Floats) -> float:
    """Of a sum over trials."""
    return float(np.sqrt(len(values) * values.var()))


def _summed(trials: Mapping[str, Mapping[Any, Floats]], leaders: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """Each fit's sums over some trials, and its differences there from the fit that leads over all trials."""
    rows = {}
    for name, own in trials.items():
        row: dict[str, float] = {}
        for kind, leader in leaders.items():
            elpd = f"elpd_{kind}"
            difference = own[elpd] - trials[leader][elpd]
            row |= {
                elpd: own[elpd].sum(),
                f"{elpd}_se": _standard_error(own[elpd]),
                f"p_{kind}": own[f"p_{kind}"].sum(),
            }
            row |= {f"{elpd}_diff": difference.sum(), f"{elpd}_diff_se": _standard_error(difference)}
        rows[name] = row | {"max_pareto_k": own["pareto_k"].max(), "unreliable_trials": own["unreliable"].sum()}
    return rows


def _cautions(result: Result, row: Mapping[str, float]) -> str:
    count, error = row["unreliable_trials"], row.get("log_evidence_se", 0.0)
    cautions = {
        "The fit has not converged, so none of these figures can be trusted.": not result.converged,
        f"Pareto k is too high in {count} of {len(result.trials):,} trials, whose LOO is then optimistic.": count > 0,
        "The evidence is imprecise or missing: extend the fit with more draws.": error > LARGEST_EVIDENCE_ERROR,
    }
    return " ".join(text for text, applies in cautions.items() if applies)


def compare_results(
    results: Mapping[str, Result],
    bridge: bool = False,
    seed: int = 1,
    report: Callable[[int], None] = lambda number: None,
) -> Comparison:
    """Rows are in the order given. `report` is told the number of each fit as work on it begins."""
    if not results:
        raise InputError("Give at least one fit to compare.")
    matches, scores = line_up(results), {}
    for name, result in results.items():
        if len(result.individual) < LEAST_DRAWS:
            raise InputError(f"'{name}' has {len(result.individual)} draws, and comparing takes {LEAST_DRAWS}.")
    keep_compiled_programs()
    for number, (name, result) in enumerate(results.items(), start=1):
        report(number)
        scores[name] = _score(result, matches[name], bridge, seed)
    first = next(iter(results.values())).trials
    leaders = {kind: max(scores, key=lambda n: scores[n].trials[f"elpd_{kind}"].sum()) for kind in ("loo", "waic")}
    columns = {name: {key: column.to_numpy() for key, column in own.trials.items()} for name, own in scores.items()}

    totals = []
    for name, sums in _summed(columns, leaders).items():
        result, design = results[name], results[name].design
        row: dict[Any, Any] = {"name": name, "model": design.description.race.name, "converged": result.converged}
        row |= {"coefficients": len(design.coefficients)} | scores[name].subjects.sum(skipna=False).to_dict()
        row |= sums | scores[name].evidence
        totals.append(row | {"note": _cautions(result, row)})
    subjects = []
    each = np.split(np.argsort(first.subject, kind="stable"), np.cumsum(np.bincount(first.subject))[:-1])
    for subject, own in zip(first.subjects, each, strict=True):
        theirs = {name: {key: column[own] for key, column in table.items()} for name, table in columns.items()}
        for name, sums in _summed(theirs, leaders).items():
            subjects.append({"name": name, "subject": subject} | scores[name].subjects.loc[subject].to_dict() | sums)
    outcomes = first.to_frame().filter(["subject", "response", "confidence", "rt"]).rename_axis("trial").reset_index()
    trials = pd.concat({name: outcomes.join(own.trials) for name, own in scores.items()}, names=["name"])
    return Comparison(pd.DataFrame(totals), pd.DataFrame(subjects), trials.reset_index("name").reset_index(drop=True))
