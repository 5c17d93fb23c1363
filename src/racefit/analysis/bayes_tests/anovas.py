"""Bayesian ANOVA: every model that respects marginality, against the model of people alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Unpack

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from racefit.analysis.bayes_tests.cells import Cells, read_cells
from racefit.analysis.bayes_tests.display import Block, Shown, exp_text, grade, percent, with_factors
from racefit.analysis.bayes_tests.integration import Integral, find_mode, integrate
from racefit.analysis.bayes_tests.linear_model import LinearModels, Term
from racefit.analysis.bayes_tests.priors import FIXED_SCALE, check_scale
from racefit.analysis.bayes_tests.selection import CellOptions
from racefit.data.labels import Floats
from racefit.data.sources import Source
from racefit.errors import InputError

Model = tuple[Term, ...]

NULL = "(null)"
MOST_FACTORS = 4
MOST_CELLS = 200
MOST_VALUES = 200_000
MOST_WORK = 3e8
"""Operations in one evaluation of every model; about a minute in all."""
MOST_LOG_G = 20.0
"""An effect of 20,000 residual SDs, which in practice means that there is no residual."""
MODELS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Shown):
    models: pd.DataFrame
    """By model, simplest first: `bf` against the null, `log_bf`, its relative `error`, and `posterior` probability."""
    effects: pd.DataFrame
    """By term: `prior` and `posterior` probability of inclusion; inclusion Bayes factors across all models (`bf_all`)
    and across matched models (`bf_matched`), and their logs."""
    cells: Cells
    null: str
    """What the null model holds, in words."""

    def blocks(self) -> list[Block]:
        ranked = self.models.sort_values("log_bf", ascending=False, kind="stable")
        lead = ranked["log_bf"].iloc[0] - ranked["log_bf"].iloc[1]
        models = {
            "Model": ranked.index,
            "BF10": ranked["log_bf"].map(exp_text),
            "Error": ranked["error"].map(percent).mask(ranked.index == NULL, ""),
            "P(model|data)": ranked["posterior"].map("{:.3f}".format),
        }
        effects = {
            "Effect": self.effects.index,
            "P(incl|data)": self.effects["posterior"].map("{:.3f}".format),
            "BF incl, all models": self.effects["log_bf_all"].map(exp_text),
            "BF incl, matched": self.effects["log_bf_matched"].map(exp_text),
        }
        shown = f" These are the best {MODELS_SHOWN} of {len(ranked)}." if len(ranked) > MODELS_SHOWN else ""
        return [
            f"Bayesian ANOVA of {self.cells.describe()}",
            f"Best model: {ranked.index[0]}, by a factor of {exp_text(lead)} over the next ({grade(lead)} evidence).\n"
            f"BF10 is against the null model, of {self.null}.{shown}",
            pd.DataFrame(models).head(MODELS_SHOWN),
            pd.DataFrame(effects),
            *self.cells.blocks(),
        ]


def _terms(factors: Sequence[str]) -> list[Term]:
    return [term for order in range(1, len(factors) + 1) for term in combinations(factors, order)]


def _models(terms: list[Term]) -> list[Model]:
    """Every set of terms that holds the parts of its interactions, the empty one first."""
    models: list[Model] = [()]
    for term in terms:
        models += [(*model, term) for model in models if set(_terms(term)[:-1]) <= set(model)]
    return sorted(models, key=lambda model: (len(model), [terms.index(term) for term in model]))


def _name(model: Model) -> str:
    return " + ".join(":".join(term) for term in model) or NULL


def _inclusion(term: Term, models: list[Model], log_bf: Floats) -> dict[str, float]:
    has = np.array([term in model for model in models])
    # Matched models come in pairs that differ in this term alone.
    twins = {tuple(other for other in model if other != term) for model in models if term in model} & set(models)
    without = np.array([model in twins for model in models])
    with_ = has & [tuple(other for other in model if other != term) in twins for model in models]
    return {
        "prior": has.mean(),
        "posterior": softmax(log_bf)[has].sum(),
        "log_bf_all": logsumexp(log_bf[has]) - logsumexp(log_bf[~has]) - math.log(has.sum() / (~has).sum()),
        "log_bf_matched": logsumexp(log_bf[with_]) - logsumexp(log_bf[without]),
    }


def _check_size(cells: Cells) -> None:
    counts = {name: len(cells.design[name].cat.categories) for name in cells.design}
    if math.prod(counts.values()) > MOST_CELLS:
        sizes = " × ".join(f"{count} '{name}'" for name, count in counts.items())
        raise InputError(f"The design has {sizes} cells, and the limit is {MOST_CELLS}. Use fewer factors or levels.")
    if len(cells.values) > MOST_VALUES:
        raise InputError(f"There are {len(cells.values):,} cell means, and the limit is {MOST_VALUES:,}. Keep fewer.")


def _evidence(cells: Cells, models: list[Model], random: list[Term], scale: float) -> list[Integral]:
    if np.ptp(cells.values) <= 1e-12 * np.abs(cells.values).max():
        raise cells.no_variation()
    linear = LinearModels(cells.design, cells.values, cells.people, list(models[-1]), random)
    if len(random) > 1 and sum(map(linear.work, models)) > MOST_WORK:
        raise InputError(
            "Random slopes with so many different sets of missing cells would take too long. "
            "Use fewer factors, drop the people who lack cells, or leave the slopes out."
        )
    # Small designs can afford far more precision than anyone reports.
    tolerance = 2e-5 if len(models) <= 5 and len(random) <= 1 else 3e-3
    integrals = []
    for model in reversed(models):  # The full model comes first, as it is the one to fit perfectly.
        log_density = linear.log_density(model, scale)
        dimensions = len(random) + len(model)
        if not dimensions:
            integrals.append(Integral(log_density(np.empty((1, 0)))[0], 0.0))
            continue
        mode = find_mode(log_density, dimensions)
        if mode.max() > MOST_LOG_G:
            raise cells.no_variation()
        integrals.append(integrate(log_density, mode, tolerance))
    return integrals[::-1]


def anova(
    data: Source,
    value: str | None = None,
    *,
    factors: str | Sequence[str],
    random_slopes: bool = False,
    scale: float = FIXED_SCALE,
    **options: Unpack[CellOptions],
) -> Anova:
    """Default Bayes factors for a within, between or mixed design, from trials or from cell means.

    `value` is averaged within each person and cell; `CellOptions` says how to name people and choose trials. A factor
    is between people if nobody has two of its levels. People have random intercepts if any factor is within, and with
    `random_slopes` also their own effects of each within term but the highest. `scale` is that of fixed effects' prior.
    """
    check_scale(scale)
    factors = [factors] if isinstance(factors, str) else list(factors)
    if not 1 <= len(factors) <= MOST_FACTORS:
        raise InputError(f"An ANOVA takes 1 to {MOST_FACTORS} factors, and {len(factors)} were given.")
    cells = read_cells(data, value, factors, options)
    _check_size(cells)
    cells = cells.with_gaps_noted()
    # With one value a person and cell, the highest within term is the residual; with none within, people are.
    random = [(), *_terms(cells.within)][:-1][: None if random_slopes else 1]
    terms = _terms(factors)
    models = _models(terms)
    with threadpool_limits(1):  # The matrices are too small to share out.
        log_evidence, errors = np.array(_evidence(cells, models, random, scale)).T

    log_bf = log_evidence - log_evidence[0]
    comparison = pd.DataFrame(
        {"log_bf": log_bf, "error": [0.0, *np.hypot(errors[1:], errors[0])], "posterior": softmax(log_bf)},
        index=pd.Index(map(_name, models), name="model"),
    )
    effects = pd.DataFrame(
        [_inclusion(term, models, log_bf) for term in terms], index=pd.Index(map(":".join, terms), name="effect")
    )
    null = "random intercepts for people" if random else "the grand mean alone"
    if len(random) > 1:
        null += f" and their slopes for {', '.join(map(':'.join, random[1:]))}"
    return Anova(with_factors(comparison), with_factors(effects), cells, null)
