"""Terms that the data cannot tell apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from racefit.design.coding import Block, matrix_of
from racefit.design.formula import Term, term_name
from racefit.design.predictors import Columns, distinct
from racefit.errors import listing
from racefit.models.race import Floats

SMALLEST_EIGENVALUE = 1e-10


def null_space(matrix: Floats) -> Floats:
    """Column x direction: the combinations of columns that are zero in every row."""
    strength, directions = np.linalg.eigh(matrix.T @ matrix / len(matrix))
    return directions[:, strength < SMALLEST_EIGENVALUE]


def _entangled(blocks: Sequence[Block], columns: Columns) -> list[Term]:
    """The terms that have a part in some linear dependence on these rows. Columns for absent cells have none."""
    rows = distinct(columns, dict.fromkeys(variable for block in blocks for variable in block.term))
    matrix = np.atleast_2d(matrix_of(blocks, rows))
    used = np.atleast_2d(matrix_of([replace(block, standards={}) for block in blocks], rows)).any(axis=0)
    block_of = np.arange(len(blocks)).repeat([block.coding.shape[1] for block in blocks])[used]
    dependent = (np.abs(null_space(matrix[:, used])) > 1e-6).any(axis=1)
    return [blocks[position].term for position in np.unique(block_of[dependent])]


def _in_cells(block: Block) -> Block:
    return replace(block, coding=np.eye(len(block.cells)))


def is_emptied(block: Block, blocks: Sequence[Block], columns: Columns) -> bool:
    """Whether `block` is an interaction that empty cells or nesting leave with nothing to add to its own margins."""
    margins = [other for other in blocks if set(other.term) < set(block.term)]
    if block.coding.size or {variable for other in margins for variable in other.term} != set(block.term):
        return False
    rows = distinct(columns, block.term)
    own, theirs = _in_cells(block).matrix(rows), matrix_of([_in_cells(other) for other in margins], rows)
    return bool(np.linalg.matrix_rank(np.hstack([theirs, own])) == np.linalg.matrix_rank(theirs))


def aliasing(blocks: Sequence[Block], columns: Columns) -> str | None:
    """A sentence on the first term that, on these rows, could be made from others."""
    coded = [block for block in blocks if block.coding.size]
    trials = [[*coded, _in_cells(block)] for block in blocks if not block.coding.size]
    if not trials and _entangled(coded, columns):
        trials = [coded[: count + 1] for count in range(len(coded))]
    for trial in trials:
        if entangled := _entangled(trial, columns):
            term = trial[-1].term
            others = [other for other in entangled if other != term]
            named = [other for other in others if not set(other) < set(term)] or [other for other in others if other]
            rest = listing(map(term_name, named)) or "a constant"
            return f"the term '{term_name(term)}' is aliased: in these data it cannot be told apart from {rest}."
    return None
