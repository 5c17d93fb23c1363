"""The text of a starter model file."""

import json
import re
from typing import Any

import numpy as np
from pydantic import ValidationError

from racefit.data.overview import UNIT_NAMES
from racefit.data.read import read_trials
from racefit.data.rows import Rows
from racefit.data.settings import Columns, DataSettings
from racefit.data.sources import Source
from racefit.data.starter.factors import Factors, guess_factors
from racefit.data.starter.roles import HEADER_HINTS, Roles, guess_roles
from racefit.data.trials import Needs, Trials
from racefit.errors import InputError

COLUMN_REMARKS = {
    "stimulus": "the correct answer, in the labels of the response",
    "correct": "1 for a correct response, 0 for an error",
    "confidence": "given with the response, in one key press",
    "rating": "answer and confidence on one scale",
}
REMARK_COLUMN = 36


def propose(source: Source, sheet: str | None = None) -> str:
    """A commented model file that reads `source`."""
    rows = Rows(source, HEADER_HINTS, DataSettings(sheet=sheet or None))
    try:
        roles = guess_roles(rows)
        factors = guess_factors(rows, roles)
        roles.data = ({"sheet": sheet} if sheet else {}) | roles.data
        trials, why_not_confidence = _tried(source, roles, factors)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"No model file can be proposed for {rows.name}: {cause}.") from None

    model = "mtlnr" if trials.confidence_levels else "lba"
    about = "lognormal race with confidence thresholds" if trials.confidence_levels else "linear ballistic accumulator"
    lines = [
        _comment(f"A starter model for {rows.name}. Subjects: {len(trials.subjects):,}. Trials: {len(trials):,}."),
        _comment("The columns were guessed: read this file, then see what `racefit check MODEL DATA` says."),
        _entry("model", model, f"the {about}"),
        *([_comment(f"Confidence is not modelled. {why_not_confidence}")] if why_not_confidence else []),
        "\n[columns]",
        *([] if "subject" in roles.columns else [_comment("No column names the subject, so each file's name does.")]),
        *(_entry(part, name, COLUMN_REMARKS.get(part, "")) for part, name in roles.columns.items()),
        "\n[data]",
        *(_entry(key, setting, roles.remarks.get(key, "")) for key, setting in roles.data.items()),
        *_data_options(trials, roles),
        "\n[parameters]",
        _comment("A formula estimates a parameter; a bare number fixes it."),
        *_parameters(model, roles, factors),
        *_factor_notes(factors, trials),
    ]
    return "\n".join(lines) + "\n"


def _tried(source: Source, roles: Roles, factors: Factors) -> tuple[Trials, str]:
    """The trials under the proposal, with confidence if that can be modelled, and otherwise with the reason."""

    def read(confidence: bool) -> Trials:
        needs = Needs(factors=factors.used, stimulus=roles.has_correct_answer, confidence=confidence)
        return read_trials(source, Columns(**roles.columns), DataSettings(**roles.data), needs)

    plain = read(confidence=False)
    if not {"confidence", "rating"} & set(roles.columns):
        return plain, ""
    if len(plain.responses) > 2:
        return plain, "The confidence models take two responses."
    try:
        return read(confidence=True), ""
    except InputError as error:
        return plain, str(error)


def _data_options(trials: Trials, roles: Roles) -> list[str]:
    lines = [_entry("rt_unit", trials.rt_unit, f"the times look like {UNIT_NAMES[trials.rt_unit]}", on=False)]
    if "deadline" not in roles.data:
        misses = trials.excluded["count"][trials.excluded["reason"] == "no response"].sum()
        remark = "in seconds; missed responses then count as slower than this"
        if misses:
            remark = f"in seconds; if there was one, give it, so that missed responses ({misses:,}) are fitted too"
        lines.append(_entry("deadline", float(np.ceil(np.nanmax(trials.rt) * 10) / 10), remark, on=False))
    lines.append(_entry("screen", False, "keep impossibly fast and slow trials", on=False))
    return lines


def _parameters(model: str, roles: Roles, factors: Factors) -> list[str]:
    contrast = "match" if roles.has_correct_answer else "accumulator"
    accuracy_only = not {"response", "rating"} & set(roles.columns)
    meaning = "match is the advantage of the correct answer" if contrast == "match" else "no answer is correct"

    def crossed(names: list[str]) -> str:
        inner = " + ".join(map(_in_formula, names))
        return f"{contrast} * {f'({inner})' if len(names) > 1 else inner}" if names else contrast

    t0 = _entry("t0", "1", "non-decision time")
    if model == "mtlnr":
        return [
            _entry("mu", crossed(list(factors.used)), f"mean log finishing time; {meaning}"),
            _entry("sigma", contrast, "its standard deviation"),
            _entry("rho", "1", "correlation between the accumulators"),
            _entry("d", "accumulator", "confidence thresholds"),
            t0,
        ]
    caution = " + ".join(map(_in_formula, factors.caution + factors.group)) or "1"
    bias = "" if accuracy_only else "; add accumulator for a response bias"
    return [
        _entry("v", crossed(factors.rate + factors.group), f"mean rate; {meaning}"),
        _entry("B", caution, f"threshold, above the start range{bias}"),
        _entry("A", "1", "range of start points"),
        t0,
        _entry("sv", 1, "standard deviation of the rate, fixed to set the scale"),
    ]


def _factor_notes(factors: Factors, trials: Trials) -> list[str]:
    def described(name: str) -> str:
        levels = factors.levels[name]
        remark = "; between subjects" if name in factors.group else ""
        if name not in factors.used and len(set(levels) & set(trials.responses)) > 1 and not levels[0].isdigit():
            remark = f"; has the responses' labels, for matches({_in_formula(name)})"
        return _comment(f"  {_in_formula(name)}: {', '.join(level[:30] for level in levels)}{remark}")

    unused = [name for name in factors.levels if name not in factors.used]
    titles = {"Factors in the formulas:": factors.used, "Other columns that could be factors:": unused[:12]}
    return [
        line for title, names in titles.items() if names for line in ["\n" + _comment(title), *map(described, names)]
    ]


def _in_formula(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) else f"`{name}`"


def _entry(key: str, setting: Any, remark: str = "", on: bool = True) -> str:
    line = f"{'' if on else '# '}{key} = {_toml(setting)}"
    return f"{line:{REMARK_COLUMN}}  {_comment(remark)}" if remark else line


def _toml(setting: Any) -> str:
    """On one line, which tomli_w does not offer. ASCII throughout, so that no shell's encoding can spoil a label."""
    if isinstance(setting, dict):
        keys = [key if re.fullmatch(r"[A-Za-z0-9_]+", key) else _toml(key) for key in setting]
        return "{ " + ", ".join(f"{k} = {_toml(v)}" for k, v in zip(keys, setting.values(), strict=True)) + " }"
    if isinstance(setting, list):
        return f"[{', '.join(map(_toml, setting))}]"
    return re.sub(r"[^ -~]", lambda odd: _escaped(ord(odd[0])), json.dumps(setting, ensure_ascii=False))


def _escaped(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _comment(remark: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in remark)
