"""Which columns are conditions of the experiment, and which parameter each is likely to change."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from racefit.data.labels import blank, meaning, natural_order, positions, seen
from racefit.data.rows import Rows
from racefit.data.settings import Columns
from racefit.data.starter.roles import Roles, bare, few_labelled, shared_names
from racefit.data.subjects import read_subjects

MOST_LEVELS_PROPOSED = 8
MOST_RATE_EFFECTS = 8
MOST_RATE_FACTORS = 2
TRIALS_PER_EFFECT = 30
OUTCOME = re.compile(
    r".*(resp|correct|error|feedback|score|conf(?!l)|rating|censor|exclu|outlier|points|timeout|miss).*"
    r"|.*(acc|accuracy|corr|keys?|rt)|match|accumulator"
)
NOISE = re.compile(r".*(this(rep|trial)?n|index|cycle|sample|list|onset.*|durationerror|date(str)?|version|running)")
BOOKKEEPING = re.compile(
    r"(block|blk|trial|run|session|rep)(n|no|nr|num|number)?|age|sex|gender|hand(edness)?"
    r"|.*(idx?|time|order|frames?|rate|file|path|image|picture)"
)
CONDITION = re.compile(r".*(cond|diffic|congru|contrast|coher|load|freq|valid|switch|type|group|strength).*")
EMPHASIS = re.compile(r"speed.*|accura.*|fast|careful|cautious")


@dataclass
class Factors:
    rate: list[str] = field(default_factory=list)
    caution: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Of every column that could be a factor, used or not."""

    @property
    def used(self) -> tuple[str, ...]:
        return (*self.rate, *self.caution, *self.group)


def guess_factors(rows: Rows, roles: Roles) -> Factors:
    subject = read_subjects(rows, Columns(**roles.columns)).codes[rows.kept]
    people = len(np.unique(subject))
    coded = {
        part: rows.typed(name).codes[rows.kept] for part, name in roles.columns.items() if part not in ("subject", "rt")
    }
    stimulus = coded.pop("stimulus", np.zeros_like(subject))
    factors, in_use = Factors(), [np.zeros_like(subject)]
    budget = min(MOST_RATE_EFFECTS, rows.kept.sum() / people / TRIALS_PER_EFFECT)

    for name in sorted(few_labelled(rows, shared_names(rows)), key=lambda name: not CONDITION.fullmatch(bare(name))):
        if (
            name in roles.columns.values()
            or "`" in name
            or OUTCOME.fullmatch(bare(name))
            or NOISE.fullmatch(bare(name))
        ):
            continue
        column = rows.typed(name)
        labels = seen(column, rows.kept)
        if not 2 <= len(labels) <= MOST_LEVELS_PROPOSED or (blank(column) & rows.kept).any():
            continue
        codes = positions(column, labels)[rows.kept]
        tells_stimulus = _follows_from(codes, stimulus)
        is_outcome = not tells_stimulus and _follows_from(codes, stimulus, *coded.values())
        if (
            is_outcome
            or len(set(map(meaning, labels))) < len(labels)
            or (tells_stimulus and _follows_from(stimulus, codes))
        ):
            continue
        factors.levels[name] = natural_order(labels)
        if _is_bookkeeping(name, labels) or not _adds_in_full(codes, in_use):
            continue

        if _follows_from(codes, subject):
            sizes = np.bincount(codes[np.unique(subject, return_index=True)[1]])
            home = factors.group if sizes.min() >= 2 and not factors.group else None
        elif any(EMPHASIS.fullmatch(label.casefold()) for label in labels) or re.search(
            "emphasis|instruct", bare(name)
        ):
            home = None if factors.caution else factors.caution
        else:
            effects = sum(len(factors.levels[other]) - 1 for other in [*factors.rate, name])
            home = factors.rate if len(factors.rate) < MOST_RATE_FACTORS and effects <= budget else None
        if home is not None:
            home.append(name)
            in_use.append(codes)
    return factors


def _is_bookkeeping(name: str, labels: list[str]) -> bool:
    numbered_items = re.match("item|stim", bare(name)) and all(re.search(r"\d", label) for label in labels)
    return bool(numbered_items or BOOKKEEPING.fullmatch(bare(name))) and not CONDITION.fullmatch(bare(name))


def _follows_from(codes: np.ndarray, *others: np.ndarray) -> bool:
    return bool((pd.Series(codes).groupby(list(others)).nunique() == 1).all())


def _adds_in_full(codes: np.ndarray, in_use: list[np.ndarray]) -> bool:
    """Whether none of a factor's effects is aliased with those of the factors in use."""
    cells = pd.DataFrame(dict(enumerate([*in_use, codes]))).drop_duplicates().to_numpy().T
    indicators = [cell[:, None] == np.unique(cell) for cell in cells]
    before, after = (np.linalg.matrix_rank(np.hstack(some).astype(float)) for some in (indicators[:-1], indicators))
    return bool(after - before == indicators[-1].shape[1] - 1)
