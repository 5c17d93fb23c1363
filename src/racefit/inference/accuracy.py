"""Choosing how finely to compress trials and integrate, by comparing with the exact likelihood on posterior draws."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from racefit.design.predictors import Indices
from racefit.inference.compiler import compiled
from racefit.inference.compression import Nodes
from racefit.inference.layout import Layout
from racefit.inference.likelihood import Likelihood
from racefit.inference.pieces import Pieces
from racefit.inference.sampler import State
from racefit.inference.target import evaluate_likelihood
from racefit.models.race import EXACT_ORDER, Floats

TOLERANCE = 0.05
"""For the SD, over posterior draws, of the error in the total log likelihood. A constant error does no harm."""
EXACT = 0
NODE_COUNTS = (4, 5, 6, 8, 10, 12)
FIRST_COUNTS = (12, 8)
"""For small data, enough that it seldom changes, so that other data reuse the program; and for large."""
COUNT_WHEN_CUT = 6
FIRST_GAP = 0.02
SMALLEST_GAP = 0.001
WORTH_TRIMMING = 2000
"""With fewer nodes than this, reusing a compiled program gains more than trimming them would."""
SHARE_TO_MEND = 0.7
"""Each round halves the worst pieces, as many as hold this share of the error's variance."""

_without_gradient = compiled(lambda likelihood, at: (likelihood(at), likelihood.log_densities(at)))


class Resolution(NamedTuple):
    count: int  # type: ignore[assignment]
    """The most nodes that a piece of a cell gets, or EXACT."""
    order: int
    origin: Floats
    """For each cell, the time from which log time is measured."""
    cuts: Indices

    @classmethod
    def of(cls, state: State) -> "Resolution":
        return cls(int(state["count"]), int(state["order"]), state["origin"], state["cuts"])


def _spread(errors: Floats) -> Floats:
    """The SD over draws, which is infinite if any error is."""
    return np.nan_to_num(np.std(errors, axis=0, ddof=1), nan=np.inf, posinf=np.inf)  # type: ignore[no-any-return]


class Accuracy:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        is_small = len(layout.t0_limit) * FIRST_COUNTS[0] <= WORTH_TRIMMING
        count, order = (COUNT_WHEN_CUT, 0) if layout.uses_quadrature else (FIRST_COUNTS[not is_small], EXACT_ORDER)
        self.first = Resolution(count, order, layout.t0_limit - FIRST_GAP, np.zeros(0, int))
        self._shape = layout.cheapest_shape(self._nodes(self.first))
        self._exact_pages: list[Likelihood] = []

    def _pieces(self, resolution: Resolution) -> Pieces:
        return Pieces(self.layout, resolution.origin, resolution.cuts)

    def _nodes(self, resolution: Resolution) -> Nodes:
        if resolution.count == EXACT:
            return self.layout.nodes
        pieces = self._pieces(resolution)
        return pieces.by_cell(pieces.compressed(resolution.count))

    def likelihood(self, resolution: Resolution) -> Likelihood:
        return jax.device_put(self.layout.likelihood(self._nodes(resolution), resolution.order))  # type: ignore[no-any-return]

    def _pages(self, nodes: Nodes, order: int) -> list[Likelihood]:
        """All have the shape of the start's likelihood, so its compiled program serves them."""
        if nodes is not self.layout.nodes:
            return jax.device_put(self.layout.pages(nodes, self._shape, order))  # type: ignore[no-any-return]
        self._exact_pages = self._exact_pages or jax.device_put(self.layout.pages(nodes, self._shape))
        return [replace(page, process=replace(page.process, order=order)) for page in self._exact_pages]

    def by_subject(self, resolution: Resolution, draws: Floats) -> tuple[Floats, Floats]:
        """The log likelihood and its gradient at each of `draws`."""
        values, gradients = np.zeros(draws.shape[:2]), np.zeros(draws.shape)
        for page in self._pages(self._nodes(resolution), resolution.order):
            for number, draw in enumerate(draws):
                value, gradient = evaluate_likelihood(page, draw)
                values[number] += np.asarray(value)
                gradients[number] += np.asarray(gradient)
        return values, gradients

    def _total(self, resolution: Resolution, draws: Floats) -> Floats:
        program = evaluate_likelihood if resolution.order == self.first.order else _without_gradient
        pages = self._pages(self._nodes(resolution), resolution.order)
        return np.sum([[np.asarray(program(page, draw)[0]).sum() for draw in draws] for page in pages], axis=0)  # type: ignore[no-any-return]

    def _terms(self, nodes: Nodes, order: int, draws: Floats) -> Floats:
        """Draw x node: what each adds to the log likelihood."""
        pages, where = self._pages(nodes, order), self.layout.place(nodes, self._shape)[:3]
        terms = np.empty((len(draws), len(nodes.rt)))
        for number, draw in enumerate(draws):
            densities = np.concatenate([_without_gradient(page, draw)[1] for page in pages], axis=1)
            terms[number] = densities[where] * nodes.weight
        return terms

    def _is_exact(self, resolution: Resolution) -> bool:
        whole = resolution.count == EXACT or self._pieces(resolution).sizes().max() <= resolution.count
        return bool(whole and resolution.order == EXACT_ORDER)

    def centred(self, resolution: Resolution, draws: Floats) -> Resolution:
        """Densities are smoothest in log decision time, so measure from near the top of t0's posterior."""
        t0 = self.layout.t0_of_cells(draws)
        origin = np.minimum(t0.mean(axis=0) + 2 * t0.std(axis=0), self.layout.t0_limit - SMALLEST_GAP)
        return resolution._replace(origin=origin)

    def _exact_total(self, draws: Floats) -> Floats:
        return self._total(self.first._replace(count=EXACT, order=EXACT_ORDER), draws)

    def error(self, resolution: Resolution, draws: Floats) -> float:
        if self._is_exact(resolution):
            return 0.0
        return float(_spread(self._total(resolution, draws) - self._exact_total(draws)))

    def refine(self, resolution: Resolution, draws: Floats, aim: float, trim: bool = False) -> tuple[Resolution, float]:
        """A resolution from this one up whose error is under `aim`, and that error. `trim` also tries below."""
        if self._is_exact(resolution):
            return resolution, 0.0
        exact = self._exact_total(draws)

        def error_of(tried: Resolution) -> float:
            return float(_spread(self._total(tried, draws) - exact))

        if (error := error_of(resolution)) <= aim:
            return self._trimmed(resolution, error, error_of, aim) if trim else (resolution, error)
        while resolution.order < EXACT_ORDER and error_of(resolution._replace(count=EXACT)) > aim / 1.5:
            resolution = resolution._replace(order=resolution.order + 1)
        # Cuts need fewer nodes, but finding them takes another program, which a cheap density does not repay.
        if not (resolution.cuts.size or self.layout.uses_quadrature):
            for count in NODE_COUNTS[NODE_COUNTS.index(resolution.count) + 1 :]:
                if (error := error_of(resolution._replace(count=count))) <= aim:
                    return resolution._replace(count=count), error
        return self._cut(resolution._replace(count=min(resolution.count, COUNT_WHEN_CUT)), draws, exact, aim)

    def _trimmed(
        self, resolution: Resolution, error: float, error_of: Callable[[Resolution], float], aim: float
    ) -> tuple[Resolution, float]:
        if len(self.layout.t0_limit) * resolution.count > WORTH_TRIMMING:
            for count in reversed(NODE_COUNTS[: NODE_COUNTS.index(resolution.count)]):
                if (coarser := error_of(resolution._replace(count=count))) > aim:
                    break
                resolution, error = resolution._replace(count=count), coarser
        return resolution, error

    def _cut(self, resolution: Resolution, draws: Floats, exact: Floats, aim: float) -> tuple[Resolution, float]:
        """Most of the error lies in a few places, so halve the worst pieces until it is under `aim`."""
        count, order, *_ = resolution
        every = self._terms(self.layout.nodes, order, draws)
        of_quadrature = self._total(resolution._replace(count=EXACT), draws) - exact

        def by_piece(nodes: Nodes, terms: Floats) -> Floats:
            return np.add.reduceat(terms, np.flatnonzero(np.diff(nodes.cell, prepend=-1)), axis=1)

        while True:
            pieces = self._pieces(resolution)
            few, inexact = pieces.compressed(count), np.flatnonzero(pieces.sizes() > count)
            errors = by_piece(few, self._terms(pieces.by_cell(few), order, draws)) - by_piece(pieces.exact, every)
            error = float(_spread(errors[:, inexact].sum(axis=1) + of_quadrature))
            if error <= aim or not inexact.size:
                return resolution, error
            variances = _spread(errors[:, inexact]) ** 2
            worst = np.argsort(-variances)
            held = np.cumsum(variances[worst])
            chosen = inexact[worst[: np.searchsorted(held, SHARE_TO_MEND * held[-1]) + 1]]
            resolution = resolution._replace(cuts=np.union1d(resolution.cuts, pieces.middles(chosen)))
