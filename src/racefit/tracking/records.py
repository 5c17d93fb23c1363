"""What a browser may send, and what is kept about a participant."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from racefit.tracking.plan import SEEDS, PlannedTrial
from racefit.tracking.settings import Label, Procedure, Strict

Hand = Literal["left", "right"]
Seconds = Annotated[float, Field(ge=0, le=1e8)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Position = Annotated[float, Field(ge=-1000, le=1000)]


class Enrolment(Strict):
    participant: Label
    group: Label | None = None
    hand: Hand


class Decision(Strict):
    """The answer to one probe. Dots count from 0, and those below the trial's load are its targets."""

    dot: Count
    x: Position
    y: Position
    response: Literal["target", "nontarget"]
    rt: Seconds


class Signal(Strict):
    """One showing of the detection frame. The onset counts from the start of tracking; a miss has no RT."""

    onset: Seconds
    rt: Seconds | None


class Quality(Strict):
    restarts: Count
    dropped_frames: Count
    longest_frame: Seconds
    refresh_rate: float = Field(ge=0, le=1e6)
    focus_lost: Count
    pixel_ratio: float = Field(gt=0, le=100)


class TrialResult(Strict):
    seed: int = Field(ge=0, lt=SEEDS)
    decisions: list[Decision] = Field(max_length=50)
    signals: list[Signal] = Field(max_length=400)
    false_alarms: list[Seconds] = Field(max_length=3000)
    quality: Quality


@dataclass(frozen=True)
class Record:
    """One run through the experiment. Whoever holds one of its keys can add to it; the ID alone gives no access."""

    id: int
    participant: str
    group: str | None
    hand: Hand
    procedure_id: int
    procedure: Procedure
    plan: list[PlannedTrial]
    completion_code: str
    completion_url: str | None
    started: str
    done: int

    @property
    def person(self) -> str:
        """The same for records that claim one ID, even if it was typed once as p01 and once as P01."""
        return self.participant.casefold()

    @property
    def finished(self) -> bool:
        return self.done == len(self.plan)

    def objection(self, number: int, result: TrialResult) -> str | None:
        """Why `result` cannot be this record's trial `number`, if it cannot."""
        design, detection = self.procedure.design, self.procedure.detection
        if not 1 <= number <= len(self.plan):
            return "There is no such trial."
        if result.seed != self.plan[number - 1].seed_after(result.quality.restarts):
            return "This is not the trial that was planned."
        dots = [decision.dot for decision in result.decisions]
        if len(dots) != design.probes or max(dots) >= self.procedure.dots.count:
            return "These are not the probes that were planned."
        if len(set(dots)) < len(dots) and not design.repeat_probes:
            return "A dot was probed twice."
        if result.signals and not detection.enabled:
            return "This experiment has no detection task."
        if any(signal.rt is not None and signal.rt > detection.deadline for signal in result.signals):
            return "A detection response came after the deadline."
        return None


@dataclass(frozen=True)
class StoredTrial:
    record_id: int
    number: int
    stored: str
    result: TrialResult
