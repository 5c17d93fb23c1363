"""How subjects' coefficients are distributed, and the priors on that distribution."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from racefit.design.description import Description, owner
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


def _prior(description: Description, design: ParameterDesign, kind: str, *labels: str) -> Prior:
    """The user's prior for the first of `labels` that has one, else for the parameter, else the default."""
    name = design.parameter.name
    for key in (*labels, owner(labels[0]), name):
        if (settings := description.spec.priors.get(key)) and (text := getattr(settings, kind)):
            break
    else:
        text = default_priors(design)[kind]
    return Prior.parse(text)


def _check_prior_keys(description: Description, means: Sequence[Coefficient], sds: Sequence[Coefficient]) -> None:
    usable: dict[str, set[str]] = {}
    for coefficient in (*means, *sds):
        for key in (coefficient.parameter, owner(coefficient.label)):
            usable[key] = {"mean", "effect", "sd"}
        for key in (coefficient.label, coefficient.family):
            usable.setdefault(key, set()).add(coefficient.kind)
    for key, settings in description.spec.priors.items():
        if key in description.constants:
            continue
        if key not in usable:
            raise InputError(f"priors.{key}: nothing of that name is estimated. {suggest(key, usable)}")
        if unused := set(settings.model_dump(exclude_none=True)) - usable[key]:
            raise InputError(f"priors.{key} takes {' and '.join(sorted(usable[key]))}, not {min(unused)}.")


def _sd_groups(description: Description, sample: Sample) -> tuple[list[str], Indices]:
    by = description.spec.population.sd_by
    if by is None:
        return [""], np.zeros(sample.subjects, np.int64)
    if Variable(by) not in sample.between:
        raise InputError(f"population.sd_by: '{by}' must be constant within each subject, as a group is.")
    return [f" | {by}={level}" for level in sample.levels[Variable(by)]], sample.between[Variable(by)]


def design_population(
    description: Description, parameters: Sequence[ParameterDesign], individual: Sequence[Coefficient], sample: Sample
) -> PopulationDesign:
    settings = description.spec.population
    pooled = settings.pooling == "partial" and sample.subjects > 1
    if not pooled and sample.between:
        raise InputError(
            f"'{next(iter(sample.between)).name}' differs only between subjects, and with pooling = \"none\" there is "
            "no population for it to act on. Remove one or the other."
        )
    by_name = {design.parameter.name: design for design in parameters}
    mean_matrix = joint_mean_matrix(parameters, sample.between, sample.subjects)
    reaches = mean_matrix.any(axis=(0, 1))
    means = [c for design in parameters for c in design.coefficients(design.full)]
    means = [coefficient for coefficient, kept in zip(means, reaches, strict=True) if kept]

    families = {coefficient.family: coefficient for coefficient in individual}
    groups, group_of = _sd_groups(description, sample)
    sds = [Coefficient(f + group, c.parameter, "sd", f, c.scale) for group in groups for f, c in families.items()]
    sd_index = group_of[:, None] * len(families) + np.array([list(families).index(c.family) for c in individual])
    _check_prior_keys(description, means, sds)

    positive = np.array([by_name[coefficient.parameter].positive for coefficient in individual])
    correlated = pooled and settings.covariance == "full" and len(individual) > 1
    if correlated and positive.any():
        raise InputError("population: a positive_normal population has no full covariance. Choose one of them.")
    if correlated and len(individual) > MOST_CORRELATED:
        raise InputError(f"population: full covariance takes up to {MOST_CORRELATED} coefficients a subject.")
    sds = sds if pooled else []
    return PopulationDesign(
        pooled=pooled,
        means=tuple(means),
        mean_priors=tuple(_prior(description, by_name[c.parameter], c.kind, c.label, c.family) for c in means),
        mean_matrix=mean_matrix[..., reaches],
        reaches=reaches,
        sds=tuple(sds),
        sd_priors=tuple(_prior(description, by_name[c.parameter], "sd", c.label, c.family) for c in sds),
        sd_index=sd_index,
        positive=positive,
        lkj=settings.lkj if correlated else None,
    )
