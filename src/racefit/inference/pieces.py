"""Cells cut into stretches of time that are compressed apart, so that a corner in a density gets nodes of its own."""

import numpy as np

from racefit.design.predictors import Indices
from racefit.inference.compression import Nodes, compress, join
from racefit.inference.layout import Layout
from racefit.models.race import Floats


class Pieces:
    def __init__(self, layout: Layout, origin: Floats, cuts: Indices) -> None:
        """A piece starts with each cell, and at each of the layout's nodes in `cuts`. `origin` is by cell."""
        begins = np.diff(layout.nodes.cell, prepend=-1) > 0
        begins[cuts] = True
        self._starts, self._smooth = np.flatnonzero(begins), layout.smooth
        self._cell = layout.nodes.cell[self._starts]
        self._origin = origin[self._cell]
        self.exact = layout.nodes._replace(cell=np.cumsum(begins) - 1)
        """These nodes and the `compressed` ones are numbered by piece."""

    def compressed(self, count: int) -> Nodes:
        return join(self.exact.take(~self._smooth), compress(self.exact.take(self._smooth), self._origin, count))

    def by_cell(self, nodes: Nodes) -> Nodes:
        return nodes._replace(cell=self._cell[nodes.cell])

    def sizes(self) -> Indices:
        """How many nodes of each piece can be compressed."""
        return np.add.reduceat(self._smooth.astype(int), self._starts)

    def middles(self, chosen: Indices) -> Indices:
        """The cuts that halve the `chosen` pieces in log time."""
        rt = np.where(self._smooth, self.exact.rt, np.nan)
        first, last = (end.reduceat(rt, self._starts) for end in (np.fmin, np.fmax))
        middle = self._origin + np.sqrt((first - self._origin) * (last - self._origin))
        # Rounding must not leave a half empty.
        earlier = self.exact.rt < np.clip(middle, np.nextafter(first, np.inf), last)[self.exact.cell]
        return (self._starts + np.add.reduceat(earlier.astype(int), self._starts))[chosen]
