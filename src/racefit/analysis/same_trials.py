"""Checking that fits predict the same things, and lining their trials up."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from racefit.data.trials import MISSED, NO_ANSWER, Trials
from racefit.design.predictors import Indices
from racefit.errors import InputError
from racefit.results.result import Result

DECIMALS = 7


def _outcome(result: Result) -> str:
    levels = 1 if result.design.process.dont_know else result.design.process.levels
    return "choice and time" if levels == 1 else f"choice, time and {levels} levels of confidence"


def _range(result: Result) -> str:
    limits = result.trials.rt_range if result.design.description.spec.data.correct_truncation else None
    return "all times" if limits is None else f"times from {limits[0]:g} to {limits[1]:g} s"


def _labelled(codes: Indices, labels: tuple[str, ...]) -> NDArray[np.object_]:
    """Negative codes, which stand for no answer of one kind or another, keep a label of their own."""
    return np.array([*labels, "\0-2", "\0-1"], object)[codes]


def _outcomes(trials: Trials) -> pd.DataFrame:
    time = np.where(trials.response == MISSED, trials.deadline, trials.rt).round(DECIMALS)
    subject, response = _labelled(trials.subject, trials.subjects), _labelled(trials.response, trials.responses)
    confidence = np.where(trials.response < 0, 1, trials.confidence)
    return pd.DataFrame({"subject": subject, "response": response, "confidence": confidence, "time": time})


def _order(trials: Trials, other: Trials) -> Indices:
    """By outcome. Ties go by the conditions that both fits know, so that like is paired with like."""
    keys = [column for _, column in _outcomes(trials).items()]
    if (trials.stimulus != NO_ANSWER).any() and (other.stimulus != NO_ANSWER).any():
        keys.append(pd.Series(_labelled(trials.stimulus, trials.responses)))
    for own, theirs in ((trials.factors.astype(str), other.factors), (trials.covariates, other.covariates)):
        keys += [own[name] for name in sorted(set(own.columns) & set(theirs.columns))]
    return np.lexsort([pd.factorize(key, sort=True)[0] for key in reversed(keys)])


def _matching(first: Trials, other: Trials) -> Indices | None:
    ours, theirs = _outcomes(first), _outcomes(other)
    if len(ours) != len(theirs):
        return None
    if ours.equals(theirs):
        return np.arange(len(ours))
    match = _order(other, first)[np.argsort(_order(first, other))]
    return match if ours.equals(theirs.iloc[match].reset_index(drop=True)) else None


def line_up(results: Mapping[str, Result]) -> dict[str, Indices]:
    """For each fit, which of its trials answers to each of the first fit's."""
    (reference, first), matches = next(iter(results.items())), {}
    for name, result in results.items():
        both = f"'{reference}' and '{name}' cannot be compared"
        if result.run.settings.prior_only:
            raise InputError(f"'{name}' holds draws from the prior alone. Fit it to the data before comparing.")
        if _outcome(result) != _outcome(first):
            raise InputError(
                f"{both}: they predict different outcomes ({_outcome(first)}; {_outcome(result)}). "
                "Fit both to the same ratings, or both without."
            )
        match = _matching(first.trials, result.trials)
        if match is None:
            counts = len(first.trials), len(result.trials)
            how = "{:,} and {:,}".format(*counts) if len(set(counts)) > 1 else "subjects, responses or times differ"
            raise InputError(
                f"{both}: they were fitted to different trials ({how}). Give both the same data, columns and [data] "
                "table, with `screen` stated if only one has `guess`."
            )
        if _range(result) != _range(first):
            raise InputError(
                f"{both}: one predicts {_range(first)}, the other {_range(result)}. Give both the same rt_range and "
                "correct_truncation."
            )
        matches[name] = match
    return matches
