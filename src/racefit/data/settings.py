"""The [columns] and [data] tables of a model file."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from racefit.data.labels import text
from racefit.data.limits import MOST_CONFIDENCE_LEVELS, MOST_RESPONSES


def _label(given: object) -> object:
    return text(given) if isinstance(given, str | int | float | np.generic) else given


def _several(given: object) -> object:
    return (given,) if isinstance(given, str | int | float | np.generic) else given


def _distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    if "" in labels or len(set(labels)) < len(labels):
        raise ValueError("each label must be given once, and none may be empty")
    return labels


Label = Annotated[str, BeforeValidator(_label)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_label)]
Labels = Annotated[tuple[Label, ...], Field(min_length=1), BeforeValidator(_several)]
DistinctLabels = Annotated[Labels, AfterValidator(_distinct)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, ser_json_inf_nan="constants")


class Columns(_Table):
    """Which column of the data plays which part."""

    subject: Name | tuple[Name, ...] = "subject"
    stimulus: Name = "stimulus"
    response: Name = "response"
    rt: Name = "rt"
    confidence: Name = "confidence"
    block: Name = "block"
    # Naming one of these chooses a layout. Left out, a column of its own name serves if there is no response column.
    correct: Name | None = None
    rating: Name | None = None

    @property
    def subject_columns(self) -> tuple[str, ...]:
        return (self.subject,) if isinstance(self.subject, str) else self.subject

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        if not self.subject:
            raise ValueError("subject needs at least one column")
        if self.correct and self.rating:
            raise ValueError("give either correct or rating, not both")
        if len({self.stimulus, self.response, self.rt}) < 3:
            raise ValueError("stimulus, response and rt must be three different columns")
        return self


class DataSettings(_Table):
    """Which rows are trials, and what their labels mean."""

    sheet: Name | None = None
    """The sheet of a workbook, or the data frame of an R workspace."""
    keep: dict[Name, Labels] = {}
    drop: dict[Name, Labels] = {}
    levels: dict[Name, dict[Label, Label | tuple[Label, ...]]] = {}
    """By column: `old = "new"` renames, `new = ["old", "other"]` merges."""

    rt_unit: Literal["s", "ms"] | None = None
    rt_range: tuple[float, float] | None = None
    correct_truncation: bool = True
    deadline: float | str | None = None
    screen: bool | None = None

    responses: DistinctLabels | None = None
    """The accumulators. A single one, with a deadline, makes a detection task."""
    available: dict[Name, dict[Label, DistinctLabels]] = {}
    """For one column: the responses that can be given at each of its levels."""
    dont_know: Name | None = None
    confidence_levels: DistinctLabels | None = None
    """Lowest first."""
    rating: dict[Name, DistinctLabels] = {}
    """Each answer's points on a bipolar scale, from least to most sure."""

    def renaming(self, column: str) -> dict[str, str]:
        """`levels` for one column, as old label to new."""
        pairs: dict[str, str] = {}
        for key, entry in self.levels.get(column, {}).items():
            for old, new in [(key, entry)] if isinstance(entry, str) else [(old, key) for old in entry]:
                if pairs.setdefault(old, new) != new:
                    raise ValueError(f"levels.{column} gives '{old}' two new names")
        return pairs

    @field_validator("deadline", mode="before")
    @classmethod
    def _positive_deadline(cls, deadline: object) -> object:
        is_time = isinstance(deadline, int | float) and not isinstance(deadline, bool) and 0 < deadline < np.inf
        if not (deadline is None or is_time or (isinstance(deadline, str) and deadline)):
            raise ValueError("give a positive number of seconds, or the name of a column")
        return deadline

    @field_validator("rt_range")
    @classmethod
    def _ordered_range(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and not 0 <= ends[0] < ends[1]:
            raise ValueError("give [fastest, slowest] in seconds, such as [0.2, 2]")
        return ends

    @field_validator("rating")
    @classmethod
    def _even_scale(cls, rating: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        _distinct(sum(rating.values(), ()))
        if rating and (len(rating) != 2 or len({len(points) for points in rating.values()}) != 1):
            raise ValueError("give two answers with as many ratings each: { new = [3, 2, 1], old = [4, 5, 6] }")
        return rating

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for column in self.levels:
            self.renaming(column)
        if len(self.responses or ()) > MOST_RESPONSES:
            raise ValueError(f"responses lists more than the limit of {MOST_RESPONSES}")
        if max(map(len, [self.confidence_levels or (), *self.rating.values()])) > MOST_CONFIDENCE_LEVELS:
            raise ValueError(f"there are more confidence levels than the limit of {MOST_CONFIDENCE_LEVELS}")
        if len(self.responses or ()) == 1 and self.deadline is None:
            raise ValueError("a single response makes a detection task, which needs a deadline")
        if self.dont_know in (self.responses or ()):
            raise ValueError("dont_know has no accumulator of its own: leave it out of responses")
        if len(self.available) > 1:
            raise ValueError("available takes one column")
        return self
