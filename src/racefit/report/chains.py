"""Figures of the draws themselves: traces and pairs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from racefit.analysis.grouping import Names, as_list, of_subjects
from racefit.analysis.information import flat_draws
from racefit.design.description import owner
from racefit.design.predictors import Indices
from racefit.errors import InputError, suggest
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


def _chosen(result: Result, subject: Names, parameters: Names, levels: list[str]) -> Indices:
    """The subjects' quantities, or the population's at `levels`. `parameters` may also name single coefficients."""
    table, trials = result.quantities, result.trials
    if subject is None and result.design.population.pooled:
        table = table[table["level"].isin(levels)]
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
    chosen = _chosen(result, subject, parameters, list(LEVELS))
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
        name = canvas.wrapped(quantity_name(level, who, coefficient).replace(",", ", "), 34)
        axes.set_title(f"{name}\nESS {ess[column]:.0f}, R-hat {r_hat[column]:.3f}", fontsize=9)
    canvas.label_x(panels, "Draw")
    keys = [(Line2D([], [], color=colour), f"chain {chain + 1}") for chain, colour in enumerate(style.COLOURS[:chains])]
    return canvas.finish(figure, "Traces" + " that mixed worst" * (parameters is None) + ", on the link scale", keys)


def _most_correlated(correlation: np.ndarray) -> list[int]:
    """The most correlated pair, joined one at a time by whichever is most correlated with any so far."""
    strength = np.nan_to_num(np.abs(correlation)) - 2 * np.eye(len(correlation))
    chosen = [int(strength.max(axis=1).argmax())]
    while len(chosen) < min(USUAL_PAIRS, len(correlation)):
        chosen.append(max(set(range(len(correlation))) - set(chosen), key=lambda at: strength[at, chosen].max()))
    return sorted(chosen)


@style.styled()
def plot_pairs(result: Result, subject: Names = None, parameters: Names = None) -> Figure:
    """Population means, or a subject's coefficients: unless told which, those that trade off most."""
    if subject is None and not result.design.population.pooled:
        subject = result.design.subjects[0]
    if len(as_list(subject)) > 1:
        raise InputError("Pairs are drawn for one subject at a time.")
    chosen = _chosen(result, subject, parameters, ["group_mean"])
    if len(chosen) < 2 or (parameters is not None and len(chosen) > MOST_PAIRS):
        raise InputError(f"Pairs take from 2 to {MOST_PAIRS} coefficients, not {len(chosen)}.")
    if parameters is None:
        chosen = chosen[_most_correlated(np.corrcoef(flat_draws(result)[:, chosen].T))]
    table, size = result.quantities.iloc[chosen], len(chosen) - 1
    draws = flat_draws(result)[:, chosen] / table["scale"].to_numpy()
    correlation, points = np.corrcoef(draws.T), draws[:: -(-len(draws) // PAIR_POINTS)]
    labels = [canvas.wrapped(label.replace(",", ", ").replace("[", " ["), 22, 4) for label in table["coefficient"]]
    inches = max(1.6 * size + 0.9, style.LEAST_WIDTH_INCHES)
    figure = style.StyledFigure(figsize=(inches, inches))
    places = figure.add_gridspec(size, size)
    for row, column in zip(*np.tril_indices(size), strict=True):
        axes = figure.add_subplot(places[row, column])
        axes.plot(points[:, column], points[:, row + 1], "o", markersize=2.2, mew=0, alpha=0.4)
        axes.set_title(f"r = {correlation[column, row + 1]:.2f}".replace("-", "−"), fontsize=9, pad=2)
        for axis, at, outer in ((axes.xaxis, column, row == size - 1), (axes.yaxis, row + 1, column == 0)):
            if outer:
                axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
                axis.set_label_text(labels[at], fontsize=9)
            else:
                axis.set_ticks([])
    whom = "population means" if subject is None else f"subject {as_list(subject)[0]}"
    return canvas.finish(figure, f"Pairs of draws: {whom}, on the link scale")
