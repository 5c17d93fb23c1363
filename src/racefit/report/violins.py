"""Violins of the parameters on their natural scale, by group, over each person's estimate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from racefit.analysis.grouping import Grouping, Names, as_list, determines, of_subjects
from racefit.design.predictors import Indices
from racefit.errors import InputError
from racefit.inference.prior_draws import people_at
from racefit.models.race import Floats
from racefit.report import canvas, style
from racefit.report.methods import plain_description
from racefit.report.rows import OUTLINE_DRAWS, chosen_parameters, outline, row_panels, shape
from racefit.results.cells import cell_values
from racefit.results.result import Result

MOST_NUMBERS = 2_000_000
MOST_VECTOR_DOTS = 400


class Group(NamedTuple):
    levels: dict[str, str]
    members: Indices


class Violin(NamedTuple):
    label: str
    draws: Floats
    people: Floats
    """Each member's posterior median."""


def _groups(result: Result, by: list[str], subject: Names) -> list[Group]:
    trials = result.trials
    for name in by:
        if not determines(trials, ["subject"], name):
            raise InputError(f"'{name}' varies within subjects. Violins take `by` a group; the model's cells are rows.")
    trials = trials.take(of_subjects(trials, subject)[trials.subject])
    grouping = Grouping.of(trials, by, pooled=True)
    return [Group(levels, np.unique(trials.subject[grouping.unit == at])) for at, levels in enumerate(grouping.labels)]


def _violins(result: Result, name: str, group: Group, typical: bool) -> Iterator[Violin]:
    """One for each of a parameter's cells that this group has: of its median person if `typical`, else of its mean."""
    design, (levels, members) = result.design, group
    cells = design.parameters[name].cells
    count = min(OUTLINE_DRAWS, max(MOST_NUMBERS // result.individual[0].size, 100), len(result.population))
    chosen = np.linspace(0, len(result.population) - 1, count).astype(int)
    within = {factor: codes for factor, codes in cells.codes.items() if factor not in design.between}
    known = {v: np.array([design.levels[v].index(levels[v.name])]) for v in design.between if v.name in levels}
    individual, done = result.individual[chosen][:, members], set()
    for cell, labels in enumerate(cells.labels()):
        theirs = np.ones(len(members), bool)
        for factor in set(cells.codes) & set(design.between):
            theirs &= design.between[factor][members] == cells.codes[factor][cell]
        label = canvas.cell_label({factor.name: labels[factor.name] for factor in within})
        if not theirs.any() or label in done:
            continue
        done.add(label)
        columns = {factor: codes[[cell]] for factor, codes in within.items()}
        every = {factor: codes.repeat(len(members)) for factor, codes in columns.items()}
        people = cell_values(design, name, individual, every, np.arange(len(members)))
        centre = people.mean(axis=-1)
        if typical:
            person = people_at(design.people(known, 1), result.population[chosen], np.zeros(()))
            centre = cell_values(design, name, person, columns, np.zeros(1, int))[..., 0]
        for threshold, draws, own in zip(design.parameters[name].names, centre, np.median(people, axis=1), strict=True):
            yield Violin(", ".join(filter(None, [threshold * (threshold != name), label])), draws, own)


def _draw(axes: Axes, violins: list[Violin], heights: Floats, half: float, colour: str, dotted: bool) -> None:
    outlines = [outline(violin.draws) for violin in violins]
    shapes = [
        shape(x, y - half * density, y + half * density) for y, (x, density) in zip(heights, outlines, strict=True)
    ]
    axes.add_collection(PolyCollection(shapes, facecolor=colour, alpha=0.6, linewidth=0, zorder=3))
    lower, median, upper = np.quantile([violin.draws for violin in violins], [0.025, 0.5, 0.975], axis=1)
    axes.plot(canvas.segments(lower, upper), heights.repeat(3), color=style.INK, linewidth=1, zorder=4)
    axes.plot(median, heights, "|", color=style.INK, zorder=4)
    if dotted:
        people = np.array([violin.people for violin in violins])
        jittered = heights[:, None] + 0.8 * half * np.random.default_rng(0).uniform(-1, 1, people.shape)
        size, alpha = (2.0, 0.4) if people.shape[1] > 40 else (2.8, 0.55)
        many = people.size > MOST_VECTOR_DOTS
        axes.plot(people.ravel(), jittered.ravel(), "o", color=colour, ms=size, alpha=alpha, mew=0, rasterized=many)


@style.styled()
def plot_parameters(result: Result, by: Names = None, subject: Names = None, parameters: Names = None) -> Figure:
    """Violins of each group's median person. Groups that the model lacks show the mean of their members instead."""
    design, names, prior_only = result.design, chosen_parameters(result, parameters), result.run.settings.prior_only
    modelled = [variable.name for variable in design.between if not variable.is_covariate]
    factors = modelled if by is None else as_list(by)
    groups = _groups(result, factors, subject)
    series = canvas.series_keys([canvas.cell_label(group.levels) for group in groups])
    typical = design.population.pooled and subject is None and set(factors) == set(modelled)
    dotted = max(len(group.members) for group in groups) > 1 and not prior_only

    found = [[list(_violins(result, name, group, typical)) for group in groups] for name in names]
    labels = [list(dict.fromkeys(violin.label for violins in own for violin in violins)) for own in found]
    figure, panels = row_panels(labels, 0.14 + 0.18 * len(groups))
    half = 0.38 / len(groups)
    for axes, name, own, rows in zip(panels, names, found, labels, strict=True):
        for index, violins in enumerate(own):
            heights = np.array([rows.index(violin.label) + half * (2 * index + 1 - len(groups)) for violin in violins])
            _draw(axes, violins, heights, half, style.series(index)["color"], dotted)
        parameter = design.parameters[name].parameter
        title = f"{name}: {plain_description(parameter)}" + f" ({parameter.unit})" * bool(parameter.unit)
        axes.set_title(style.wrapped(title, 64), loc="left", fontsize=9.5)

    keys: list[canvas.Key] = [(Patch(color=line.get_color(), alpha=0.6), label) for line, label in series if label]
    keys.append((Line2D([], [], color=style.INK, marker="|", linewidth=1), "median, 95%"))
    if dotted:
        keys.append((Line2D([], [], color=style.GREY, marker="o", ms=3, linestyle="none"), "each person's median"))
    members = np.concatenate([group.members for group in groups])
    whom = "the population's median person" if typical else canvas.whom(result.trials, members=members)
    return canvas.finish(figure, f"{'Priors' if prior_only else 'Estimates'}: {whom}", keys)
