"""Posteriors against their priors."""

from typing import cast

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from racefit.analysis.grouping import Names, of_subjects
from racefit.analysis.information import flat_draws, priors_of
from racefit.design.priors import Prior
from racefit.errors import InputError
from racefit.report import canvas, style
from racefit.report.methods import LINKS
from racefit.report.rows import OUTLINE_DRAWS, OUTLINE_POINTS, chosen_parameters, outline, row_panels, shape
from racefit.results.result import Result

ROW_INCHES = 0.24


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
    figure, panels = row_panels([[c.label.replace(",", ", ") for c in own] for own in coefficients], ROW_INCHES)
    step, alpha = max(len(draws) // OUTLINE_DRAWS, 1), 0.75 if len(subjects) == 2 or population.pooled else 0.25
    for axes, name, own in zip(panels, names, coefficients, strict=True):
        before, after = [], []
        for y, coefficient in enumerate(own):
            columns = table.index[table["coefficient"] == coefficient.label][: canvas.MOST_SERIES]
            prior = cast(Prior, priors[columns[0]]).distribution()
            low, high = prior.ppf([0.001, 0.95] if sds else [0.005, 0.995])
            x = np.linspace(low, high, OUTLINE_POINTS)
            density = prior.pdf(x)
            before.append(shape(x / coefficient.scale, y + 0.4, y + 0.4 - 0.85 * density / density.max()))
            for x, density in (outline(draws[::step, column]) for column in columns):
                after.append(shape(x / coefficient.scale, y + 0.4, y + 0.4 - 0.85 * density))
        axes.add_collection(PolyCollection(before, facecolor=style.GREY, alpha=0.3, linewidth=0))
        axes.add_collection(PolyCollection(after, color=style.COLOURS[0], alpha=alpha, linewidth=0.5))
        axes.autoscale_view(scaley=False)
        axes.set_title(f"{name} ({LINKS[design.parameters[name].link]} scale)", loc="left")
    keys = [(Patch(color=style.GREY, alpha=0.3), "prior"), (Patch(color=style.COLOURS[0], alpha=0.75), "posterior")]
    what = "population SDs" if sds else "population means" if population.pooled else "each subject's coefficients"
    return canvas.finish(figure, f"Prior and posterior: {what}", keys)
