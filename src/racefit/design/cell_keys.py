"""Keys such as `v[match=no]`, which name every cell that has those levels."""

from collections.abc import Iterable

from racefit.errors import InputError

Cell = frozenset[str]
"""Its levels, each as `factor=level`."""


def owner(key: str) -> str:
    """The parameter, or threshold, that a coefficient's label starts with."""
    return key.partition("[")[0].partition("|")[0].strip()


def _levels(key: str) -> Cell:
    inside = key.strip().partition("[")[2].removesuffix("]")
    return frozenset("=".join(map(str.strip, part.split("=", 1))) for part in inside.split(","))


def names_cell(key: str, label: str, cell: Cell) -> bool:
    return key == label or (owner(key) == owner(label) and _levels(key) <= cell)


def closest_key(keys: Iterable[str], label: str, cell: Cell) -> str | None:
    """Of the keys that name the cell, the one that gives most of its levels."""
    found = sorted((key for key in keys if names_cell(key, label, cell)), key=lambda key: -len(_levels(key)))
    if label in found:
        return label
    if len(found) > 1 and len(_levels(found[0])) == len(_levels(found[1])):
        raise InputError(f"both '{found[0]}' and '{found[1]}' apply to '{label}'. Name that cell itself as well.")
    return found[0] if found else None
