"""Choosing how finely to compress trials and integrate, by comparing with the exact likelihood on posterior draws."""

from typing import NamedTuple

import jax
import numpy as np

from racefit.inference.compression import Nodes
from racefit.inference.layout import Layout
from racefit.inference.likelihood import Likelihood
from racefit.inference.target import evaluate_likelihood
from racefit.models.race import EXACT_ORDER, Floats

TOLERANCE = 0.05
"""For the SD, over posterior draws, of the error in the total log likelihood. A constant error does no harm."""
EXACT = 0
NODE_COUNTS = (4, 5, 6, 8, 10, 12, 16, 24, 32, EXACT)
FIRST_COUNTS = (12, 8)
"""For small data, enough that it seldom changes, so that other data reuse the program; and for large."""
FIRST_GAP = 0.02
SMALLEST_GAP = 0.001
WORTH_TRIMMING = 2000
"""With fewer nodes than this, reusing a compiled program gains more than trimming them would."""


class Resolution(NamedTuple):
    count: int  # type: ignore[assignment]
    """The most nodes that a cell gets, or EXACT."""
    order: int
    origin: Floats
    """For each cell, the time from which log time is measured."""


class Accuracy:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        is_small = len(layout.t0_limit) * FIRST_COUNTS[0] <= WORTH_TRIMMING
        count, order = FIRST_COUNTS[not is_small], 0 if layout.uses_quadrature else EXACT_ORDER
        self.first = Resolution(count, order, layout.t0_limit - FIRST_GAP)
        self._shape = layout.cheapest_shape(self._nodes(self.first))
        self._exact_pages: dict[int, list[Likelihood]] = {}

    def _nodes(self, resolution: Resolution) -> Nodes:
        count, _, origin = resolution
        return self.layout.nodes if count == EXACT else self.layout.compressed(count, origin)

    def likelihood(self, resolution: Resolution) -> Likelihood:
        return jax.device_put(self.layout.likelihood(self._nodes(resolution), resolution.order))  # type: ignore[no-any-return]

    def by_subject(self, resolution: Resolution, draws: Floats) -> tuple[Floats, Floats]:
        """The log likelihood and its gradient at each of `draws`, all with the program compiled for the start."""
        count, order, _ = resolution
        pages = self._exact_pages.get(order) if count == EXACT else None
        pages = pages or jax.device_put(self.layout.pages(self._nodes(resolution), self._shape, order))
        if count == EXACT:
            self._exact_pages[order] = pages
        values, gradients = np.zeros(draws.shape[:2]), np.zeros(draws.shape)
        for page in pages:
            for number, draw in enumerate(draws):
                value, gradient = evaluate_likelihood(page, draw)
                values[number] += np.asarray(value)
                gradients[number] += np.asarray(gradient)
        return values, gradients

    def _total(self, resolution: Resolution, draws: Floats) -> Floats:
        return self.by_subject(resolution, draws)[0].sum(axis=1)  # type: ignore[no-any-return]

    def is_exact(self, resolution: Resolution) -> bool:
        whole = resolution.count == EXACT or np.bincount(self.layout.nodes.cell).max() <= resolution.count
        return bool(whole and resolution.order == EXACT_ORDER)

    def centred(self, resolution: Resolution, draws: Floats) -> Resolution:
        """Densities are smoothest in log decision time, so measure from near the top of t0's posterior."""
        t0 = self.layout.t0_of_cells(draws)
        origin = np.minimum(t0.mean(axis=0) + 2 * t0.std(axis=0), self.layout.t0_limit - SMALLEST_GAP)
        return resolution._replace(origin=origin)

    def refine(self, resolution: Resolution, draws: Floats, aim: float, trim: bool = False) -> tuple[Resolution, float]:
        """The first resolution from this one up whose error is under `aim`, and that error. `trim` also tries below."""
        if self.is_exact(resolution):
            return resolution, 0.0
        exact = self._total(resolution._replace(count=EXACT, order=EXACT_ORDER), draws)

        def error_of(tried: Resolution) -> float:
            with np.errstate(invalid="ignore"):
                return float(np.nan_to_num(np.std(self._total(tried, draws) - exact, ddof=1), nan=np.inf))

        while (error := error_of(resolution)) > aim and not self.is_exact(resolution):
            trim = False
            if resolution.order < EXACT_ORDER and error_of(resolution._replace(count=EXACT)) > min(aim, error) / 1.5:
                resolution = resolution._replace(order=resolution.order + 1)
            else:
                resolution = resolution._replace(count=NODE_COUNTS[NODE_COUNTS.index(resolution.count) + 1])
        if trim and len(self.layout.t0_limit) * resolution.count > WORTH_TRIMMING:
            for count in reversed(NODE_COUNTS[: NODE_COUNTS.index(resolution.count)]):
                if (coarser := error_of(resolution._replace(count=count))) > aim:
                    break
                resolution, error = resolution._replace(count=count), coarser
        return resolution, error
