"""Checked trials: what the data layer hands to everything below it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MISSED = -1
"""`Trials.response` where the deadline passed without an answer."""
DONT_KNOW = -2
"""`Trials.response` for a don't-know answer."""
NO_ANSWER = -1
"""`Trials.stimulus` where no accumulator stands for a correct answer."""
DONT_KNOW_LABEL = "don't know"


@dataclass(frozen=True)
class Needs:
    """What a model asks of the data. Predictors are named as in formulas: `E`, `previous(correct)`."""

    factors: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    """Factors whose labels are compared with the responses, as in `matches(word)`. They are in `factors` too."""
    stimulus: bool = False
    confidence: bool = False
    screen_by_default: bool = True


@dataclass(frozen=True, eq=False)
class Trials:
    """One entry a kept trial, in the order of the files. Times are in seconds."""

    subjects: tuple[str, ...]
    responses: tuple[str, ...]
    """The accumulators, by the answer each stands for."""
    confidence_levels: tuple[str, ...]
    """Lowest first; empty without confidence."""

    subject: NDArray[np.int64]
    """Index into `subjects`."""
    stimulus: NDArray[np.int64]
    """Index into `responses` of the correct answer, or NO_ANSWER."""
    response: NDArray[np.int64]
    """Index into `responses`, or MISSED or DONT_KNOW."""
    confidence: NDArray[np.int64]
    """From 1, the lowest; 1 throughout without confidence."""
    rt: NDArray[np.float64]
    """NaN where the response is MISSED."""
    deadline: NDArray[np.float64]
    """Infinite where there is none."""
    racing: NDArray[np.bool_]
    """Trial x accumulator: which answers could be given."""
    factors: pd.DataFrame
    """A categorical column of text labels for each of `Needs.factors`, with no unused or missing levels. The
    experiment's other within-subject conditions follow, so that a fit can be checked by them."""
    covariates: pd.DataFrame
    """A finite float column for each of `Needs.covariates`."""

    rt_range: tuple[float, float] | None = None
    rt_unit: str = "s"
    """The unit that the files were in."""
    sources: tuple[str, ...] = ()
    """File names, without their folders."""
    excluded: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["subject", "reason", "count"]))
    """Every row that is not fitted, counted by subject and reason."""

    def __len__(self) -> int:
        return len(self.rt)

    def take(self, which: ArrayLike) -> "Trials":
        """The trials at these indices, or under this mask. All subjects and levels stay, used or not."""
        at = np.arange(len(self))[np.asarray(which)] if np.size(which) else np.empty(0, dtype=np.int64)
        return replace(
            self,
            subject=self.subject[at],
            stimulus=self.stimulus[at],
            response=self.response[at],
            confidence=self.confidence[at],
            rt=self.rt[at],
            deadline=self.deadline[at],
            racing=self.racing[at],
            factors=self.factors.reindex(range(len(self))).iloc[at].reset_index(drop=True),
            covariates=self.covariates.reindex(range(len(self))).iloc[at].reset_index(drop=True),
        )

    def to_frame(self) -> pd.DataFrame:
        """One row a trial, in labels. `correct` is 1, 0, or missing without a response or a correct answer."""

        def labelled(codes: NDArray[np.int64], labels: tuple[str, ...]) -> "pd.Categorical[str]":
            return pd.Categorical.from_codes(codes, pd.Index(labels))

        unsure = self.response == DONT_KNOW
        answers = (*self.responses, DONT_KNOW_LABEL) if unsure.any() else self.responses
        frame = pd.DataFrame({"subject": labelled(self.subject, self.subjects)})
        for name, column in [*self.factors.items(), *self.covariates.items()]:
            frame[name] = column.array
        if "stimulus" not in frame:
            frame["stimulus"] = labelled(self.stimulus, self.responses)
        frame["response"] = labelled(np.where(unsure, len(self.responses), self.response), answers)
        if self.confidence_levels:
            level = np.where(self.response < 0, -1, self.confidence - 1)
            frame["confidence"] = labelled(level, self.confidence_levels).as_ordered()
        scored = (self.response >= 0) & (self.stimulus != NO_ANSWER)
        frame["correct"] = np.where(scored, self.response == self.stimulus, np.nan)
        frame["rt"] = self.rt
        return frame
