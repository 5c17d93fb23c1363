"""Who gave each row."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.labels import as_labels, blank, factorized, from_codes, natural_order, seen
from racefit.data.limits import MOST_SUBJECTS
from racefit.data.parts import Part, plain_name, spelling
from racefit.data.rows import Rows
from racefit.data.settings import Columns
from racefit.errors import InputError, listing

JOINER = "/"
FILE_NAME = "(file)"
"""Stands for the name of each row's file in [columns] subject."""
SUBJECT_LIKE = re.compile(
    r"(sub|subj|sbj|subject|participant|part|ppt|ppn|pp|vp|vpn|ss|person|observer|worker|proband|sujet|sujeto|animal|prolific)s?"
    r"[ ._-]?(id|idx|pid|nr|no|num|number|code|name)?|[psu]?id|(run|file)[ ._-]?id",
    re.IGNORECASE,
)
_PART_OF_A_SESSION = re.compile(
    r"block|blk|run|sess|rep|cycle|list|trial|phase|day|cond|level|task|load|loop|time|date|proc|stim|resp",
    re.IGNORECASE,
)
FEWEST_RUNS = 4
SHORTEST_RUN = 10


def named_like_subjects(names: Sequence[str]) -> list[str]:
    """DMC calls the subject `s`, which elsewhere may be the stimulus, and the stimulus `S`."""
    return [name for name in names if SUBJECT_LIKE.fullmatch(name) or (name == "s" and "S" in names)]


def has_subjects(part: Part, columns: Columns) -> list[bool]:
    """For each subject column, whether `part` has it. A stimulus `S` does not stand in for a subject `s`."""
    names = [name for name in part.header if name != columns.stimulus]
    return [spelling(name, names) is not None for name in columns.subject_columns]


def read_subjects(rows: Rows, columns: Columns) -> pd.Categorical:
    if columns.subject == "subject" and not all(part.has("subject") for part in rows.parts):
        pieces = [_own_subjects(rows, part) for part in rows.parts]
        subject = as_labels(pd.concat(pieces, ignore_index=True))
    else:
        subject = _joined([_named(rows, name) for name in columns.subject_columns])
    rows.exclude(blank(subject), "no subject")
    names = seen(subject, rows.kept)
    if len(names) > MOST_SUBJECTS:
        raise InputError(
            f"{rows.name}: {len(names):,} subjects, more than the limit of {MOST_SUBJECTS:,}. Check [columns] subject."
        )
    refuse_case_twins(rows, columns.subject_columns[0], subject, names)
    _refuse_copies(rows, subject, columns.rt)
    return subject


def refuse_case_twins(rows: Rows, name: str, column: pd.Categorical, labels: Iterable[str]) -> None:
    """`Speed` beside `speed` is usually a slip, but `Aa` beside `aa` is not. Only the user knows."""
    first: dict[str, str] = {}
    for label in labels:
        twin = first.setdefault(label.casefold(), label)
        if twin != label:
            raise InputError(
                f"{rows.place(np.asarray(column == label))}: '{label}' in column '{name}' differs from '{twin}' only "
                f'in letter case. If they are the same, add [data] levels."{name}" = {{ "{label}" = "{twin}" }}. '
                "If not, give each a name of its own there."
            )


def _named(rows: Rows, name: str) -> pd.Categorical:
    if name == FILE_NAME and not rows.has(name):
        return from_codes(rows.part, [part.person for part in rows.parts])
    return rows.labels(name, "It is [columns] subject.")


def _own_subjects(rows: Rows, part: Part) -> "pd.Series[str]":
    if part.has("subject"):
        return part.column("subject").astype(object)
    alike = named_like_subjects(part.header)
    named = (name for name in alike if 1 < len(as_labels(part.column(name)).categories) < len(part.cells))
    if name := next(named, None) or subject_in_disguise(rows):
        raise InputError(
            f"{part.name} has no column 'subject', but '{name}' seems to tell several people apart. "
            f'Add [columns] subject = "{name}". If each file is one person, write "{FILE_NAME}" there.'
        )
    return pd.Series([part.person] * len(part.cells), dtype=object)


def subject_in_disguise(rows: Rows) -> str | None:
    """A column that behaves like subjects, whatever it is called. Fitting many people as one must not pass unseen."""
    if len(rows.parts) > 1:
        return None
    part, spoken_for = rows.parts[0], {"", *map(plain_name, rows.wanted)}
    for name, (_, cells) in zip(part.header, part.cells.items(), strict=True):
        if plain_name(name) not in spoken_for and not _PART_OF_A_SESSION.search(name) and _comes_in_runs(cells):
            return name
    return None


def _comes_in_runs(cells: "pd.Series[Any]") -> bool:
    """Whether each of several labels has one long stretch of rows, as people have."""
    codes, distinct = factorized(cells)
    runs = np.count_nonzero(np.diff(codes)) + 1
    return bool(FEWEST_RUNS <= runs == len(distinct) <= len(codes) / SHORTEST_RUN)


def _joined(columns: list[pd.Categorical]) -> pd.Categorical:
    joined, *others = columns
    for other in others:
        width = max(len(other.categories), 1)
        pair = np.where(blank(joined) | blank(other), -1, joined.codes.astype(np.int64) * width + other.codes)
        codes, pairs = pd.factorize(pair)
        left, right = list(joined.categories), list(other.categories)
        joined = from_codes(codes, ["" if p < 0 else left[p // width] + JOINER + right[p % width] for p in pairs])
    return joined


def _refuse_copies(rows: Rows, subject: pd.Categorical, rt: str) -> None:
    """Trials that are read twice would make every interval too narrow."""
    if len(rows.parts) == 1:
        return
    bounds = np.searchsorted(rows.part, np.arange(len(rows.parts) + 1))
    by_times: dict[object, Part] = {}
    by_person: dict[tuple[str, str], Part] = {}
    for part, start, stop in zip(rows.parts, bounds, bounds[1:], strict=False):
        people = seen(subject[start:stop], rows.kept[start:stop])
        for person in natural_order(people) if part.sheet else ():
            first = by_person.setdefault((part.file, person), part)
            if first is not part:
                raise InputError(
                    f"{part.file} has subject '{person}' in both {listing([first.sheet, part.sheet])}. Choose one "
                    "with [data] sheet or, if they are different sessions, save each as a file of its own."
                )
        times = as_labels(part.column(rt)) if people and part.has(rt) else None
        if times is not None and len(times.categories) >= 10:
            first = by_times.setdefault((frozenset(people), times.codes.tobytes(), *times.categories[:10]), part)
            if first is not part:
                raise InputError(f"{first.name} and {part.name} hold the same trials. Leave one of them out.")
