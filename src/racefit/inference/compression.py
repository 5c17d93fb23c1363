"""Replacing a cell's response times by a few weighted nodes: the Gauss rule of their empirical distribution."""

from typing import NamedTuple

import numpy as np

from racefit.design.predictors import Indices
from racefit.models.race import Floats


class Nodes(NamedTuple):
    """Weighted response times, sorted by cell."""

    cell: Indices
    rt: Floats
    weight: Floats

    def take(self, chosen: Indices | np.typing.NDArray[np.bool_]) -> "Nodes":
        return Nodes(self.cell[chosen], self.rt[chosen], self.weight[chosen])


def join(*parts: Nodes) -> Nodes:
    nodes = Nodes(*map(np.concatenate, zip(*parts, strict=True)))
    return nodes.take(np.argsort(nodes.cell, kind="stable"))


def _gauss_rules(group: Indices, points: Floats, weight: Floats, count: int) -> tuple[Floats, Floats]:
    """Nodes and weights (group x count) for sorted groups of more than `count` points each, by Lanczos's method."""
    sizes = np.bincount(group)
    starts = np.cumsum(sizes) - sizes

    def dot(a: Floats, b: Floats) -> Floats:
        return np.add.reduceat(a * b, starts)

    total = np.add.reduceat(weight, starts)
    basis = [np.sqrt(weight / total.repeat(sizes))]
    jacobi = np.zeros((len(sizes), count, count))
    for j in range(count):
        rest = points * basis[j]
        jacobi[:, j, j] = dot(rest, basis[j])
        if j + 1 < count:
            # All earlier vectors are taken out, as rounding spoils the three-term recurrence when nodes near points.
            for earlier in reversed(basis):
                rest -= dot(rest, earlier).repeat(sizes) * earlier
            jacobi[:, j + 1, j] = norm = np.sqrt(dot(rest, rest))
            basis.append(rest / np.maximum(norm, 1e-300).repeat(sizes))
    nodes, vectors = np.linalg.eigh(jacobi)
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    return np.clip(nodes, low[:, None], high[:, None]), total[:, None] * vectors[:, 0] ** 2


def compress(nodes: Nodes, origin: Floats, count: int) -> Nodes:
    """At most `count` nodes a cell, exact for polynomials in log(rt - origin[cell]) up to degree 2 count - 1."""
    large = (np.bincount(nodes.cell) > count)[nodes.cell]
    if not large.any():
        return nodes
    many = nodes.take(large)
    cells, group = np.unique(many.cell, return_inverse=True)
    points, weights = _gauss_rules(group, np.log(many.rt - origin[many.cell]), many.weight, count)
    rt = np.exp(points) + origin[cells, None]
    return join(nodes.take(~large), Nodes(cells.repeat(count), rt.ravel(), weights.ravel()))
