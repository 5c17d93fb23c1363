"""Response times and deadlines, in seconds whatever the files have."""

import numpy as np
import pandas as pd

from racefit.data.labels import Floats, Mask
from racefit.data.rows import Rows
from racefit.errors import InputError, listing

PER_SECOND = {"s": 1.0, "ms": 1000.0}
MISS_CODES = (999, 9999, 99999)
"""Besides these, zero and all negative numbers stand for no time."""
SURELY_SECONDS_BELOW = 30
SURELY_MS_FROM = 100
PLAUSIBLE_MEDIAN = (0.02, 200)


def read_times(rows: Rows, name: str, subject: pd.Categorical, answered: Mask) -> tuple[Floats, str]:
    """Seconds, NaN where there is no time, and the unit that the files are in."""
    if_text = f'Correct it or, if it means no response, add [data] levels."{name}" = {{ "that text" = "" }}.'
    raw = rows.numbers(name, "Name the response times with [columns] rt.", if_text)
    raw[~(np.isfinite(raw) & (raw > 0))] = np.nan
    telling = rows.kept & answered & ~np.isnan(raw) & ~np.isin(raw, MISS_CODES)
    if not telling.any():
        rows.require_some()
        raise InputError(f"{rows.name}: no row has both a response and a time in '{name}'. Check [columns].")

    _refuse_mixed_units(rows, name, subject, raw, telling)
    unit = _unit(rows, name, float(np.median(raw[telling])))
    for code in MISS_CODES:
        is_code = raw == code
        if unit == "s" or stands_out(code, int((is_code & answered & rows.kept).sum()), raw[telling]):
            raw[is_code] = np.nan
    return in_seconds(raw, unit), unit


def clear_miss_codes(rt: Floats, unit: str, unanswered: Mask) -> Floats:
    """999 ms may be a response time, but not where there is no response."""
    return np.where(unanswered & np.isin(rt, in_seconds(np.array(MISS_CODES, dtype=float), unit)), np.nan, rt)


def in_seconds(times: Floats, unit: str) -> Floats:
    # Rounding to a nanosecond makes 431.9 ms and 0.4319 s the very same number.
    return np.asarray(np.clip(times / PER_SECOND[unit], 1e-9, 1e9).round(9))


def read_deadlines(rows: Rows, unit: str | None, typical_rt: float = np.inf) -> Floats:
    """Seconds; infinite where there is none. Without response times to go by, a column's unit is its own."""
    given = rows.settings.deadline
    if isinstance(given, str):
        raw = rows.numbers(given, "It is [data] deadline.")
        is_set = np.isfinite(raw) & (raw > 0)
        if not (is_set & rows.kept).any():
            raise InputError(f"{rows.name}: the deadline column '{given}' has no times.")
        unit = unit or _unit(rows, given, float(np.median(raw[is_set & rows.kept])))
        deadline = np.where(is_set, in_seconds(raw, unit), np.inf)
    else:
        deadline = np.full(len(rows), given or np.inf)
    shortest = deadline[rows.kept].min(initial=np.inf)
    if max(SURELY_MS_FROM, 200 * typical_rt) <= shortest < np.inf:
        raise InputError(
            f"[data] deadline is {shortest:g} s, but a typical response in {rows.name} takes {typical_rt:.3g} s. "
            "Give a number in seconds, or a column in the unit of the response times."
        )
    return deadline


def _unit(rows: Rows, name: str, median: float) -> str:
    unit: str | None = rows.settings.rt_unit
    if unit is None:
        if SURELY_SECONDS_BELOW <= median < SURELY_MS_FROM:
            raise InputError(
                f"{rows.name}: the median of '{name}' is {median:.3g}, which could be seconds or milliseconds. "
                'Add [data] rt_unit = "s" or "ms".'
            )
        unit = "s" if median < SURELY_SECONDS_BELOW else "ms"
    if not PLAUSIBLE_MEDIAN[0] <= median / PER_SECOND[unit] <= PLAUSIBLE_MEDIAN[1]:
        raise InputError(
            f"{rows.name}: the median of '{name}' is {median:.6g} {unit}, which is no response time. "
            "Check [columns] rt and [data] rt_unit."
        )
    return unit


def stands_out(code: int, count: int, times: Floats) -> bool:
    """Whether a time such as 999 ms is far more frequent than any near it, and so a code."""
    _, counts = np.unique(times[np.abs(times - code) < 0.1 * code], return_counts=True)
    return bool(count >= 3 + 3 * counts.max(initial=0) or (code > MISS_CODES[0] and times.max() < code / 2))


def _refuse_mixed_units(rows: Rows, name: str, subject: pd.Categorical, raw: Floats, telling: Mask) -> None:
    times = raw[telling]
    like_seconds, like_ms = (times > 0.15) & (times < SURELY_SECONDS_BELOW), times >= SURELY_MS_FROM
    if not (like_seconds.any() and like_ms.any()):
        return
    people = len(subject.categories)
    table = pd.DataFrame({"rt": times, "s": like_seconds & (times < 5) & (times % 1 > 0), "ms": like_ms})
    groups = table.groupby(rows.part[telling] * people + subject.codes[telling])
    median, shares = groups["rt"].median()[groups.size() >= 3], groups[["s", "ms"]].mean()[groups.size() >= 10]

    def named(keys: "pd.Index[int]") -> str:
        parts = set(keys // people)
        whole_files = len(rows.parts) > 1 and np.isin(median.index // people, list(parts)).sum() == len(keys)
        if whole_files:
            return listing(rows.parts[at].name for at in sorted(parts))
        return f"subject {listing(dict.fromkeys(subject.categories[keys % people]))} of {rows.parts[min(parts)].name}"

    fast, slow = median[median < SURELY_SECONDS_BELOW], median[median >= SURELY_MS_FROM]
    if len(fast) and len(slow) and slow.median() > 100 * fast.median():
        raise InputError(
            f"'{name}' is in seconds in {named(fast.index)}, but in milliseconds in {named(slow.index)}. "
            "Convert them to one unit."
        )
    both = shares.index[(shares >= 0.1).all(axis="columns")]
    if len(both):
        raise InputError(f"'{name}' has both seconds and milliseconds in {named(both)}. Convert them to one unit.")
