"""Which columns are conditions of the experiment, and which parameter each is likely to change."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from racefit.data.conditions import CONDITION, as_condition, bare, follows_from, is_bookkeeping, shared_names
from racefit.data.rows import Rows
from racefit.data.settings import Columns
from racefit.data.starter.roles import Roles, few_labelled
from racefit.data.subjects import read_subjects

MOST_RATE_EFFECTS = 8
MOST_RATE_FACTORS = 2
TRIALS_PER_EFFECT = 30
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
        found = None if name in roles.columns.values() else as_condition(rows, name, stimulus, list(coded.values()))
        if found is None:
            continue
        labels, codes = found
        if bare(name) == "framerate" and follows_from(codes, subject):
            continue  # PsychoPy measures each person's screen.
        factors.levels[name] = labels
        if is_bookkeeping(name, labels) or not _adds_in_full(codes, in_use):
            continue

        if follows_from(codes, subject):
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


def _adds_in_full(codes: np.ndarray, in_use: list[np.ndarray]) -> bool:
    """Whether none of a factor's effects is aliased with those of the factors in use."""
    cells = pd.DataFrame(dict(enumerate([*in_use, codes]))).drop_duplicates().to_numpy().T
    indicators = [cell[:, None] == np.unique(cell) for cell in cells]
    before, after = (np.linalg.matrix_rank(np.hstack(some).astype(float)) for some in (indicators[:-1], indicators))
    return bool(after - before == indicators[-1].shape[1] - 1)
