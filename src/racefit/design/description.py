"""A model file joined to its race: formulas, fixed values and what they ask of the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from racefit.data.parts import plain_name
from racefit.data.trials import Needs
from racefit.design.cell_keys import owner
from racefit.design.formula import MATCH, Term, Variable, parse_formula
from racefit.design.priors import Prior
from racefit.design.spec import ModelSpec, home_of
from racefit.errors import InputError, listing, suggest
from racefit.models.links import to_link
from racefit.models.process import Process, parameters_of
from racefit.models.race import Floats, Parameter, Race
from racefit.models.registry import RACES

__all__ = ["RANGES", "Description", "about", "describe", "owner"]

MAY_BE_ZERO = ("A", "t0", "v")
RANGES = {"log": "above 0", "logit": "between 0 and 1", "atanh": "between -1 and 1", "ordered": "rising from 0 to 1"}


@contextmanager
def about(place: str) -> Iterator[None]:
    """Name the file or key that an error concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def checked_value(parameter: Parameter, value: float | list[float]) -> Floats:
    values = np.atleast_1d(np.asarray(value, float))
    if values.size != 1 and parameter.link != "ordered":
        raise InputError("give one number. To fix single cells, use the [fixed] table.")
    with np.errstate(all="ignore"):
        if values.size and np.isfinite(to_link(parameter.link, values)).all():
            return values
    raise InputError(f"{parameter.name} must be {RANGES.get(parameter.link, 'finite')}, not {value}.")


@dataclass(frozen=True)
class Description:
    spec: ModelSpec
    race: Race
    formulas: dict[str, tuple[Term, ...]]
    constants: dict[str, Floats]
    """Fixed parameters. Add-ons that are off are in neither table."""
    source: str = ""
    """The model file's name, for messages."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that are switched on."""
        return tuple(p for p in parameters_of(self.race) if p.name in self.formulas or p.name in self.constants)

    @property
    def variables(self) -> tuple[Variable, ...]:
        used = [variable for terms in self.formulas.values() for term in terms for variable in term]
        by = self.spec.population.sd_by
        return tuple(dict.fromkeys([*used, Variable(by)] if by else used))

    def key_of(self, variable: Variable) -> str:
        """The first key of the model file that uses `variable`."""
        users = [name for name, terms in self.formulas.items() if any(variable in term for term in terms)]
        return f"parameters.{users[0]}" if users else "population.sd_by"

    def columns_of(self, variable: Variable) -> dict[str, str] | None:
        """The column for each response, if `variable` is a covariate of the accumulators."""
        return self.spec.accumulator_columns.get(variable.column) if variable.is_covariate else None

    def is_per_accumulator(self, variable: Variable) -> bool:
        return variable.is_built_in or variable.function == "matches" or self.columns_of(variable) is not None

    @property
    def needs(self) -> Needs:
        read = [variable for variable in self.variables if not variable.is_built_in]
        covariates = [
            column for v in read if v.is_covariate for column in (self.columns_of(v) or {"": v.column}).values()
        ]
        return Needs(
            factors=tuple(dict.fromkeys(variable.column for variable in read if not variable.is_covariate)),
            covariates=tuple(dict.fromkeys(covariates)),
            answers=tuple(variable.column for variable in read if variable.function == "matches"),
            stimulus=Variable(MATCH) in self.variables,
            confidence=self.race.confidence and self.spec.data.dont_know is None,
            screen_by_default=all(parameter.name != "guess" for parameter in self.parameters),
        )


def describe(spec: ModelSpec, race: Race | None = None, source: str = "") -> Description:
    """Check all that can be checked without data. `race` is given for a user's own."""
    with about(source):
        if race is None and spec.model.lower() not in RACES:
            is_path = spec.model.lower().endswith(".toml")
            hint = "To read a model file, use Model.from_toml." if is_path else suggest(spec.model, RACES)
            raise InputError(f"model: '{spec.model}' is not a model. {hint}")
        race = race or RACES[spec.model.lower()]
        with about("truncated"):
            Process(race, race.accumulators or 2, truncated=spec.truncated)
        table = {parameter.name: parameter for parameter in parameters_of(race)}
        for name in spec.parameters:
            if name not in table:
                hint = home_of(name) or suggest(name, table)
                raise InputError(f"parameters.{name}: the model '{race.name}' has no parameter '{name}'. {hint}")
        description = Description(spec, race, {}, {}, source)
        for name, parameter in table.items():
            with about(f"parameters.{name}"):
                _add(description, parameter, spec.parameters.get(name, parameter.default))
        _check_fixed_cells(description, table)
        _check_scale(description)
        _check_priors(description, table)
        return description


def _add(description: Description, parameter: Parameter, setting: str | float | list[float]) -> None:
    name = parameter.name
    if isinstance(setting, str):
        description.formulas[name] = parse_formula(setting)
        for variable in (variable for term in description.formulas[name] for variable in term):
            _check_predictor(description, variable)
            if description.is_per_accumulator(variable) and not parameter.per_accumulator:
                raise InputError(f"{name} belongs to the whole race, so it cannot depend on '{variable.name}'.")
    elif setting == 0 and parameter.default == 0 and parameter.link != "identity":
        return
    elif setting == 0 and name in MAY_BE_ZERO:
        description.constants[name] = np.zeros(1)
    else:
        description.constants[name] = checked_value(parameter, setting)


def _check_predictor(description: Description, variable: Variable) -> None:
    columns, column = description.spec.columns, variable.column
    if column in description.spec.accumulator_columns:
        if not variable.is_covariate:
            raise InputError(f"'{column}' is in [accumulator_columns], which holds numbers. Write linear({column}).")
        return
    answers, confidence = ["response", columns.response, columns.rating], [columns.confidence]
    instead: dict[str, list[str | None]] = {
        "Use accumulator for the response that an accumulator stands for, or ": answers,
        "Use match for the correct and the wrong accumulator, or ": ["correct", columns.correct],
        "Use ": ["rt", columns.rt, *confidence * description.race.confidence],
    }
    for remedy, names in instead.items():
        if plain_name(column) in {plain_name(name) for name in names if name} - {plain_name(columns.stimulus)}:
            raise InputError(
                f"'{column}' is what the model predicts, so no formula can use it. {remedy}previous({column})."
            )


def _check_priors(description: Description, table: dict[str, Parameter]) -> None:
    for key, priors in description.spec.priors.items():
        name = owner(key)
        if name in table and name not in description.formulas and name not in description.constants:
            raise InputError(f'priors.{key}: {name} is off. To estimate it, add {name} = "1" under [parameters].')
        for kind, text in priors.model_dump(exclude_none=True).items():
            with about(f"priors.{key}.{kind}"):
                if Prior.parse(text).form.lower < 0 and kind == "sd":
                    raise InputError("an SD is positive. Use half_t, half_normal, gamma or the like.")


def _check_fixed_cells(description: Description, table: dict[str, Parameter]) -> None:
    for key, value in description.spec.fixed.items():
        with about(f"fixed.{key}"):
            name = owner(key)
            if name.rstrip("0123456789") not in table and name not in table:
                raise InputError(f"the model has no parameter '{name}'. {suggest(name, table)}")
            if name not in description.formulas or "[" not in key or table[name].link == "ordered":
                raise InputError(
                    'name a cell of a parameter that has a formula, such as "sv[match=no]" = 1 with '
                    'sv = "0 + match". Thresholds d, and whole parameters, are fixed under [parameters].'
                )
            checked_value(table[name], value)


def _check_scale(description: Description) -> None:
    candidates = description.race.scale_parameters
    anchors = [name for name, value in description.constants.items() if value.any()]
    anchors += [owner(key) for key, value in description.spec.fixed.items() if value]
    if candidates and not set(candidates) & set(anchors):
        first = candidates[0]
        raise InputError(
            f"parameters.{first}: the scale of evidence is not fixed: multiplying {listing(candidates)} by any number "
            f'gives the same predictions. Set {first} = 1, without quotes, or write {first} = "0 + match" and add '
            f'"{first}[match=no]" = 1 under [fixed].'
        )
