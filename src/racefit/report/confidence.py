"""Figures for confidence: zROCs, the signal-detection view and the balance of evidence (after Reynolds et al.)."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from racefit.analysis.ratings import RatingDesign, rating_design
from racefit.analysis.signal_detection import evidence_of, has_normal_evidence, spread_draws, zroc
from racefit.analysis.simulation import simulate_outcomes
from racefit.design.predictors import Indices
from racefit.errors import InputError, suggest
from racefit.models.race import Floats
from racefit.report import style
from racefit.results.result import Result

MOST_PANELS = 36
LETTERS_PER_LINE = 32
LEGEND_INCHES = 1.9
BALANCE_TRIALS = 40_000
BALANCE_DOTS = 1200
BALANCE_BINS = 10
CURVE_DRAWS = 100


def _wrapped(label: str, letters: int = LETTERS_PER_LINE) -> str:
    return style.wrapped(label, letters, lines=4)


def _look(index: int, **changes: Any) -> dict[str, Any]:
    return style.series(index) | changes


def _view(result: Result, subject: str | None, signal: str | None) -> tuple[RatingDesign, str]:
    """The rating design of everyone or of one subject, and whom it shows."""
    trials, count = result.trials, len(result.trials.subjects)
    if subject is None and count > 1:
        return rating_design(result.design, trials, signal), f"{count} people"
    subject = trials.subjects[0] if subject is None else str(subject)
    if subject not in trials.subjects:
        raise InputError(f"There is no subject '{subject}'. {suggest(subject, trials.subjects)}")
    own = trials.take(trials.subject == trials.subjects.index(subject))
    return rating_design(result.design, own, signal), f"subject {subject}"


def _panels(titles: Sequence[str], heading: str, x: str, y: str) -> tuple[Figure, list[Axes]]:
    if len(titles) > MOST_PANELS:
        raise InputError(f"This figure would have {len(titles)} panels, and the limit is {MOST_PANELS}.")
    figure, panels = style.panels(len(titles), sharex=True, sharey=True)
    figure.set_figwidth(figure.get_figwidth() + LEGEND_INCHES)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(_wrapped(title))
    figure.suptitle(_wrapped(heading, 70))
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure, panels


def _by_noise(view: RatingDesign) -> dict[int, list[int]]:
    """Each noise cell, with the signal cells that are set against it."""
    if not view.pairs:
        raise InputError("This figure needs trials of both correct answers, and so a stimulus column.")
    return {noise: [s for s, n in view.pairs if n == noise] for noise in sorted({noise for _, noise in view.pairs})}


def _mean_zroc(counts: Indices, units: Indices) -> Floats:
    """Criterion x ... x (signal, noise), from counts (..., unit, rating). People's proportions are averaged."""
    own = counts[..., units, :]
    with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        points = zroc(np.moveaxis(np.nanmean(own / own.sum(axis=-1, keepdims=True), axis=-2), -1, 0))
    # A proportion of 0 or 1, give or take rounding, has no z.
    return np.where(np.abs(points) < 7, points, np.nan)


@style.styled()
def plot_zroc(
    result: Result, subject: str | None = None, *, signal: str | None = None, draws: int = 100, seed: int = 1
) -> Figure:
    """Observed zROCs over those of `draws` predicted data sets, for one `subject` or from mean proportions."""
    view, who = _view(result, subject, signal)
    groups, trials, rng = _by_noise(view), view.trials, np.random.default_rng(seed)
    conditions = result.design.conditions(trials)
    outcomes = (
        simulate_outcomes(result.design, trials, conditions, one[None], rng) for one in spread_draws(result, draws)
    )
    predicted = np.stack([view.counts(response[0], confidence[0]) for response, confidence, _ in outcomes])
    observed, answer = view.counts(trials.response, trials.confidence), _wrapped(trials.responses[view.signal])
    titles = [f"against {view.describe(noise)}" for noise in groups]
    figure, panels = _panels(titles, f"zROC for “{answer}”: {who}", "z(false-alarm rate)", "z(hit rate)")
    names: dict[str, int] = {}
    for axes, (noise, targets) in zip(panels, groups.items(), strict=True):
        for target in targets:
            index = names.setdefault(view.describe(target, apart_from=noise), len(names))
            units = view.units_of((target, noise))
            cloud, seen = _mean_zroc(predicted, units), _mean_zroc(observed, units)
            dots = _look(index, marker=".", linestyle="", alpha=0.15, ms=4, mew=0, rasterized=True)
            axes.plot(*cloud.reshape(-1, 2).T[::-1], **dots)
            axes.plot(*_mean_zroc(predicted.sum(axis=0), units).T[::-1], lw=1, **_look(index, marker=""))
            axes.plot(*seen.T[::-1], mfc="none", mec=style.INK, mew=1, ms=6, **_look(index, linestyle=""))
        axes.axline((0, 0), slope=1, color=style.GREY, lw=0.8, ls=":")
    handles = [Line2D([], [], mfc="none", mec=style.INK, **style.series(index)) for index in names.values()]
    keys = {
        "data": Line2D([], [], marker="o", ls="", mfc="none", mec=style.INK),
        "model": Line2D([], [], color=style.GREY, lw=1),
        "predicted data sets": Line2D([], [], marker=".", ls="", color=style.GREY),
        "chance": Line2D([], [], color=style.GREY, lw=0.8, ls=":"),
    }
    style.legend(figure, [*handles, *keys.values()], [*(_wrapped(name, 22) for name in names), *keys])
    return figure


@style.styled()
def plot_sdt(result: Result, subject: str | None = None, *, signal: str | None = None) -> Figure:
    """A lognormal race's evidence distributions and criteria, with 95% bands, at people's mean values or one's own."""
    if not has_normal_evidence(result):
        raise InputError("Only the lognormal races have normal evidence to draw. Use the figure zroc or balance.")
    view, who = _view(result, subject, signal)
    groups, design = _by_noise(view), result.design
    evidence = evidence_of(view.values(spread_draws(result, CURVE_DRAWS)), design.process.dont_know)
    mean, sd, criteria = (
        np.stack([part[..., view.cell == cell].mean(axis=-1) for cell in range(len(view.labels))]) for part in evidence
    )
    x = np.linspace(np.median(mean - 3.2 * sd, axis=1).min(), np.median(mean + 3.2 * sd, axis=1).max(), 200)
    other, answer = (_wrapped(view.trials.responses[which]) for which in (1 - view.signal, view.signal))
    titles = [f"against {view.describe(noise)}" for noise in groups]
    axis = f"Evidence: log(time of “{other}” / time of “{answer}”)"
    figure, panels = _panels(titles, f"Signal detection: {who}", axis, "Density")
    names: dict[str, int] = {}
    for axes, (noise, targets) in zip(panels, groups.items(), strict=True):
        for cell in (noise, *targets):
            name = view.describe(cell, apart_from=targets[0] if cell == noise else noise)
            look = _look(names.setdefault(name, len(names)), marker="")
            curves = np.exp(-0.5 * ((x[:, None] - mean[cell]) / sd[cell]) ** 2) / (sd[cell] * np.sqrt(2 * np.pi))
            lower, middle, upper = np.quantile(curves, [0.025, 0.5, 0.975], axis=1)
            axes.fill_between(x, lower, upper, color=look["color"], alpha=style.BAND_ALPHA, lw=0)
            axes.plot(x, middle, **look)
        for lower, middle, upper in np.quantile(criteria[noise], [0.025, 0.5, 0.975], axis=1).T:
            axes.axvspan(lower, upper, color=style.GREY, alpha=style.BAND_ALPHA, lw=0)
            axes.axvline(middle, color=style.GREY, lw=0.8)
    panels[0].set_ylim(bottom=0)
    handles: list[Any] = [Line2D([], [], **_look(index, marker="")) for index in names.values()]
    handles += [Line2D([], [], color=style.GREY, lw=0.8), Patch(color=style.GREY, alpha=style.BAND_ALPHA, lw=0)]
    criterion = "criteria, before their\nshift by up to A_d" if design.is_on("A_d") else "criteria"
    style.legend(figure, handles, [*(_wrapped(name, 22) for name in names), criterion, "95% interval"])
    return figure


def _draw_balance(axes: Axes, view: RatingDesign, values: dict[str, Floats], rng: np.random.Generator) -> Floats:
    """Simulate from `values` (..., draw, person) and draw each response's trials. Returns their times."""
    at = rng.integers(values["t0"].size, size=BALANCE_TRIALS)
    chosen = {name: value.reshape(*value.shape[:-2], -1)[..., at] for name, value in values.items()}
    response, rt, balance = view.design.process.balance(rng, chosen)
    for winner in (0, 1):
        look, won = style.series(winner), response == winner
        dots = np.flatnonzero(won[:BALANCE_DOTS])
        axes.plot(balance[dots], rt[dots], look["marker"], color=look["color"], ms=2, mew=0, alpha=0.3, rasterized=True)
        if won.sum() >= 20 * BALANCE_BINS:
            bins = np.array_split(np.flatnonzero(won)[np.argsort(balance[won])], BALANCE_BINS)
            axes.plot(*np.array([np.median([balance[b], rt[b]], axis=1) for b in bins]).T, **_look(winner, marker=""))
        for threshold in values["d"][:, 1 - winner] if "d" in values else ():
            axes.axvline(1 - threshold.mean(), color=look["color"], lw=0.8, ls=":")
    return rt


@style.styled()
def plot_balance(result: Result, subject: str | None = None, *, seed: int = 1) -> Figure:
    """Simulated response times against the winner's lead, with the thresholds that turn that lead into confidence."""
    view, who = _view(result, subject, None)
    values, rng = view.values(spread_draws(result, CURVE_DRAWS)), np.random.default_rng(seed)
    titles = [view.describe(cell) for cell in range(len(view.labels))]
    axis = "Balance of evidence (share of its threshold that the loser lacks)"
    figure, panels = _panels(titles, f"Balance of evidence: {who}", axis, "Response time (s)")
    times = [
        _draw_balance(axes, view, {name: value[..., view.cell == cell] for name, value in values.items()}, rng)
        for cell, axes in enumerate(panels)
    ]
    panels[0].set(xlim=(0, 1), ylim=(0, np.quantile(times, 0.99)))
    handles = [Line2D([], [], **style.series(index)) for index in (0, 1)]
    handles += [Line2D([], [], color=style.GREY, lw=width, ls=line) for width, line in ((1.5, "-"), (0.8, ":"))]
    answers = [_wrapped(f"answer “{answer}”", 22) for answer in view.trials.responses]
    style.legend(figure, handles, [*answers, "median time", "confidence thresholds"])
    return figure
