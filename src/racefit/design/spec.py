"""The model file: what it may hold, and what can be checked without data."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictStr, ValidationError

from racefit.data.formats import decoded
from racefit.data.settings import Columns, DataSettings
from racefit.errors import InputError, suggest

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


def _explain(error: Mapping[str, Any]) -> str:
    place = [str(part) for part in error["loc"]]
    if error["type"] == "extra_forbidden":
        table = _TABLES.get(place[0], ModelSpec) if len(place) > 1 else ModelSpec
        homes = [name for name, other in _TABLES.items() if place[-1] in other.model_fields and other is not table]
        hint = f"It belongs under [{homes[0]}]." if homes else suggest(place[-1], table.model_fields)
        return f"unknown key '{'.'.join(place)}'. {hint}"
    key = ".".join(place[:2] if place[:1] != ["priors"] else place[:3])
    if error["type"] == "missing":
        return f"'{key}' is missing." + (' Start the file with a line such as model = "lba".' if key == "model" else "")
    if place[:1] == ["parameters"] and len(place) > 1:
        return f"'{key}' must be a formula in quotes, or a number that fixes the parameter."
    if place[:1] == ["priors"] and len(place) == 2:
        return f"'{key}' must be a table, such as {{ mean = \"normal(0, 1)\" }}."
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
        return make_spec(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}.") from None


def read_model_text(path: Path) -> str:
    if not path.is_file():
        raise InputError("there is no such model file.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError("this is too large for a model file. The model file comes first, then the data.")
    return decoded(path.read_bytes()) or ""
