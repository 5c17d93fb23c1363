"""The value of a parsed contrast, for any draws of the population or of one subject."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from racefit.design.coding import Cells
from racefit.design.design import Design
from racefit.design.formula import Variable
from racefit.design.predictors import Columns, group_rows
from racefit.errors import InputError, suggest
from racefit.inference.prior_draws import people_at
from racefit.models.links import to_link
from racefit.models.race import Floats
from racefit.results.cells import cell_values
from racefit.results.contrast_syntax import Call, Name, Node, Select, Slope, parse, quoted
from racefit.results.result import Result

PEOPLE = 512
"""How many evenly spread people stand for the population when its mean is wanted."""
PEOPLE_AT_ONCE = 4096
SLOPE_STEP = 1e-3
"""In SDs of the covariate."""
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "logit": lambda p: to_link("logit", p),
    "atanh": np.arctanh,
}

Choice = Mapping[Variable, Any]
"""Level numbers for factors, and a value for covariates."""
Value = Callable[[Floats], Any]
"""From draw x quantity to draw x person x cell, or to what broadcasts to that."""


class NoCellError(InputError):
    """A selection names a combination of levels that does not occur."""


def derived_quantities(design: Design, responses: tuple[str, ...]) -> dict[str, str]:
    """Definitions, in the language of contrasts, of the named quantities that this race has."""
    derived = {}
    if design.is_on("B") and design.is_on("A"):
        derived["caution"] = "B + A/2"
    if design.is_on("v"):
        derived["rate_difference"] = "v[match=yes] - v[match=no]"
    elif design.is_on("mu"):
        derived["rate_difference"] = "mu[match=no] - mu[match=yes]"
    if len(responses) == 2 and ("caution" in derived or design.is_on("mu")):
        slowing = "caution" if "caution" in derived else "mu"
        derived["bias"] = " - ".join(f"{slowing}[accumulator={quoted(response)}]" for response in responses)
    return derived


def _even_scores(size: int) -> Floats:
    """Person x 1 x coefficient: a Sobol set in which each coefficient has a mean of exactly 0 and an SD of 1."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    ranks = qmc.Sobol(size, rng=1).random(PEOPLE).argsort(axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / PEOPLE)
    return (scores / scores.std(axis=0))[:, None]  # type: ignore[no-any-return]


class Evaluator:
    """Turns expressions into functions of `Result.population`, or of one subject's coefficients if there is none."""

    def __init__(self, result: Result, mean: bool) -> None:
        self.result, self.design = result, result.design
        self.pooled = self.design.population.pooled
        self.scores = _even_scores(len(self.design.coefficients)) if mean and self.pooled else np.zeros((1, 1, 1))
        self.derived = derived_quantities(self.design, result.trials.responses)
        self.used: dict[str, str] = {}
        """The definitions that have been called on."""
        self.names: dict[str, tuple[str, int]] = {}
        for parameter in self.design.description.parameters:
            name, thresholds = parameter.name, range(self.design.process.levels - 1)
            self.names |= {f"{name}{k + 1}": (name, k) for k in thresholds} if name == "d" else {name: (name, 0)}

    @cached_property
    def _columns(self) -> Columns:
        return self.design.conditions(self.result.trials).flat()

    def cells(self, factors: list[Variable]) -> Cells:
        return Cells.of(list(dict.fromkeys(factors)), self._columns, self.design.levels)

    def variable(self, name: str, factors: bool = True, covariates: bool = True) -> Variable:
        known = {label: v for v in self.design.standards if covariates for label in (v.column, v.name)}
        known |= {variable.name: variable for variable in self.design.levels if factors}
        if name not in known:
            kind = "factor" if factors else "covariate"
            raise InputError(f"'{name}' is not a {kind} in this model's formulas. {suggest(name, known) * bool(known)}")
        return known[name]

    def function(self, node: Node, choice: Choice) -> Callable[[Floats], Floats]:
        """The expression's value for each draw, with `choice` holding throughout."""
        value = self._value(self._expand(node, selected=False), choice, None, {})
        step = PEOPLE_AT_ONCE // len(self.scores)

        def evaluate(draws: Floats) -> Floats:
            parts = np.split(draws, range(step, len(draws), step))
            with np.errstate(all="ignore"):
                return np.concatenate([np.broadcast_to(value(part), (len(part), 1, 1))[:, 0, 0] for part in parts])

        return evaluate

    def _expand(self, node: Node, selected: bool) -> Node:
        """With definitions written out, and every name that is outside all selections given one of all cells."""
        match node:
            case Name() if not selected:
                return Select(self._expand(node, True))
            case Name(text) if text in self.names:
                return node
            case Name(text) if text in self.derived:
                self.used[text] = self.derived[text]
                return self._expand(parse(self.derived[text]), True)
            case Name(text):
                raise InputError(f"this model has no '{text}'. {suggest(text, [*self.names, *self.derived])}")
            case Call(function, arguments):
                return Call(function, tuple(self._expand(argument, selected) for argument in arguments))
            case Slope() | Select():
                return replace(node, of=self._expand(node.of, selected or isinstance(node, Select)))
        return node

    def _factors(self, node: Node) -> Iterator[Variable]:
        """Of the parameters that no inner selection has averaged."""
        match node:
            case Name(text) if (parameter := self.design.parameters.get(self.names[text][0])) is not None:
                yield from parameter.cells.levels
                by = self.design.description.spec.population.sd_by
                if by and (parameter.positive or len(self.scores) > 1):
                    yield Variable(by)
            case Call(_, arguments):
                for argument in arguments:
                    yield from self._factors(argument)
            case Slope(of):
                yield from self._factors(of)

    def _value(self, node: Node, choice: Choice, cells: Columns | None, shifts: Choice) -> Value:
        match node:
            case Name(text):
                return self._parameter(text, cells or {}, choice, shifts)
            case Call(function, arguments):
                values = [self._value(argument, choice, cells, shifts) for argument in arguments]
                return lambda draws: OPERATIONS[function](*(value(draws) for value in values))
            case Slope(of, name):
                covariate = self.variable(name, factors=False)
                step, so_far = SLOPE_STEP * self.design.standards[covariate][1], shifts.get(covariate, 0.0)
                up, down = (self._value(of, choice, cells, {**shifts, covariate: so_far + s}) for s in (step, -step))
                return lambda draws: (up(draws) - down(draws)) / (2 * step)
            case Select():
                return self._mean(node, self._narrowed(choice, node), shifts)
        return lambda draws: np.full((1, 1, 1), node)

    def _narrowed(self, choice: Choice, selection: Select) -> Choice:
        choice = dict(choice)
        for name, labels in selection.levels:
            variable = self.variable(name)
            if variable in choice:
                raise InputError(f"'{name}' is chosen twice. Several of its levels are written {name}=a|b.")
            choice[variable] = _number(name, labels) if variable.is_covariate else self._codes(variable, labels)
        return choice

    def _codes(self, factor: Variable, labels: tuple[str, ...]) -> list[int]:
        levels = self.design.levels[factor]
        for label in labels:
            if label not in levels:
                raise InputError(f"'{factor.name}' has no level '{label}'. {suggest(label, levels)}")
        return [levels.index(label) for label in labels]

    def _mean(self, selection: Select, choice: Choice, shifts: Choice) -> Value:
        chosen = [variable for variable in choice if not variable.is_covariate]
        cells = self.cells([*self._factors(selection.of), *chosen])
        kept = np.ones(len(cells), bool)
        for factor in chosen:
            kept &= np.isin(cells.codes[factor], choice[factor])
        if not kept.any():
            named = (f"{f.name}={'|'.join(cells.levels[f][code] for code in choice[f])}" for f in chosen)
            raise NoCellError(f"no trial has {' with '.join(named)}.")
        value = self._value(selection.of, choice, {f: codes[kept] for f, codes in cells.codes.items()}, shifts)
        return lambda draws: value(draws).mean(axis=(1, 2), keepdims=True)

    def _parameter(self, text: str, cells: Columns, choice: Choice, shifts: Choice) -> Value:
        design, (name, threshold) = self.design, self.names[text]
        count = max(map(len, cells.values()), default=1)
        at = {v: choice.get(v, mean) + shifts.get(v, 0.0) for v, (mean, _) in design.standards.items()}
        columns = {**cells, **{variable: np.full(count, value) for variable, value in at.items()}}
        between = {variable: column for variable, column in columns.items() if variable in design.between}
        person, first = group_rows(between.values(), count)
        people = design.people({variable: column[first] for variable, column in between.items()}, len(first))

        def value(draws: Floats) -> Floats:
            own = people_at(people, draws[:, None], self.scores) if self.pooled else draws[:, None, None]
            return cell_values(design, name, own, columns, person)[threshold]  # type: ignore[no-any-return]

        return value


def _number(name: str, labels: tuple[str, ...]) -> float:
    try:
        (number,) = map(float, labels)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"'{name}' is a covariate, so give it one number.")
    return number
