"""The database as tidy tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from racefit.tracking.plan import PRACTICE_BLOCK
from racefit.tracking.records import Quality, Record, StoredTrial

NO_GROUP = "ungrouped"
PERSON = ["subject", "group", "record"]
TRIAL = [*PERSON, "phase", "block", "trial", "load"]

Row = dict[str, Any]


@dataclass(frozen=True)
class Tables:
    participants: pd.DataFrame
    trials: pd.DataFrame
    decisions: pd.DataFrame
    detections: pd.DataFrame
    false_alarms: pd.DataFrame

    def detection_summary(self, by: list[str]) -> pd.DataFrame:
        """Hits, misses and false alarms in the test trials of main records."""
        summary = (
            analysed(self.detections)
            .groupby(by)
            .agg(signals=("hit", "size"), hits=("hit", "sum"), mean_rt=("rt", "mean"), median_rt=("rt", "median"))
        )
        summary.insert(2, "misses", summary["signals"] - summary["hits"])
        summary.insert(3, "hit_rate", summary["hits"] / summary["signals"])
        return summary.join(analysed(self.trials).groupby(by)["false_alarms"].sum()).reset_index()


def analysed(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["phase"] == "test") & (table["record"] == "main")]


def by_subject(records: Sequence[Record]) -> dict[str, Record]:
    """Records by a name that never changes: the ID, with ~2, ~3, … for later records that claim the same one."""
    seen: Counter[str] = Counter()
    subjects = {}
    for record in records:
        seen[record.person] += 1
        count = seen[record.person]
        subjects[record.participant if count == 1 else f"{record.participant}~{count}"] = record
    return subjects


def tabulate(records: Sequence[Record], stored_trials: Sequence[StoredTrial]) -> Tables:
    people = _people(records)
    by_id = {record.id: record for record in records}
    trials: list[Row] = []
    decisions: list[Row] = []
    detections: list[Row] = []
    false_alarms: list[Row] = []
    for stored in stored_trials:
        record, result = by_id[stored.record_id], stored.result
        plan = record.plan[stored.number - 1]
        phase = "practice" if plan.block == PRACTICE_BLOCK else "test"
        trial = people[record.id] | result.quality.model_dump()
        trial |= {"phase": phase, "block": plan.block, "trial": stored.number, "load": plan.load}
        counts = {"misses": sum(signal.rt is None for signal in result.signals), "signals": len(result.signals)}
        trials.append(
            trial | counts | {"seed": result.seed, "false_alarms": len(result.false_alarms), "stored": stored.stored}
        )
        for probe, decision in enumerate(result.decisions, start=1):
            stimulus = "target" if decision.dot < plan.load else "nontarget"
            scored = {"probe": probe, "stimulus": stimulus, "correct": int(decision.response == stimulus)}
            decisions.append(trial | scored | decision.model_dump())
        for number, signal in enumerate(result.signals, start=1):
            hit = signal.rt is not None
            answer = {"stimulus": "frame", "response": "frame" if hit else None, "hit": int(hit)}
            window = {"signal": number, "deadline": record.procedure.detection.deadline}
            detections.append(trial | window | answer | signal.model_dump())
        false_alarms += [trial | {"time": time} for time in result.false_alarms]

    flags = ["dropped_frames", "focus_lost"]
    trial_table = _table(trials, "seed", "signals", "misses", "false_alarms", *Quality.model_fields, "stored")
    decision_table = _table(decisions, "probe", "dot", "x", "y", "stimulus", "response", "rt", "correct", *flags)
    detection_table = _table(detections, "signal", "onset", "stimulus", "response", "rt", "hit", "deadline", *flags)
    detection_table["rt"] = detection_table["rt"].astype(float)
    return Tables(
        participants=_participants(records, people, trial_table, decision_table, detection_table),
        trials=trial_table,
        decisions=decision_table,
        detections=detection_table,
        false_alarms=_table(false_alarms, "time"),
    )


def _table(rows: list[Row], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[*TRIAL, *columns])


def _people(records: Sequence[Record]) -> dict[int, Row]:
    """Who each record is. Of those with one ID, the first to get furthest is the main one, so nobody counts twice."""
    main: dict[str, Record] = {}
    for record in sorted(records, key=lambda record: (not record.finished, 0 if record.finished else -record.done)):
        main.setdefault(record.person, record)
    return {
        record.id: {
            "subject": subject,
            "group": record.group or NO_GROUP,
            "record": "main" if main[record.person] is record else "extra",
        }
        for subject, record in by_subject(records).items()
    }


def _participants(
    records: Sequence[Record],
    people: dict[int, Row],
    trials: pd.DataFrame,
    decisions: pd.DataFrame,
    detections: pd.DataFrame,
) -> pd.DataFrame:
    columns = ["participant", "hand", "settings", "trials_done", "trials_planned", "completion_code", "started"]
    table = pd.DataFrame(
        [
            [
                *people[record.id].values(),
                record.participant,
                record.hand,
                record.procedure_id,
                record.done,
                len(record.plan),
                record.completion_code if record.finished else None,
                record.started,
            ]
            for record in records
        ],
        columns=[*PERSON, *columns],
    )
    return table.assign(
        last_trial=table["subject"].map(trials.groupby("subject")["stored"].last()),
        accuracy=table["subject"].map(decisions[decisions["phase"] == "test"].groupby("subject")["correct"].mean()),
        hit_rate=table["subject"].map(detections[detections["phase"] == "test"].groupby("subject")["hit"].mean()),
    )
