"""Figures of the draws themselves: traces and pairs."""

from itertools import combinations_with_replacement

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from racefit.analysis.grouping import Names, as_list, of_subjects
from racefit.design.description import owner
from racefit.design.predictors import Indices
from racefit.errors import InputError, suggest
from racefit.models.race import Floats
from racefit.report import canvas, style
from racefit.results.result import Result

USUAL_TRACES = 4
USUAL_PAIRS = 4
MOST_PAIRS = 10
TRACE_POINTS = 250
PAIR_POINTS = 400
LEVELS = {"group_mean": "population mean", "group_sd": "population SD", "group_correlation": "population correlation"}


def quantity_name(level: str, subject: str, coefficient: str) -> str:
    return f"{coefficient} ({LEVELS.get(level, f'subject {subject}')})"


def _chosen(result: Result, subject: Names, parameters: Names) -> Indices:
    """The subjects' quantities, or the population's. `parameters` may also name single coefficients."""
    table, trials = result.quantities, result.trials
    if subject is None and result.design.population.pooled:
        table = table[table["level"] != "individual"]
    else:
        table = table[table["subject"].isin(np.array(trials.subjects, object)[of_subjects(trials, subject)])]
    parameter = {
        c.label: c.parameter
        for c in (*result.design.coefficients, *result.design.population.means, *result.design.population.sds)
    }
    names = [{label, owner(label), parameter.get(label, label)} for label in table["coefficient"]]
    for name in as_list(parameters):
        if not any(name in own for own in names):
            raise InputError(f"Nothing called '{name}' was estimated. {suggest(name, sorted(set().union(*names)))}")
    wanted = set(as_list(parameters))
    return table.index.to_numpy()[[not wanted or bool(own & wanted) for own in names]]


@style.styled()
def plot_traces(result: Result, subject: Names = None, parameters: Names = None) -> Figure:
    """Unless told which, the quantities that mixed worst."""
    ess, _, r_hat = result.run.diagnostics
    chosen = _chosen(result, subject, parameters)
    if parameters is None:
        among = np.arange(len(ess)) if subject is None else chosen
        failed = result.unconverged.index.to_numpy()
        chosen = np.array(list(dict.fromkeys([*failed[np.isin(failed, among)], *among[np.argsort(ess[among])]])))
        chosen = chosen[:USUAL_TRACES]
    figure, (panels,) = canvas.grid(len(chosen), size=(2.9, 1.8))
    chains, count, _ = result.run.draws.shape
    at = np.unique(np.linspace(0, count - 1, TRACE_POINTS).astype(int))
    for axes, column in zip(panels, chosen, strict=True):
        level, who, coefficient, scale = result.quantities.iloc[column]
        axes.plot(at + 1, result.run.draws[:, at, column].T / scale, linewidth=0.5, alpha=0.75)
        name = style.wrapped(quantity_name(level, who, coefficient).replace(",", ", "), 34)
        axes.set_title(f"{name}\nESS {ess[column]:.0f}, R-hat {r_hat[column]:.3f}", fontsize=9)
    canvas.label_x(panels, "Draw")
    keys = [(Line2D([], [], color=colour), f"chain {chain + 1}") for chain, colour in enumerate(style.COLOURS[:chains])]
    return canvas.finish(figure, "Traces" + " that mixed worst" * (parameters is None) + ", on the link scale", keys)


def _most_correlated(draws: Floats) -> list[int]:
    """The most correlated pair, joined one at a time by whichever is most correlated with any so far."""
    correlation = np.atleast_2d(np.corrcoef(draws.T))
    strength = np.nan_to_num(np.abs(correlation)) - 2 * np.eye(len(correlation))
    chosen = [int(strength.max(axis=1).argmax())]
    while len(chosen) < min(USUAL_PAIRS, len(correlation)):
        chosen.append(max(set(range(len(correlation))) - set(chosen), key=lambda at: strength[at, chosen].max()))
    return sorted(chosen)


@style.styled()
def plot_pairs(result: Result, subject: Names = None, parameters: Names = None) -> Figure:
    """Coefficients averaged over the chosen subjects: unless told which, those that trade off most.

    The population's means would hide these trade-offs, as they are uncertain mainly because people differ.
    """
    chosen = of_subjects(result.trials, subject)
    own = _chosen(result, result.design.subjects[0], parameters) - result.population.shape[1]
    if len(own) < 2 or (parameters is not None and len(own) > MOST_PAIRS):
        raise InputError(f"Pairs take from 2 to {MOST_PAIRS} coefficients, not {len(own)}.")
    draws = np.einsum("dsc,s->dc", result.individual, chosen / chosen.sum())
    if parameters is None:
        own = own[_most_correlated(draws)]
    table, size = result.quantities.iloc[own + result.population.shape[1]], len(own) - 1
    draws = draws[:, own] / table["scale"].to_numpy()
    correlation, points = np.corrcoef(draws.T), draws[:: -(-len(draws) // PAIR_POINTS)]
    labels = [style.wrapped(label.replace(",", ", ").replace("[", " ["), 22, 4) for label in table["coefficient"]]
    inches = max(1.6 * size + 0.9, style.LEAST_WIDTH_INCHES)
    figure = style.StyledFigure(figsize=(inches, inches))
    places = figure.add_gridspec(size, size)
    for column, row in combinations_with_replacement(range(size), 2):
        axes = figure.add_subplot(places[row, column])
        axes.plot(points[:, column], points[:, row + 1], "o", markersize=2.2, mew=0, alpha=0.4)
        axes.set_title(f"r = {correlation[column, row + 1]:.2f}".replace("-", "−"), fontsize=9, pad=2)
        for axis, at, outer in ((axes.xaxis, column, row == size - 1), (axes.yaxis, row + 1, column == 0)):
            if outer:
                axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
                axis.set_label_text(labels[at], fontsize=9)
            else:
                axis.set_ticks([])
    whom = canvas.whom(result.trials, members=np.flatnonzero(chosen))
    return canvas.finish(figure, f"Pairs of draws: {whom}, on the link scale")
