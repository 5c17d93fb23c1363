"""Formulas, parsed into terms. formulaic only tokenises here: nothing in a formula is ever evaluated."""

import math
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

from racefit.errors import InputError

ACCUMULATOR = "accumulator"
MATCH = "match"
MOST_CHARACTERS = 1000
MOST_TERMS = 128
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_COLUMN = re.compile(r"`([^`]+)`|([^\W\d][\w.]*)")


@dataclass(frozen=True)
class Variable:
    column: str
    """A data column, `previous(column)`, `accumulator` or `match`."""
    function: str = ""
    """`linear`, `matches` or nothing."""

    @property
    def name(self) -> str:
        return f"{self.function}({self.column})" if self.function else self.column

    @property
    def is_covariate(self) -> bool:
        return self.function == "linear"

    @property
    def is_built_in(self) -> bool:
        return not self.function and self.column in (ACCUMULATOR, MATCH)


Term = tuple[Variable, ...]
"""The variables that are crossed; empty for the intercept."""


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term) or "1"


def _column(text: str) -> str:
    text = text.strip()
    if name := _COLUMN.fullmatch(text):
        return name[1] or name[2]
    call = _CALL.fullmatch(text)
    if call and call[1] == "previous" and (name := _COLUMN.fullmatch(call[2].strip())):
        return f"previous({name[1] or name[2]})"
    raise InputError(
        f"'{text}' is not allowed in a formula. Use column names (in `backticks` if they have spaces or signs), "
        "accumulator, match, matches(column), linear(column) and previous(column)."
    )


def _variable(expression: str, is_name: bool) -> Variable:
    if is_name:
        return Variable(expression)
    call = _CALL.fullmatch(expression)
    if call and call[1] in ("linear", "matches"):
        return Variable(_column(call[2]), call[1])
    return Variable(_column(expression))


def _size_of_sum(text: str) -> int:
    """At most how many terms come of a sum with no brackets, in which each operand is its own number of terms."""
    return sum(
        math.prod(1 + math.prod(map(int, re.findall(r"\d+", crossed))) for crossed in re.split(r"[*/]", part)) - 1
        for part in re.split(r"[+-]", text)
        if re.search(r"\d", part)
    )


def _check_before_parsing(text: str) -> None:
    """Each crossing can double the number of terms, so they are counted before any is made."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"a formula may have {MOST_CHARACTERS:,} characters.")
    shape = re.sub(r"`[^`]*`", "x", text)
    if re.fullmatch(r"\s*[-+]?\d*\.?\d+\s*", shape) and shape.strip() != "1":
        raise InputError(f"a number in quotes is read as a formula. To fix the parameter, write {text} without them.")
    if "~" in shape:
        raise InputError(f"'{text}' has a '~'. Give only the terms, such as 'match * difficulty'.")
    if "|" in shape:
        raise InputError(f"'{text}' has a '|'. Leave that part out: people differ in every coefficient already.")
    if re.search(r"\*\s*\*|\^", shape):
        raise InputError(f"'{text}' has a power. Write out the interactions; to square a covariate, add a column.")
    shape = re.sub(r"([*/:%])[-+\s]+", r"\1", shape.replace("[", "(").replace("]", ")"))
    shape = re.sub(r"[^-+*/:()\s%]+", " 1 ", shape)
    while inner := re.search(r"\(([^()]*)\)", shape):
        shape = f"{shape[: inner.start()]} {max(_size_of_sum(inner[1]), 1)} {shape[inner.end() :]}"
    if _size_of_sum(shape) > MOST_TERMS:
        raise InputError(f"a formula may have {MOST_TERMS} terms, once its crossings are multiplied out.")


@lru_cache(maxsize=256)
def parse_formula(text: str) -> tuple[Term, ...]:
    """The terms of a formula in their written order, with the intercept as an empty term."""
    from formulaic import Formula

    _check_before_parsing(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = list(Formula(text, _ordering="none"))
        terms = [[(f.expr, f.eval_method.value == "lookup") for f in term.factors] for term in parsed]
    except Exception as error:  # formulaic passes on whatever Python's own parser raises
        reason = (str(error).splitlines() or [""])[0].rstrip(".")
        raise InputError(
            f"'{text}' cannot be read as a formula ({reason}). Join terms with +, : or *, and put a column's name in "
            "`backticks` if it has spaces or signs."
        ) from None
    if not terms or not text.strip():
        raise InputError(f"'{text}' has no terms. For one value write \"1\"; to fix the parameter give a bare number.")
    return tuple(() if term == [("1", False)] else tuple(_variable(*factor) for factor in term) for term in terms)
