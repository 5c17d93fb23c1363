"""`Model`: a model file, from a path or from Python arguments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from racefit.data.read import read_trials
from racefit.data.trials import Trials
from racefit.design.description import Description, about, describe
from racefit.design.design import Design, build_design
from racefit.design.outcomes import check_outcomes
from racefit.design.spec import ModelSpec, make_spec, parse_spec, read_model_text
from racefit.errors import InputError
from racefit.models.race import Race


class Model:
    """A race, its formulas and priors, and how to read the data.

    Keywords are the model file's tables (`columns`, `data`, `priors`, `population`, `fixed`, ...), or parameters:
    `Model("lba", v="match", B="emphasis", columns={"subject": "id"})`.
    """

    description: Description

    def __init__(self, model: str | Race, **settings: Any) -> None:
        tables = {key: value for key, value in settings.items() if key in ModelSpec.model_fields}
        parameters = {key: value for key, value in settings.items() if key not in tables}
        race = model if isinstance(model, Race) else None
        tables["model"] = race.name if race else model
        if isinstance(given := tables.get("parameters", {}), Mapping):
            tables["parameters"] = {**given, **parameters}
        self.description = describe(make_spec(tables), race)

    @classmethod
    def of(cls, description: Description) -> Self:
        model = cls.__new__(cls)
        model.description = description
        return model

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        with about(str(path)):
            spec = parse_spec(read_model_text(Path(path)))
        return cls.of(describe(spec, source=str(path)))

    def to_toml(self) -> str:
        return self.description.spec.to_toml()

    def update(self, **changes: Any) -> Self:
        """A copy with some parameters, or some keys of its tables, changed. `None` puts back a default."""
        race = changes.pop("model", self.description.race)
        settings = self.description.spec.model_dump(exclude_defaults=True, exclude={"model"})
        for key, value in changes.items():
            if key not in ModelSpec.model_fields:
                key, value = "parameters", {key: value}
            if isinstance(value, Mapping) and isinstance(settings.get(key, {}), Mapping):
                value = {name: entry for name, entry in {**settings.get(key, {}), **value}.items() if entry is not None}
            settings[key] = value
        return type(self)(race, **{key: value for key, value in settings.items() if value is not None})

    def read(self, data: Any) -> tuple[Design, Trials]:
        """Read `data` (a frame, a file, a folder or a list of files) and lay the model over it."""
        spec = self.description.spec
        trials = (
            data if isinstance(data, Trials) else read_trials(data, spec.columns, spec.data, self.description.needs)
        )
        design = build_design(self.description, trials)
        with about(self.description.source):
            check_outcomes(design, trials)
        return design, trials

    def __repr__(self) -> str:
        return self.to_toml()


def as_model(model: Model | str | Path) -> Model:
    if not isinstance(model, Model | str | Path):
        raise InputError(f"Give a Model or the path of a model file first, not {type(model).__name__}; then the data.")
    return model if isinstance(model, Model) else Model.from_toml(model)
