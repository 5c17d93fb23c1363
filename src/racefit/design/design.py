"""A model laid over its data: every coefficient, and how coefficients become a race's parameters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from racefit.data.screening import slow_fence
from racefit.data.trials import DONT_KNOW, Trials
from racefit.design.coding import TOO_MANY_LEVELS, Standards
from racefit.design.description import Description, about
from racefit.design.formula import Variable
from racefit.design.parameter import Coefficient, ParameterDesign, Sample, design_parameter
from racefit.design.population import PopulationDesign, default_priors, design_population, joint_mean_matrix
from racefit.design.predictors import Columns, Conditions, Levels, conditions_of, levels_in
from racefit.design.scale import check_scale_in_cells
from racefit.design.spec import ModelSpec, PriorSettings
from racefit.errors import InputError
from racefit.models.links import to_natural
from racefit.models.process import Process, leading_axes, parameters_of
from racefit.models.race import Floats, LinkName

MOST_COEFFICIENTS = 150
MOST_COEFFICIENTS_IN_ALL = 100_000


@dataclass(frozen=True, eq=False)
class Design:
    description: Description
    process: Process
    subjects: tuple[str, ...]
    levels: Levels
    standards: Standards
    between: Columns
    """Each subject's value of the between-subject variables."""
    parameters: dict[str, ParameterDesign]
    """Those that are estimated."""
    constants: dict[str, Floats]
    """Fixed parameters, each with its leading axes and no batch."""
    coefficients: tuple[Coefficient, ...]
    """Of one subject."""
    population: PopulationDesign
    guess_range: tuple[float, float]
    """Where guesses fall, unless a deadline comes first."""

    def span(self, name: str) -> slice:
        """Where a parameter's coefficients stand among a subject's."""
        own = [i for i, coefficient in enumerate(self.coefficients) if coefficient.parameter == name]
        return slice(own[0], own[-1] + 1)

    def is_on(self, name: str) -> bool:
        return name in self.parameters or name in self.constants

    def conditions(self, trials: Trials) -> Conditions:
        return conditions_of(self.description, trials, self.levels)

    def people(self, between: Columns, count: int) -> PopulationDesign:
        """The population of `count` other people, who have these values of the between-subject variables.

        A factor left out takes the first subject's level, and a covariate its mean.
        """
        between, population = dict(between), self.population
        for variable, values in self.between.items():
            between.setdefault(variable, np.full(count, self.standards.get(variable, values)[0]))
        between = {variable: between[variable] for variable in self.between}
        by, alike = self.description.spec.population.sd_by, np.zeros(count, np.intp)
        if by and population.pooled:
            alike = np.argmax(between[Variable(by)][:, None] == self.between[Variable(by)], axis=1)
        matrix = joint_mean_matrix(self.parameters.values(), between, count)[..., population.reaches]
        return replace(population, mean_matrix=matrix, sd_index=population.sd_index[alike])

    def explicit_spec(self) -> ModelSpec:
        """The model file with every default written out, so that it means the same if defaults change."""
        spec = self.description.spec
        parameters = {p.name: p.default for p in parameters_of(self.description.race)} | spec.parameters
        priors = dict(spec.priors)
        for name, design in self.parameters.items():
            given = priors.get(name, PriorSettings()).model_dump(exclude_none=True)
            priors[name] = PriorSettings(**default_priors(design) | given)
        return spec.model_copy(update={"parameters": parameters, "priors": dict(sorted(priors.items()))})

    def window(self, deadline: Floats) -> tuple[Floats, Floats]:
        """The guess window of trials with these deadlines."""
        lower, upper = self.guess_range
        ranged = self.description.spec.data.rt_range is not None
        latest = np.where(np.isfinite(deadline), np.minimum(deadline, upper) if ranged else deadline, upper)
        return np.full_like(latest, lower), latest

    def value(self, name: str, individual: Floats, conditions: Conditions) -> Floats:
        """A parameter on its natural scale, from coefficients (..., subject, coefficient).

        Its own axes of thresholds and accumulators come before the batch, (..., condition).
        """
        batch = individual.ndim - 1
        if name in self.constants:
            return self.constants[name].reshape(self.constants[name].shape + (1,) * batch)
        design = self.parameters[name]
        matrix, offset = design.matrix(conditions.columns)
        shape = conditions.racing.shape if design.parameter.per_accumulator else (len(conditions), 1)
        own = individual[..., self.span(name)][..., conditions.subject, :]
        own = own.reshape(*own.shape[:-1], len(design.names), -1)
        linear = np.einsum("...ckp,cap->ka...c", own, np.broadcast_to(matrix, (*shape, matrix.shape[-1])))
        linear += np.broadcast_to(offset, shape).T.reshape(-1, *(1,) * (batch - 1), shape[0])
        value: Floats = natural_value(design.link, leading_axes(design.parameter), linear)
        return value

    def values(self, individual: Floats, conditions: Conditions) -> dict[str, Floats]:
        """Every parameter that is on, as `Process` takes them."""
        return {name: self.value(name, individual, conditions) for name in (*self.parameters, *self.constants)}


def natural_value(link: LinkName, axes: int, linear: Any) -> Any:
    """From (threshold, accumulator, *batch) on the link scale to a value with only its own leading `axes`."""
    return to_natural(link, linear[(0,) * (2 - axes)])


def _sample(description: Description, trials: Trials) -> Sample:
    levels = levels_in(description, trials)
    conditions = conditions_of(description, trials, levels)
    columns, subject = conditions.flat(), conditions.per_racer(conditions.subject[:, None])
    weights = conditions.per_racer(np.bincount(conditions.of_trial)[:, None])
    between: dict[Variable, Any] = {}
    count = len(trials.subjects)
    pooled = description.spec.population.pooling == "partial" and count > 1
    standards = {}
    for variable, column in columns.items():
        if (column == column[0]).all():
            raise InputError(_constant_message(description, variable, column[0], levels))
        of_subject = np.zeros(count, column.dtype)
        of_subject[subject] = column
        if (of_subject[subject] == column).all():
            between[variable] = of_subject
            if pooled and len(levels.get(variable, ())) == count > 2:
                raise InputError(
                    f"{description.key_of(variable)}: '{variable.name}' has a level for each subject. People differ "
                    f"in every coefficient already, so take it out; if it is a quantity, write linear({variable.name})."
                )
        if variable.is_covariate:
            values, counts = (of_subject, None) if variable in between else (column, weights)
            mean = float(np.average(values, weights=counts))
            standards[variable] = mean, float(np.sqrt(np.average((values - mean) ** 2, weights=counts)))
    return Sample(columns, levels, standards, between, count, pooled)


def _constant_message(description: Description, variable: Variable, value: Any, levels: Levels) -> str:
    only = f"value, {value:g}" if variable.is_covariate else f"level, '{levels[variable][value]}'"
    key = description.key_of(variable)
    name = key.removeprefix("parameters.")
    by_default = name in description.formulas and name not in description.spec.parameters
    remedy = f'It is in the default formula, so set {name} = "1".' if by_default else "Take it out."
    return f"{key}: '{variable.name}' has only one {only}, in the trials kept. {remedy}"


def _process(description: Description, trials: Trials) -> Process:
    dont_know = description.spec.data.dont_know is not None or bool((trials.response == DONT_KNOW).any())
    levels = 2 if dont_know else max(len(trials.confidence_levels), 1)
    process = Process(description.race, len(trials.responses), levels, description.spec.truncated, dont_know)
    process.check([parameter.name for parameter in description.parameters])
    if not trials.racing.all() and not description.race.maskable:
        raise InputError(f"the model '{description.race.name}' needs the same responses in every condition.")
    return process


def _guess_range(trials: Trials) -> tuple[float, float]:
    timed = trials.rt[np.isfinite(trials.rt)]
    lower, upper = trials.rt_range or (0.0, np.inf)
    return lower, upper if np.isfinite(upper) or not timed.size else slow_fence(timed)


def build_design(description: Description, trials: Trials) -> Design:
    with about(description.source):
        process, sample = _process(description, trials), _sample(description, trials)
        thresholds = process.levels - 1
        parameters, constants = {}, {}
        for parameter in description.parameters:
            name, ordered = parameter.name, parameter.link == "ordered"
            if ordered and not thresholds:
                continue
            with about(f"parameters.{name}"):
                if name in description.formulas:
                    positive = description.spec.population.distribution == "positive_normal"
                    positive &= parameter.link == "log" or name == "v"
                    parameters[name] = design_parameter(
                        parameter, description.formulas[name], sample, description.spec.fixed, thresholds, positive
                    )
                    continue
                value = description.constants[name]
                if ordered and len(value) != thresholds:
                    raise InputError(f"{process.levels} levels of confidence need a list of {thresholds} thresholds.")
                shape = (len(value), process.accumulators)
                constants[name] = np.broadcast_to(value[:, None], shape)[(0,) * (2 - leading_axes(parameter))]
        coefficients = [c for design in parameters.values() for c in design.coefficients(design.own, design.free)]
        _check_size(len(coefficients), sample.subjects)
        check_scale_in_cells(description, parameters, sample.columns)
        return Design(
            description=description,
            process=process,
            subjects=trials.subjects,
            levels=sample.levels,
            standards=sample.standards,
            between=sample.between,
            parameters=parameters,
            constants={name: np.array(value) for name, value in constants.items()},
            coefficients=tuple(coefficients),
            population=design_population(description, list(parameters.values()), coefficients, sample),
            guess_range=_guess_range(trials),
        )


def _check_size(coefficients: int, subjects: int) -> None:
    if not coefficients:
        raise InputError("every parameter is fixed, so there is nothing to estimate.")
    if coefficients > MOST_COEFFICIENTS or coefficients * subjects > MOST_COEFFICIENTS_IN_ALL:
        raise InputError(
            f"the formulas give each of {subjects} subjects {coefficients} coefficients. The limits are "
            f"{MOST_COEFFICIENTS} each and {MOST_COEFFICIENTS_IN_ALL:,} in all. {TOO_MANY_LEVELS}"
        )
