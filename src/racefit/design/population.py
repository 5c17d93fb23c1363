"""How subjects' coefficients are distributed, and the priors on that distribution."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from racefit.design.cell_keys import closest_key, names_cell, owner
from racefit.design.description import Description, about
from racefit.design.formula import Variable
from racefit.design.parameter import Coefficient, ParameterDesign, Sample
from racefit.design.predictors import Columns, Indices
from racefit.design.priors import Prior
from racefit.errors import InputError, suggest
from racefit.models.race import Floats

# On the natural scale, after Innes and Kuhne (2020).
POSITIVE_PRIORS = {
    "v": {"mean": "positive_normal(3, 3)", "sd": "gamma(1, 0.5)"},
    "t0": {"mean": "positive_normal(0.5, 0.5)", "sd": "gamma(1, 3)"},
    "st0": {"mean": "positive_normal(0.1, 0.3)", "sd": "gamma(1, 3)"},
}
OTHER_POSITIVE_PRIORS = {"mean": "positive_normal(2, 2)", "sd": "gamma(1, 1)"}
MOST_CORRELATED = 40


@dataclass(frozen=True, eq=False)
class PopulationDesign:
    """Subject s has coefficients ~ normal(mean_matrix[s] @ means, sds[sd_index[s]]), perhaps correlated or positive."""

    pooled: bool
    """If not, there is no population, and `mean_priors` apply to each subject's coefficients."""
    means: tuple[Coefficient, ...]
    mean_priors: tuple[Prior, ...]
    mean_matrix: Floats
    reaches: NDArray[np.bool_]
    """Which columns of `joint_mean_matrix` are among `means`. The others act only on fixed cells."""
    sds: tuple[Coefficient, ...]
    sd_priors: tuple[Prior, ...]
    sd_index: Indices
    positive: NDArray[np.bool_]
    lkj: float | None
    """The shape of the prior on correlations, or None for independent coefficients."""


def joint_mean_matrix(parameters: Iterable[ParameterDesign], between: Columns, count: int) -> Floats:
    """For `count` people with these between-subject values, over all parameters."""
    matrices = [m for design in parameters for m in [design.mean_matrix(between, count)] * len(design.names)]
    joint = np.zeros((count, *np.sum([matrix.shape[1:] for matrix in matrices], axis=0)))
    row = column = 0
    for matrix in matrices:
        joint[:, row : row + matrix.shape[1], column : column + matrix.shape[2]] = matrix
        row, column = row + matrix.shape[1], column + matrix.shape[2]
    return joint


def default_priors(design: ParameterDesign) -> dict[str, str]:
    if design.positive:
        return POSITIVE_PRIORS.get(design.parameter.name, OTHER_POSITIVE_PRIORS)
    return {kind: getattr(design.parameter, kind) for kind in ("mean", "effect", "sd")}


def _prior(description: Description, design: ParameterDesign, coefficient: Coefficient, shared: bool) -> Prior:
    """The user's prior under the key that says most about `coefficient`, else the default.

    `shared` says that it is one of several contrasts of a term.
    """
    label, kind, name = coefficient.label, coefficient.kind, design.parameter.name
    given = {key: text for key, priors in description.spec.priors.items() if (text := getattr(priors, kind))}
    with about("priors"):
        keys = (closest_key(given, label, coefficient.cell), coefficient.family, owner(label), name)
    key = next((key for key in keys if key in given), None)
    if key is None:
        return Prior.parse(default_priors(design)[kind])
    prior = Prior.parse(given[key])
    if shared and key != label and not prior.is_centred:
        raise InputError(
            f"priors.{key}.effect is not centred on zero, so what it says of '{coefficient.family}' would depend on "
            "the order of the levels. Centre it, or give it to one coefficient by name."
        )
    if design.positive and kind == "mean" and prior.form.lower < 0:
        raise InputError(
            f"priors.{key}.mean: in a positive_normal population it is on the natural scale, and cannot go below 0. "
            "Use positive_normal, gamma or the like."
        )
    return prior


def _check_prior_keys(description: Description, estimated: Sequence[Coefficient]) -> None:
    for key, settings in description.spec.priors.items():
        if key in description.constants or any(key in (c.parameter, owner(c.label)) for c in estimated):
            continue
        kinds = {c.kind for c in estimated if key == c.family or names_cell(key, c.label, c.cell)}
        if not kinds:
            names = dict.fromkeys(name for c in estimated for name in (c.parameter, c.family, c.label))
            raise InputError(f"priors.{key}: nothing of that name is estimated. {suggest(key, names)}")
        if unused := set(settings.model_dump(exclude_none=True)) - kinds:
            raise InputError(f"priors.{key} takes {' and '.join(sorted(kinds))}, not {min(unused)}.")


def _sd_groups(description: Description, sample: Sample) -> tuple[list[str], Indices]:
    by = description.spec.population.sd_by
    if by is None or not sample.pooled:
        return [""], np.zeros(sample.subjects, np.int64)
    if Variable(by) not in sample.between:
        raise InputError(f"population.sd_by: '{by}' must be constant within each subject, as a group is.")
    return [f" | {by}={level}" for level in sample.levels[Variable(by)]], sample.between[Variable(by)]


def design_population(
    description: Description, parameters: Sequence[ParameterDesign], individual: Sequence[Coefficient], sample: Sample
) -> PopulationDesign:
    settings = description.spec.population
    pooled = sample.pooled
    by_name = {design.parameter.name: design for design in parameters}
    mean_matrix = joint_mean_matrix(parameters, sample.between, sample.subjects)
    reaches = np.asarray(mean_matrix.any(axis=(0, 1)))
    means = [c for design in parameters for c in design.coefficients(design.full)]
    means = [coefficient for coefficient, kept in zip(means, reaches, strict=True) if kept]

    families = {coefficient.family: coefficient for coefficient in individual}
    groups, group_of = _sd_groups(description, sample)
    sds = [replace(c, label=family + group, kind="sd") for group in groups for family, c in families.items()]
    sd_index = group_of[:, None] * len(families) + np.array([list(families).index(c.family) for c in individual])
    _check_prior_keys(description, [*means, *sds])

    positive = np.array([by_name[coefficient.parameter].positive for coefficient in individual])
    correlated = pooled and settings.covariance == "full" and len(individual) > 1
    if correlated and positive.any():
        raise InputError("population: a positive_normal population has no full covariance. Choose one of them.")
    if correlated and len(individual) > MOST_CORRELATED:
        raise InputError(
            f"population.covariance: a full one takes {MOST_CORRELATED} coefficients a subject, not {len(individual)}."
        )
    sds = sds if pooled else []
    contrasts = Counter(c.family for c in means if "#" in c.label and c.kind == "effect")
    return PopulationDesign(
        pooled=pooled,
        means=tuple(means),
        mean_priors=tuple(_prior(description, by_name[c.parameter], c, contrasts[c.family] > 1) for c in means),
        mean_matrix=mean_matrix[..., reaches],
        reaches=reaches,
        sds=tuple(sds),
        sd_priors=tuple(_prior(description, by_name[c.parameter], c, False) for c in sds),
        sd_index=sd_index,
        positive=positive,
        lkj=settings.lkj if correlated else None,
    )
