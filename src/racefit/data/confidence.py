"""Confidence on any ordered scale."""

import pandas as pd

from racefit.data.answers import distinct_answers
from racefit.data.labels import Indices, Mask, having, is_missing_word, positions, renamed, seen, spelled_as, value
from racefit.data.layouts import Choices, means_nothing
from racefit.data.limits import MOST_CONFIDENCE_LEVELS
from racefit.data.rows import Rows
from racefit.data.settings import DataSettings
from racefit.errors import InputError, listing


def declared_levels(settings: DataSettings) -> tuple[str, ...]:
    """The confidence levels that the model file settles, if it does."""
    points = next(iter(settings.rating.values()), ())
    return tuple(str(rank) for rank in range(1, len(points) + 1)) or settings.confidence_levels or ()


def read_confidence(rows: Rows, name: str, choices: Choices, answered: Mask) -> tuple[tuple[str, ...], Indices]:
    """The levels, lowest first, and each row's level counted from 1. Answers without one are excluded."""
    levels = declared_levels(rows.settings)
    column = choices.confidence
    if column is None:
        column = rows.labels(name, "This model needs [columns] confidence, or [columns] rating for a bipolar scale.")
        column = spelled_as(column, distinct_answers(seen(column, rows.kept & answered), list(levels)))
        used = seen(column, rows.kept & answered)
        # Zero is a level on many scales, and -1 is one on those that also have zero.
        real = set(levels) or {"0", "99", *(["-1"] if "0" in used else [])}
        nothing = {label for label in used if means_nothing(label)} - real
        if not levels and "99" in used and not any(20 < (value(label) or 0) < 99 for label in used):
            nothing.add("99")
        column = renamed(column, lambda label: "" if label in nothing else label)
        used = seen(column, rows.kept & answered)
        if not levels:
            levels = _in_order(rows, name, used)
        elif unlisted := [label for label in used if label not in levels]:
            raise InputError(
                f"{rows.place(having(column, unlisted) & rows.kept & answered)}: {listing(unlisted)} in column "
                f"'{name}' is not in [data] confidence_levels. Add it there, merge it with [data] levels, or drop it."
            )
    if len(levels) < 2:
        raise InputError(
            f"{rows.name}: confidence has {f'only the level {listing(levels)}' if levels else 'no values'}. "
            "This model needs at least two levels: check [columns] confidence, or fit a model without confidence."
        )
    level = positions(column, levels) + 1
    rows.exclude(answered & (level == 0), "no confidence")
    return levels, level


def _in_order(rows: Rows, name: str, used: list[str]) -> tuple[str, ...]:
    if len(used) > MOST_CONFIDENCE_LEVELS:
        raise InputError(
            f"{rows.name}: column '{name}' has {len(used):,} confidence levels, more than the limit of "
            f'{MOST_CONFIDENCE_LEVELS}. Merge them: [data] levels."{name}" = {{ low = ["0..50"], high = ["50..100"] }}.'
        )
    rank = {label: value(label) for label in used}
    if None in rank.values():
        rank = _rank_before_merging(rows, name)
    if any(rank.get(label) is None for label in used):
        raise InputError(
            f"{rows.name}: the order of the confidence levels in '{name}' ({listing(sorted(used))}) is not known. "
            "List them, lowest first, in [data] confidence_levels."
        )
    return tuple(sorted(used, key=lambda label: rank[label] or 0.0))


def _rank_before_merging(rows: Rows, name: str) -> dict[str, float | None]:
    """Words take their order from the numbers that they rename, or from an ordered factor of R, SPSS or pandas."""
    dtype = rows.cells(name).dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        typed: dict[str, float | None] = {str(label).strip(): at for at, label in enumerate(dtype.categories)}
    else:
        typed = {label: value(label) for label in rows.typed(name).categories if not is_missing_word(label)}
    new_names = rows.new_names(name, list(typed))
    return {new_names.get(label, label): rank for label, rank in typed.items()}
