"""Sorting trials into cells, and packing cells into the rectangular arrays of a `Likelihood`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from racefit.data.trials import DONT_KNOW, MISSED, Trials
from racefit.design.design import Design
from racefit.design.predictors import Conditions, Indices, group_rows
from racefit.errors import InputError
from racefit.inference.compression import Nodes
from racefit.inference.likelihood import Intervals, Likelihood, Responses, Rows, Slot
from racefit.models.process import leading_axes
from racefit.models.race import EXACT_ORDER, Floats

# With guessing, t0 may pass the fastest trials. It stays below the first quantile; compression starts at the second.
GUESS_T0_QUANTILE = 0.03
GUESS_EXACT_QUANTILE = 0.04
ROW_COST = 1.0
"""What a row's parameters cost to compute, in nodes."""


class Shape(NamedTuple):
    width: int
    rows: int


@dataclass(frozen=True, eq=False)
class Cells:
    """Groups of trials, sorted by subject: a condition with its accumulators in a given order."""

    condition: Indices
    order: Indices
    subject: Indices


class Placement(NamedTuple):
    """Where each item goes, and which cell fills each row x subject."""

    node: Indices
    row: Indices
    subject: Indices
    cell: Indices


def round_up(count: int, least_step: int) -> int:
    """By at most an eighth, or `least_step`, so that data of about the same size share a compiled program."""
    step = max(1 << max(count.bit_length() - 4, 0), least_step)
    return -(-count // step) * step


def _ranks(group: Indices) -> Indices:
    """Each item's position in its run of a sorted array."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def _place(cells: Cells, cell: Indices, subjects: int, width: int, page_rows: int = 1) -> Placement:
    """Items sorted by cell take `width` to a row. Spare rows repeat a real cell, so that they stay finite."""
    counts = -(-np.bincount(cell, minlength=len(cells.subject)) // width)
    row_cell = np.arange(len(counts)).repeat(counts)
    row_subject = cells.subject[row_cell]
    row_number = _ranks(row_subject)
    rows = -(-(int(row_number.max(initial=0)) + 1) // page_rows) * page_rows
    filler = np.minimum(np.searchsorted(cells.subject, np.arange(subjects)), len(counts) - 1)
    table = np.tile(filler, (rows, 1))
    table[row_number, row_subject] = row_cell
    rank = _ranks(cell)
    row = row_number[(np.cumsum(counts) - counts)[cell] + rank // width]
    return Placement(rank % width, row, cells.subject[cell], table)


class Layout:
    """The trials of a design, ready to be packed exactly or compressed."""

    def __init__(self, design: Design, trials: Trials, seats: int | None = None) -> None:
        """Seats beyond the number of subjects stand for people with no trials."""
        self.design, self.trials, self.seats = design, trials, seats or len(design.subjects)
        self.conditions: Conditions = design.conditions(trials)
        self.answered = np.flatnonzero(trials.response != MISSED)
        if not self.answered.size:
            raise InputError("No trial has a response, so there is nothing to fit.")
        answered = self.answered
        unsure = trials.response[answered] == DONT_KNOW
        outcome = [trials.confidence[answered], unsure]
        winner = np.maximum(trials.response[answered], 0)
        self.cells, cell, first = self._sort(self.conditions.of_trial[answered], winner, outcome)
        self.confidence, self.unsure = (column[first] for column in outcome)
        self.node_of_trial, first = group_rows([cell, trials.rt[answered]], len(answered))
        self.nodes = Nodes(cell[first], trials.rt[answered][first], np.bincount(self.node_of_trial).astype(float))
        self._limit_t0()

    @cached_property
    def _kind(self) -> Indices:
        """Condition x accumulator: equal where two accumulators have the same parameters."""
        racing = self.conditions.racing
        columns = [np.broadcast_to(column, racing.shape).ravel() for column in self.conditions.columns.values()]
        return group_rows([~racing.ravel(), *columns], racing.size)[0].reshape(racing.shape)

    def _sort(self, condition: Indices, winner: Indices | None, keys: list[Any]) -> tuple[Cells, Indices, Indices]:
        """Merge items whose accumulators, winner first, are alike: a correct 'left' with a correct 'right', say."""
        pair, first = group_rows([condition] if winner is None else [condition, winner], len(condition))
        kind = self._kind[condition[first]]
        leads = False if winner is None else np.arange(kind.shape[1]) == winner[first, None]
        order = np.argsort(np.where(leads, -1, kind), axis=1, kind="stable")
        deadline = [self.conditions.deadline[condition[first]]] if self.design.is_on("guess") else []
        subject = self.conditions.subject[condition[first]]
        alike, _ = group_rows([subject, *np.take_along_axis(kind, order, axis=1).T, *deadline], len(first))
        cell, first = group_rows([alike[pair], *keys], len(condition))
        return Cells(condition[first], order[pair[first]], subject[pair[first]]), cell, first

    def _limit_t0(self) -> None:
        nodes = self.nodes
        self.t0_limit = nodes.rt[np.searchsorted(nodes.cell, np.arange(len(self.cells.subject)))]
        self.smooth = np.ones(len(nodes.rt), bool)
        """The nodes over which the log density is a smooth function of time."""
        if self.design.is_on("guess"):
            lowest, cut = self.subject_quantiles([GUESS_T0_QUANTILE, GUESS_EXACT_QUANTILE])[self.cells.subject].T
            _, latest = self.design.window(self.conditions.deadline[self.cells.condition])
            self.t0_limit = lowest
            self.smooth = (nodes.rt > cut[nodes.cell]) & (nodes.rt <= latest[nodes.cell])

    def subject_quantiles(self, probabilities: list[float]) -> Floats:
        """Subject x probability, of the response times. Someone with none gets everyone's."""
        subject, rt = self.trials.subject[self.answered], self.trials.rt[self.answered]
        ends = np.cumsum(np.bincount(subject, minlength=self.seats))
        each = np.split(rt[np.argsort(subject, kind="stable")], ends[:-1])
        return np.array([np.quantile(own if own.size else rt, probabilities) for own in each])

    def t0_of_cells(self, individual: Floats) -> Floats:
        """Non-decision time, as ... x cell, from coefficients (..., subject, coefficient)."""
        t0 = self.design.value("t0", individual, self.conditions)
        return np.broadcast_to(t0, (*individual.shape[:-2], len(self.conditions)))[..., self.cells.condition]

    def cheapest_shape(self, nodes: Nodes) -> Shape:
        """The least costly shape that holds all of `nodes`."""
        sizes = np.bincount(nodes.cell)
        widths = {min(width, int(sizes.max())) for width in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64)}
        shapes = [Shape(w, int(np.bincount(self.cells.subject, -(-sizes // w)).max())) for w in sorted(widths)]
        width, rows = min(shapes, key=lambda shape: (shape.width + ROW_COST) * shape.rows)
        return Shape(width, round_up(rows, 2) if rows > 1 else 1)

    def _rows(self, cells: Cells, table: Indices) -> Rows:
        condition, order = cells.condition[table.T], cells.order[table.T]

        def pick(column: NDArray[Any]) -> NDArray[Any]:
            return column[condition[..., None], order if column.shape[1] > 1 else 0]  # type: ignore[no-any-return]

        columns = {variable: pick(column) for variable, column in self.conditions.columns.items()}
        matrices, offsets = {}, {}
        for name, parameter in self.design.parameters.items():
            matrix, offset = parameter.matrix(columns)
            if matrix.ndim > 1:
                matrices[name] = np.ascontiguousarray(matrix.T)
            if not parameter.free.all():
                offsets[name] = np.ascontiguousarray(offset.T)
        racing = None if self.conditions.racing.all() else pick(self.conditions.racing).T[:, None]
        window = self.design.window(self.conditions.deadline[condition].T[None]) if self.design.is_on("guess") else None
        return Rows(matrices, offsets, racing, window, np.ones(table.shape))

    @cached_property
    def interval_terms(self) -> tuple[Indices, Floats, Floats, Floats]:
        """Trial, lower end, upper end and sign of every interval probability in the likelihood."""
        trials, settings = self.trials, self.design.description.spec.data
        missed = np.flatnonzero(trials.response == MISSED)
        terms = [(missed, trials.deadline[missed], np.full(len(missed), np.inf), np.ones(len(missed)))]
        if trials.rt_range and settings.correct_truncation:
            lower, upper = trials.rt_range
            # Where the deadline is inside the range, every slow trial is kept, as a miss.
            uppers = np.where(trials.deadline <= upper, np.inf, upper)
            cut = np.flatnonzero(np.isfinite(uppers) | (lower > 0))
            terms.append((cut, np.full(len(cut), float(lower)), uppers[cut], -np.ones(len(cut))))
        trial, lowers, uppers, sign = map(np.concatenate, zip(*terms, strict=True))
        return trial, lowers, uppers, sign

    @cached_property
    def intervals(self) -> tuple[Intervals, tuple[Indices, Indices]] | None:
        """The intervals, and the row and subject of each of `interval_terms`."""
        trial, lower, upper, sign = self.interval_terms
        if not trial.size:
            return None
        cells, cell, first = self._sort(self.conditions.of_trial[trial], None, [lower, upper])
        placed = _place(cells, np.arange(len(first)), self.seats, 1)
        weight = np.zeros((1, *placed.cell.shape))
        weight[0, placed.row, placed.subject] = np.bincount(cell, sign)
        ends = upper[first][placed.cell][None] if np.isfinite(upper).any() else None
        intervals = Intervals(self._rows(cells, placed.cell), lower[first][placed.cell][None], ends, weight)
        return intervals, (placed.row[cell], placed.subject[cell])

    def place(self, nodes: Nodes, shape: Shape) -> Placement:
        return _place(self.cells, nodes.cell, self.seats, *shape)

    def pages(self, nodes: Nodes, shape: Shape, order: int = EXACT_ORDER) -> list[Likelihood]:
        """Likelihoods of one `shape` that add up to that of `nodes`, so that one compiled program serves any number."""
        design, placed = self.design, self.place(nodes, shape)
        slowest = self.nodes.rt[np.searchsorted(self.nodes.cell, placed.cell, side="right") - 1]
        rt, weight = np.tile(slowest, (shape.width, 1, 1)), np.zeros((shape.width, *slowest.shape))
        rt[placed[:3]], weight[placed[:3]] = nodes.rt, nodes.weight
        slots = tuple(
            Slot(name, p.link, leading_axes(p.parameter), design.span(name).start, design.span(name).stop, len(p.names))
            for name, p in design.parameters.items()
        )
        intervals = self.intervals[0] if self.intervals else None
        pages = []
        for start in range(0, len(placed.cell), shape.rows):
            rows = slice(start, start + shape.rows)
            table = placed.cell[rows]
            responses = Responses(
                rows=self._rows(self.cells, table),
                rt=rt[:, rows],
                weight=weight[:, rows],
                confidence=self.confidence[table][None] if design.process.levels > 1 else None,
                unsure=self.unsure[table][None] if design.process.dont_know else None,
                t0_limit=self.t0_limit[table][None],
            )
            pages.append(
                Likelihood(responses, intervals, design.constants, replace(design.process, order=order), slots)
            )
            intervals = intervals and intervals._replace(weight=np.zeros_like(intervals.weight))
        return pages

    def likelihood(self, nodes: Nodes, order: int = EXACT_ORDER) -> Likelihood:
        (whole,) = self.pages(nodes, self.cheapest_shape(nodes), order)
        return whole

    @property
    def uses_quadrature(self) -> bool:
        names = [*self.design.parameters, *self.design.constants]
        return self.design.process.uses_quadrature(names, self.intervals is not None)
