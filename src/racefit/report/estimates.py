"""Figures of the estimates, a row for each: violins on the natural scale, and posteriors against their priors."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from racefit.analysis.grouping import Grouping, Names, as_list, determines, of_subjects
from racefit.analysis.information import distribution, flat_draws, priors_of
from racefit.errors import InputError, suggest
from racefit.inference.prior_draws import people_at
from racefit.models.race import Floats, Parameter
from racefit.report import canvas, style
from racefit.report.methods import LINKS
from racefit.results.cells import cell_values
from racefit.results.result import Result

OUTLINE_POINTS = 48
DRAWS_FOR_VIOLINS = 600
NUMBERS_FOR_VIOLINS = 2_000_000
MOST_ROWS = 400
MOST_DOTS = 1500
ROW_INCHES = 0.24


def chosen_parameters(result: Result, parameters: Names) -> list[str]:
    for name in as_list(parameters):
        if name not in result.design.parameters:
            raise InputError(f"No parameter '{name}' was estimated. {suggest(name, result.design.parameters)}")
    return as_list(parameters) or list(result.design.parameters)


def parameter_title(parameter: Parameter) -> str:
    return f"{parameter.name}: {parameter.description}" + f" ({parameter.unit})" * bool(parameter.unit)


def _outline(draws: Floats) -> tuple[Floats, Floats]:
    """A kernel density over the central 99.5%, with a peak of 1."""
    low, lower, upper, high = np.quantile(draws, [0.0025, 0.25, 0.75, 0.9975])
    x = np.linspace(low, high, OUTLINE_POINTS)
    width = max(0.8 * (upper - lower) * len(draws) ** -0.2, (high - low) / OUTLINE_POINTS, 1e-12)
    density = np.exp(-0.5 * np.minimum(np.abs(x[:, None] - draws) / width, 30) ** 2).sum(axis=1)
    return x, density / density.max()


def _shape(x: Floats, below: Floats | float, above: Floats) -> Floats:
    return np.column_stack([np.r_[x, x[::-1]], np.r_[above, np.broadcast_to(below, x.shape)[::-1]]])


def _rows(labels: Sequence[Sequence[str]], heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """One panel below another, with a labelled row for each of its `labels`, from the top."""
    if (count := sum(map(len, labels))) > MOST_ROWS:
        raise InputError(f"This figure would have {count} rows, and the limit is {MOST_ROWS}. Choose parameters.")
    texts = [[canvas.wrapped(label, 44, 2) for label in own] for own in labels]
    inches = [
        (len(own) + 0.3) * max(height, 0.34 * any("\n" in text for text in own))
        for own, height in zip(texts, heights, strict=True)
    ]
    longest = max(len(line) for own in texts for text in own for line in text.split("\n"))
    figure = style.StyledFigure(figsize=(max(3.8 + longest / 14, 5.5), sum(inches) + 0.62 * len(labels) + 0.45))
    panels = list(figure.subplots(len(labels), height_ratios=inches, squeeze=False).flat)
    for axes, own in zip(panels, texts, strict=True):
        axes.set_yticks(range(len(own)), own)
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="x")
    return figure, panels


def _groups(result: Result, by: list[str], subject: Names) -> tuple[list[dict[str, str]], list[np.ndarray]]:
    """Each group's levels, and its members among the chosen subjects."""
    trials = result.trials
    for name in by:
        if not determines(trials, ["subject"], name):
            raise InputError(f"'{name}' varies within subjects. Violins take `by` a group; the model's cells are rows.")
    trials = trials.take(of_subjects(trials, subject)[trials.subject])
    grouping = Grouping.of(trials, by, pooled=True)
    return grouping.labels, [np.unique(trials.subject[grouping.unit == group]) for group in range(len(grouping))]


def _violins(
    result: Result, name: str, levels: dict[str, str], members: np.ndarray, typical: bool
) -> Iterator[tuple[str, Floats, Floats]]:
    """For each of a parameter's cells that this group has: its label, the group's draws and each member's median."""
    design = result.design
    cells = design.parameters[name].cells
    count = min(DRAWS_FOR_VIOLINS, max(NUMBERS_FOR_VIOLINS // result.individual[0].size, 100), len(result.population))
    chosen = np.linspace(0, len(result.population) - 1, count).astype(int)
    within = {factor: codes for factor, codes in cells.codes.items() if factor not in design.between}
    known = {v: np.array([design.levels[v].index(levels[v.name])]) for v in design.between if v.name in levels}
    individual, done = result.individual[chosen][:, members], set()
    for cell, labels in enumerate(cells.labels()):
        theirs = np.ones(len(members), bool)
        for factor in set(cells.codes) & set(design.between):
            theirs &= design.between[factor][members] == cells.codes[factor][cell]
        label = ", ".join(f"{factor.name}: {labels[factor.name]}" for factor in within)
        if not theirs.any() or label in done:
            continue
        done.add(label)
        columns = {factor: codes[[cell]] for factor, codes in within.items()}
        every = {factor: codes.repeat(len(members)) for factor, codes in columns.items()}
        people = cell_values(design, name, individual, every, np.arange(len(members)))
        group = people.mean(axis=-1)
        if typical:
            person = people_at(design.people(known, 1), result.population[chosen], np.zeros(()))
            group = cell_values(design, name, person, columns, np.zeros(1, int))[..., 0]
        for threshold, draws, own in zip(design.parameters[name].names, group, np.median(people, axis=1), strict=True):
            yield ", ".join(filter(None, [threshold * (threshold != name), label])), draws, own


@style.styled()
def plot_parameters(result: Result, by: Names = None, subject: Names = None, parameters: Names = None) -> Figure:
    """Violins of each group's median person. Groups that the model lacks show the mean of their members instead."""
    design, names = result.design, chosen_parameters(result, parameters)
    modelled = [variable.name for variable in design.between if not variable.is_covariate]
    factors = modelled if by is None else as_list(by)
    groups, members = _groups(result, factors, subject)
    typical = design.population.pooled and subject is None and set(factors) == set(modelled)
    titles = [", ".join(f"{name}: {level}" for name, level in levels.items()) for levels in groups]
    keys: list[canvas.Key] = [
        (Patch(color=handle.get_color(), alpha=0.6), label) for handle, label in canvas.series_keys(titles) if label
    ]
    found = [
        [
            (index, *violin)
            for index, levels in enumerate(groups)
            for violin in _violins(result, name, levels, members[index], typical)
        ]
        for name in names
    ]
    labels = [list(dict.fromkeys(label for _, label, _, _ in own)) for own in found]
    figure, panels = _rows(labels, [0.14 + 0.18 * len(groups)] * len(names))
    many, half = sum(len(people) for own in found for *_, people in own) > MOST_DOTS, 0.42 / len(groups)
    dotted, rng = max(map(len, members)) > 1, np.random.default_rng(0)
    for axes, name, own, rows in zip(panels, names, found, labels, strict=True):
        for group in range(len(groups)):
            mine = [
                (rows.index(label) + half * (2 * group + 1 - len(groups)), *rest)
                for at, label, *rest in own
                if at == group
            ]
            colour, shapes = style.series(group)["color"], []
            for y, draws, _ in mine:
                x, density = _outline(draws)
                shapes.append(_shape(x, y - half * density, y + half * density))
            axes.add_collection(PolyCollection(shapes, facecolor=colour, alpha=0.6, linewidth=0, zorder=3))
            ends = np.array([[(x, y) for x in (*np.quantile(draws, [0.025, 0.975]), np.nan)] for y, draws, _ in mine])
            axes.plot(*ends.reshape(-1, 2).T, color=style.INK, linewidth=1, zorder=4)
            axes.plot([np.median(draws) for _, draws, _ in mine], ends[:, 0, 1], "|", color=style.INK, zorder=4)
            if dotted:
                x, y = np.hstack([[people, y + 0.8 * half * rng.uniform(-1, 1, len(people))] for y, _, people in mine])
                size, alpha = (1.8, 0.3) if many else (2.8, 0.55)
                axes.plot(x, y, "o", color=colour, markersize=size, alpha=alpha, mew=0, rasterized=many)
        axes.set_title(canvas.wrapped(parameter_title(design.parameters[name].parameter), 46), loc="left")
    keys.append((Line2D([], [], color=style.INK, marker="|", linewidth=1), "median, 95%"))
    keys += [(Line2D([], [], color=style.GREY, marker="o", markersize=3, linestyle="none"), "each person")] * dotted
    shown = result.trials.take(np.isin(result.trials.subject, np.concatenate(members)))
    whom = "the population's median person" if typical else canvas.whom(shown)
    return canvas.finish(figure, f"{'Priors' if result.run.settings.prior_only else 'Estimates'}: {whom}", keys)


@style.styled()
def plot_priors(result: Result, subject: Names = None, parameters: Names = None, sds: bool = False) -> Figure:
    """The population's means, or with `sds` its SDs. Without pooling, each subject's own coefficients."""
    design, table, names = result.design, result.quantities, chosen_parameters(result, parameters)
    population, draws, priors = design.population, flat_draws(result), priors_of(result)
    if population.pooled and subject is not None:
        raise InputError("With pooling the priors are on the population, so this figure takes no subject.")
    if sds and not population.pooled:
        raise InputError("Without pooling there are no population SDs.")
    level = "group_sd" if sds else "group_mean" if population.pooled else "individual"
    subjects = ["", *np.array(design.subjects, object)[of_subjects(result.trials, subject)]]
    table = table[(table["level"] == level) & table["subject"].isin(subjects)]
    coefficients = [[c for c in (population.sds if sds else population.means) if c.parameter == name] for name in names]
    figure, panels = _rows([[c.label for c in own] for own in coefficients], [ROW_INCHES] * len(names))
    step, alpha = max(len(draws) // DRAWS_FOR_VIOLINS, 1), 0.75 if len(subjects) == 2 or population.pooled else 0.25
    for axes, name, own in zip(panels, names, coefficients, strict=True):
        before, after = [], []
        for y, coefficient in enumerate(own):
            columns = table.index[table["coefficient"] == coefficient.label][: canvas.MOST_SERIES]
            prior = distribution(priors[columns[0]])
            x = np.linspace(*prior.ppf([0.001, 0.95] if sds else [0.005, 0.995]), OUTLINE_POINTS)
            density = prior.pdf(x)
            before.append(_shape(x / coefficient.scale, y + 0.4, y + 0.4 - 0.85 * density / density.max()))
            for x, density in (_outline(draws[::step, column]) for column in columns):
                after.append(_shape(x / coefficient.scale, y + 0.4, y + 0.4 - 0.85 * density))
        axes.add_collection(PolyCollection(before, facecolor=style.GREY, alpha=0.3, linewidth=0))
        axes.add_collection(PolyCollection(after, color=style.COLOURS[0], alpha=alpha, linewidth=0.5))
        axes.autoscale_view(scaley=False)
        axes.set_title(f"{name} ({LINKS[design.parameters[name].link]} scale)", loc="left")
    keys = [(Patch(color=style.GREY, alpha=0.3), "prior"), (Patch(color=style.COLOURS[0], alpha=0.75), "posterior")]
    what = "population SDs" if sds else "population means" if population.pooled else "each subject's coefficients"
    return canvas.finish(figure, f"Prior and posterior: {what}", keys)
