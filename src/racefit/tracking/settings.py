"""The experiment's settings. The defaults are Innes and Kuhne's. Times are in seconds, and lengths in CSS pixels."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from racefit.errors import InputError, listing

# Valid both here and in the page's form. Without ' and ~, no label can pass for one that the export has marked.
LABEL_PATTERN = r"[\p{L}\p{N}_ .@+=\-]{1,64}"
LABEL_RULE = "1 to 64 letters, digits, spaces or the signs _ . @ + = - and nothing else."

Label = Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{LABEL_PATTERN}$")]
Colour = Annotated[str, StringConstraints(pattern="^#[0-9a-fA-F]{6}$")]
Letter = Annotated[str, StringConstraints(pattern="^[A-Za-z]$", to_upper=True)]
Load = Annotated[int, Field(ge=0)]
Interval = Annotated[float, Field(ge=0.3, le=60)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Design(Strict):
    loads: list[Load] = Field(default=[0, 1, 4], min_length=1, max_length=10)
    blocks_per_load: int = Field(default=3, ge=1, le=10)
    trials_per_block: int = Field(default=10, ge=1, le=50)
    practice_load: Load = 2
    practice_trials: int = Field(default=3, ge=0, le=50)
    probes: int = Field(default=5, ge=1, le=50)
    repeat_probes: bool = False


class Dots(Strict):
    count: int = Field(default=10, ge=1, le=50)
    diameter: float = Field(default=14, ge=1, le=200)
    area_radius: float = Field(default=150, ge=10, le=1000)
    frame_rate: float = Field(default=15, ge=1, le=60)
    step: float = Field(default=3, gt=0)
    max_turn: float = Field(default=15, ge=0, le=180)


class Timing(Strict):
    encoding: float = Field(default=3, ge=0.1, le=60)
    tracking: float = Field(default=15, ge=0.1, le=120)
    probe_gap: float = Field(default=0, ge=0, le=10)


class Detection(Strict):
    enabled: bool = True
    interval: list[Interval] = Field(default=[2.0, 4.0], min_length=2, max_length=2)
    interval_from: Literal["onset", "offset"] = "onset"
    duration: float = Field(default=1, ge=0.05)
    deadline: float = Field(default=2, gt=0)

    @model_validator(mode="after")
    def _one_signal_at_a_time(self) -> Self:
        if not self.duration <= self.deadline <= self.interval[0] <= self.interval[1]:
            raise ValueError(
                "a response must belong to one frame, so keep duration ≤ deadline ≤ shortest interval ≤ longest "
                f"interval; they are {self.duration:g}, {self.deadline:g}, {self.interval[0]:g}, {self.interval[1]:g}"
            )
        return self


class Colours(Strict):
    background: Colour = "#ffffff"
    dot: Colour = "#e02020"
    target: Colour = "#1450e6"
    probe: Colour = "#000000"
    frame: Colour = "#e02020"


class HandKeys(Strict):
    target: Letter
    nontarget: Letter
    detect: Letter

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({self.target, self.nontarget, self.detect}) < 3:
            raise ValueError("the three keys must differ")
        return self


class Keys(Strict):
    right: HandKeys = HandKeys(target="P", nontarget="O", detect="T")
    left: HandKeys = HandKeys(target="Q", nontarget="W", detect="Y")


class Procedure(Strict):
    """All that shapes a participant's trials. It is stored with their record, and their browser gets a copy."""

    design: Design = Design()
    dots: Dots = Dots()
    timing: Timing = Timing()
    detection: Detection = Detection()
    colours: Colours = Colours()
    keys: Keys = Keys()

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        design, dots, detection = self.design, self.dots, self.detection
        if len(set(design.loads)) < len(design.loads):
            raise ValueError("design.loads repeats a load; raise design.blocks_per_load instead")
        if max(design.loads) > dots.count or (design.practice_trials and design.practice_load > dots.count):
            raise ValueError(f"design.loads and design.practice_load cannot exceed dots.count ({dots.count})")
        if design.probes > dots.count and not design.repeat_probes:
            raise ValueError(f"design.probes cannot exceed dots.count ({dots.count}) without design.repeat_probes")
        if dots.step + dots.diameter / 2 >= dots.area_radius:
            raise ValueError("dots.area_radius must exceed dots.step plus half of dots.diameter")
        if detection.enabled and detection.interval[0] + detection.deadline >= self.timing.tracking:
            raise ValueError(
                "no detection frame would fit: timing.tracking must exceed the shortest detection.interval plus "
                "detection.deadline. Change these, or set detection.enabled = false"
            )
        return self


class Study(Strict):
    """How people get in and out. The completion code and link stay on the server until they are earned."""

    title: str = Field(default="Tracking experiment", max_length=200)
    welcome: str = Field(default="", max_length=10_000)
    id_parameters: list[Label] = ["PROLIFIC_PID", "workerId", "id"]
    groups: list[Label] = []
    completion_code: Label | None = None
    completion_url: str | None = Field(default=None, pattern="^https?://")
    max_participants: int = Field(default=5000, ge=1)


class Settings(Procedure):
    study: Study = Study()

    @property
    def procedure(self) -> Procedure:
        return Procedure.model_validate(self.model_dump(exclude={"study"}))

    def for_preview(self) -> "Settings":
        """The same experiment with one short trial in each condition."""
        short = self.model_dump()
        short["design"].update(blocks_per_load=1, trials_per_block=1, practice_trials=0)
        one_frame = self.detection.interval[1] + self.detection.deadline + 0.1
        short["timing"]["tracking"] = min(self.timing.tracking, one_frame)
        short["study"]["completion_url"] = None
        return Settings.model_validate(short)


def read_settings(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = f"there is no such setting. This table takes {listing(_names_in(problem['loc'][:-1]))}"
        raise InputError(f"{path}: {key + ': ' if key else ''}{message}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a TOML file: {error}") from None


def _names_in(table: tuple[int | str, ...]) -> list[str]:
    defaults = Settings().model_dump()
    for name in table:
        defaults = defaults[str(name)]
    return list(defaults)
