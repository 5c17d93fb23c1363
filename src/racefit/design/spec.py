"""The model file: what it may hold, and what can be checked without data."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictStr, ValidationError

from racefit.data.formats import decoded
from racefit.data.settings import Columns, DataSettings
from racefit.errors import InputError, suggest
from racefit.models.process import parameters_of
from racefit.models.registry import RACES

LARGEST_FILE = 1_000_000


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PriorSettings(_Table):
    mean: str | None = None
    effect: str | None = None
    sd: str | None = None


class PopulationSettings(_Table):
    covariance: Literal["diagonal", "full"] = "diagonal"
    distribution: Literal["normal", "positive_normal"] = "normal"
    pooling: Literal["partial", "none"] = "partial"
    sd_by: str | None = None
    lkj: float = Field(default=2.0, ge=0.5, le=1000)


class ModelSpec(_Table):
    model: str
    truncated: bool = True
    columns: Columns = Columns()
    data: DataSettings = DataSettings()
    parameters: dict[str, StrictStr | StrictFloat | list[StrictFloat]] = {}
    fixed: dict[str, StrictFloat] = {}
    accumulator_columns: dict[str, dict[str, str]] = {}
    priors: dict[str, PriorSettings] = {}
    population: PopulationSettings = PopulationSettings()

    def to_toml(self) -> str:
        import tomli_w

        return tomli_w.dumps(self.model_dump(mode="json", exclude_defaults=True, exclude_none=True))


_TABLES: dict[str, type[BaseModel]] = {
    "columns": Columns,
    "data": DataSettings,
    "priors": PriorSettings,
    "population": PopulationSettings,
}


def home_of(key: str) -> str | None:
    """Where a key of this name belongs, if anywhere."""
    if key in ("model", "truncated"):
        return "It belongs at the top of the file, above every [table]."
    if key in PriorSettings.model_fields:
        return f'It belongs in a prior, such as v = {{ {key} = "..." }} under [priors].'
    homes = [name for name, table in _TABLES.items() if key in table.model_fields]
    return f"It belongs under [{homes[0]}]." if homes else None


def _unknown_key(place: list[str]) -> str:
    table = _TABLES[place[0]] if len(place) > 1 else ModelSpec
    is_parameter = any(place[-1] == p.name for race in RACES.values() for p in parameters_of(race))
    hint = "It belongs under [parameters]." if is_parameter else home_of(place[-1])
    return f"unknown key '{'.'.join(place)}'. {hint or suggest(place[-1], table.model_fields)}"


def _explain(error: Mapping[str, Any]) -> str:
    place, given = [str(part) for part in error["loc"]], error["input"]
    if error["type"] == "extra_forbidden":
        return _unknown_key(place)
    key = ".".join(place[: 3 if place[:1] in (["priors"], ["accumulator_columns"]) else 2])
    match place:
        case ["model"]:
            return "'model' must name the race. Start the file with a line such as model = \"lba\"."
        case ["parameters", name, *_]:
            hint = home_of(name) or "".join(
                f"Did you mean '{t}'?" for t in get_close_matches(name, ModelSpec.model_fields, 1, 0.8)
            )
            return f"'{key}' must be a formula in quotes, or a number that fixes the parameter. {hint}".rstrip()
        case ["priors", name]:
            prior = given if isinstance(given, str) else "normal(0, 1)"
            return f"'{key}' must say which prior it is: mean, effect or sd. Write {name} = {{ mean = \"{prior}\" }}."
        case ["priors", _, _]:
            return f"'{key}' must be a prior in quotes, such as \"normal(0, 1)\". To fix a value, use [parameters]."
        case ["accumulator_columns", name, *_]:
            return f'\'{key}\' must name a column for each response: {name} = {{ left = "column", right = "other" }}.'
        case ["data", "rating", _, _] if isinstance(given, list | tuple):
            return f"'{key}' takes one label for each level. To merge ratings, give them one name in [data] levels."
        case [_] if error["type"] in ("dict_type", "model_type"):
            return f"'{key}' must be a table, with its keys under a line [{key}]."
    return f"'{key}': {error['msg'].removeprefix('Value error, ').rstrip('.')}."


def make_spec(settings: Mapping[str, Any]) -> ModelSpec:
    try:
        return ModelSpec.model_validate(settings)
    except ValidationError as error:
        # A misspelt key is the cause of the missing one that comes with it.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(_explain(first)) from None


def parse_spec(text: str) -> ModelSpec:
    try:
        settings = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        number, lines = re.search(r"at line (\d+)", str(error)), text.split("\n")
        shown = f" The line is: {lines[int(number[1]) - 1].strip()[:80]!r}." if number else ""
        raise InputError(
            f"this is not valid TOML: {error}.{shown} Text, formulas and keys with brackets need straight quotes, "
            "and no key or table may come twice."
        ) from None
    return make_spec(settings)


def read_model_text(path: Path) -> str:
    if not path.is_file():
        raise InputError("there is no such model file.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError("this is too large for a model file. The model file comes first, then the data.")
    return decoded(path.read_bytes()) or ""
