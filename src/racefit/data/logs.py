"""Formats that hold records rather than a table: JSON (jsPsych, JATOS, lab.js) and E-Prime's text logs."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from racefit.data.labels import text
from racefit.data.parts import Part, check_size, part_from_frame
from racefit.errors import InputError

EPRIME_START = "*** Header Start ***"
_NOT_SPACE = re.compile(r"\S")


def read_json(name: str, content: str) -> Part:
    try:
        records = [dict(_flat(record)) for document in _documents(content) for record in _records(document)]
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}: this JSON is not a list of trials.") from None
    check_size(name, len(records), len(set().union(*records)))
    return part_from_frame(name, pd.DataFrame(records, dtype=object))


def _documents(content: str) -> Iterator[Any]:
    """One JSON value, or several in a row, as JSON Lines and JATOS have them."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(content, end):
        document, end = decoder.raw_decode(content, start.start())
        yield document


def _records(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, list):
        return [record for item in document for record in ([item] if isinstance(item, dict) else _records(item))]
    if not isinstance(document, dict):
        return []
    lists = [entry for entry in document.values() if isinstance(entry, list) and entry]
    nested = [entry for entry in lists if all(isinstance(item, dict) for item in entry)]
    if nested:
        shared = {key: entry for key, entry in document.items() if not isinstance(entry, list)}
        return [shared | record for record in max(nested, key=len)]
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    return [document]


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, entry in record.items():
        if isinstance(entry, dict):
            yield from _flat(entry, f"{prefix}{key}.")
        else:
            yield prefix + key, str(entry) if isinstance(entry, list | bool) else entry


def read_eprime(name: str, content: str) -> Part:
    """One row for each innermost frame. A frame is logged after those inside it, which inherit its attributes."""
    header: dict[str, str] = {}
    attributes, in_frame = header, True
    frames: list[tuple[int, int, dict[str, str]]] = []
    for number, line in enumerate(content.splitlines(), start=1):
        key, colon, entry = (piece.strip() for piece in line.partition(":"))
        if key == "Level" and entry.isdecimal() and not in_frame:
            attributes = {}
            frames.append((number, int(entry[:3]), attributes))
        elif key.startswith("***"):
            in_frame = "Start" in key
        elif colon:
            attributes[key] = entry

    rows: dict[int, dict[str, str]] = {}
    enclosing = [(0, header)]
    for at, (number, level, attributes) in reversed(list(enumerate(frames))):
        while len(enclosing) > 1 and enclosing[-1][0] >= level:
            enclosing.pop()
        enclosing.append((level, enclosing[-1][1] | attributes))
        if at == 0 or frames[at - 1][1] <= level:
            rows[number] = enclosing[-1][1]
    cells = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).sort_index()
    return Part(name, tuple(map(text, cells.columns)), cells)
