"""Results as text for a terminal and as HTML for a notebook."""

import math
from abc import ABC, abstractmethod
from decimal import Context, Decimal
from html import escape

import numpy as np
import pandas as pd

Block = str | pd.DataFrame
"""A paragraph, or a table of text."""

GRADES = ((100, "extreme"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "anecdotal"))


def exp_text(log_value: float, digits: int = 4) -> str:
    """exp(log_value) as a number that is valid in JSON, however far beyond the range of a float."""
    return format(Context(prec=digits, Emax=10**15, Emin=-(10**15)).exp(Decimal(log_value)), "g")


def with_factors(table: pd.DataFrame) -> pd.DataFrame:
    """Put a `bf…` column before each `log_bf…`. It is infinite where only the log fits in a float."""
    for name in table.columns[table.columns.str.startswith("log_bf")]:
        with np.errstate(over="ignore"):
            table.insert(list(table.columns).index(name), name.removeprefix("log_"), np.exp(table[name]))
    return table


def grade(log_bf: float) -> str:
    """The customary word for the strength of evidence, in either direction."""
    return next(word for least, word in GRADES if abs(log_bf) >= math.log(least))


def percent(error: float) -> str:
    return "<0.001%" if error < 1e-5 else f"{100 * error:.3f}%"


class Shown(ABC):
    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return "\n\n".join(block if isinstance(block, str) else _aligned(block) for block in self.blocks())

    def _repr_html_(self) -> str:
        with pd.option_context("display.html.use_mathjax", False):
            return "\n".join(
                f'<p class="tex2jax_ignore mathjax_ignore">{escape(block)}</p>'.replace("\n", "<br>")
                if isinstance(block, str)
                else block.to_html(index=False, border=0)
                for block in self.blocks()
            )


def _aligned(table: pd.DataFrame) -> str:
    """The first column to the left, and the others to the right."""
    rows = [list(table.columns), *table.astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
