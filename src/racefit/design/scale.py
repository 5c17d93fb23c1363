"""The scale of evidence, which must be fixed wherever it could be multiplied without changing any prediction."""

from collections.abc import Mapping

import numpy as np

from racefit.design.aliasing import null_space
from racefit.design.description import Description
from racefit.design.parameter import ParameterDesign
from racefit.design.predictors import Columns, distinct
from racefit.errors import InputError, listing
from racefit.models.race import Floats


def _moves(design: ParameterDesign, rows: Columns, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A basis for how the parameter can change over `rows`, and how it changes as its scale does, at some point."""
    matrix, offset = design.matrix(rows)
    matrix = np.broadcast_to(matrix, (count, matrix.shape[-1]))
    directions, strength, _ = np.linalg.svd(matrix, full_matrices=False)
    basis = directions[:, strength > 1e-8] * np.sqrt(count)
    return basis, np.ones(count) if design.link == "log" else matrix @ rng.uniform(1, 2, matrix.shape[1]) + offset


def check_scale_in_cells(description: Description, parameters: Mapping[str, ParameterDesign], columns: Columns) -> None:
    """Refuse formulas under which some cells, though not the fixed ones, could all be multiplied by one number."""
    names = description.race.scale_parameters
    designs = [parameters[name] for name in names if name in parameters]
    if not designs or any(description.constants[name].any() for name in names if name in description.constants):
        return
    rows = distinct(columns, dict.fromkeys(v for design in designs for block in design.own for v in block.term))
    count, rng = max(map(len, rows.values()), default=1), np.random.default_rng(0)
    (first, first_size), *others = (_moves(design, rows, count, rng) for design in designs)
    # A change is a rescaling if, in every row, each parameter changes by the same proportion as the first.
    mismatch = [
        [size[:, None] * first, *(-(i == j) * first_size[:, None] * other for j, (other, _) in enumerate(others))]
        for i, (_, size) in enumerate(others)
    ]
    if not others or null_space(np.block(mismatch)).size:
        raise InputError(
            f"fixed: the scale of evidence is fixed in only some cells. In others, multiplying {listing(names)} by any "
            "number gives the same predictions. Fix more cells, or give one of these a simpler formula."
        )
