"""Formulas, parsed into terms. formulaic only tokenises here: nothing in a formula is ever evaluated."""

import re
from dataclasses import dataclass
from functools import lru_cache

from racefit.errors import InputError

ACCUMULATOR = "accumulator"
MATCH = "match"
MOST_CHARACTERS = 1000
MOST_CROSSINGS = 7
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


@lru_cache(maxsize=256)
def parse_formula(text: str) -> tuple[Term, ...]:
    """The terms of a formula, with the intercept as an empty term."""
    from formulaic import Formula, SimpleFormula

    operators = re.sub(r"`[^`]*`", "", text)
    # Each crossing can double the number of terms.
    if len(text) > MOST_CHARACTERS or operators.count("*") > MOST_CROSSINGS or re.search(r"\*\*|\^", operators):
        raise InputError(
            f"A formula may have {MOST_CHARACTERS} characters and {MOST_CROSSINGS} crossings with '*', and no powers."
        )
    try:
        parsed = Formula(text)
    except Exception as error:  # formulaic passes on whatever Python's own parser raises
        reason = (str(error).splitlines() or [""])[0]
        raise InputError(f"'{text}' cannot be read as a formula. {reason}") from None
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"'{text}' has a '~' or '|'. Give only the terms, such as 'match * difficulty'.")
    terms = [
        () if str(term) == "1" else tuple(_variable(f.expr, f.eval_method.value == "lookup") for f in term.factors)
        for term in parsed
    ]
    if not terms or not text.strip():
        raise InputError(f"'{text}' has no terms. For one value write \"1\"; to fix the parameter give a bare number.")
    return tuple(terms)
