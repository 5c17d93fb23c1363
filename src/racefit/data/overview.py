"""How the data were read, for a person to check before fitting."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from racefit.data.labels import natural_order
from racefit.data.trials import DONT_KNOW, MISSED, NO_ANSWER, Trials
from racefit.errors import counted, first_of, listing

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds"}
MOST_ROWS_SHOWN = 30
MOST_NAMED = 8
CHANCE_LEVEL_P = 0.05
FEWEST_TRIALS_TO_JUDGE = 10


@dataclass(frozen=True, eq=False)
class Overview:
    trials: Trials
    subjects: pd.DataFrame
    """subject, trials, excluded, missed, accuracy, fastest, median, slowest, at_chance."""
    cells: pd.DataFrame
    """A column for each factor; subjects, trials, fewest (of one subject), accuracy, fastest, median, slowest."""
    exclusions: pd.DataFrame
    """reason, rows, subjects (how many), most (the subjects who lost most, with their counts)."""

    @property
    def at_chance(self) -> list[str]:
        """Subjects whose accuracy is not above guessing (one-sided binomial test at 5%)."""
        return list(self.subjects["subject"][self.subjects["at_chance"]])

    def text(self) -> str:
        sections = [self._totals(), self._cells(), self._subjects(), self._exclusions(), self._warnings()]
        whole = "\n\n".join("\n".join(lines) for lines in sections if lines)
        # Labels come from other people's files, and a terminal obeys control characters.
        return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in whole)

    def _totals(self) -> list[str]:
        trials = self.trials
        timed, scored = trials.rt[~np.isnan(trials.rt)], _accuracy(trials)
        files = f" from {listing(trials.sources)}" if trials.sources else ""
        lines = [
            f"{counted(len(trials), 'trial')} of {counted(len(trials.subjects), 'subject')}{files}.",
            f"Responses: {_shares(trials.responses, trials.response)}.",
        ]
        if trials.confidence_levels:
            levels = _shares(trials.confidence_levels, trials.confidence[trials.response >= 0] - 1)
            lines.append(f"Confidence, lowest first: {levels}.")
        if not np.isnan(scored).all():
            lines.append(f"Accuracy: {np.nanmean(scored):.1%}.")
        if len(timed):
            lines.append(
                f"Response times were read as {UNIT_NAMES[trials.rt_unit]}: {timed.min():.3f} to {timed.max():.3f} s, "
                f"median {np.median(timed):.3f} s, mean {timed.mean():.3f} s."
            )
        special = {
            "Missed the deadline, and fitted as slower than it": trials.response == MISSED,
            "Don't know": trials.response == DONT_KNOW,
            "No correct answer": trials.stimulus == NO_ANSWER,
        }
        return lines + [f"{title}: {counted(rows.sum(), 'trial')}." for title, rows in special.items() if rows.any()]

    def _cells(self) -> list[str]:
        factors = self.trials.factors
        if factors.columns.empty:
            return []
        if len(self.cells) <= MOST_ROWS_SHOWN:
            return ["Cells ('fewest' is the least that one subject has)", _shown(self.cells)]
        title = f"{len(self.cells):,} cells of {self.cells['trials'].min():,} to {self.cells['trials'].max():,} trials"
        return [title + ". By factor:", *(_shown(_cells(self.trials, [name])) for name in factors.columns)]

    def _subjects(self) -> list[str]:
        table = self.subjects.drop(columns="at_chance")
        table = table.drop(columns=[name for name in ("excluded", "missed") if not table[name].any()])
        if len(table) <= MOST_ROWS_SHOWN:
            return ["Subjects", _shown(table)]
        spread = table.drop(columns="subject").quantile([0, 0.25, 0.5, 0.75, 1], interpolation="nearest")
        spread.insert(0, "", ["lowest", "quartile 1", "median", "quartile 3", "highest"])
        return [f"Across the {len(table):,} subjects", _shown(spread)]

    def _exclusions(self) -> list[str]:
        if self.exclusions.empty:
            return ["No rows were excluded."]
        return [f"Not fitted: {counted(self.exclusions['rows'].sum(), 'row')}"] + [
            f"  {reason}: {rows:,}" + (f" (subject {most})" if most else "")
            for reason, rows, most in self.exclusions[["reason", "rows", "most"]].to_numpy()
        ]

    def _warnings(self) -> list[str]:
        table = self.subjects
        guessing = table[table["at_chance"]].sort_values("accuracy", kind="stable")
        gone = natural_order(set(self.trials.excluded["subject"]) - {"", *self.trials.subjects})
        few = table["subject"][table["trials"] < FEWEST_TRIALS_TO_JUDGE]
        lines = []
        if len(guessing):
            named = [
                f"{who} ({share:.0%})" for who, share in zip(guessing["subject"], guessing["accuracy"], strict=True)
            ]
            lines.append(
                f"Not above chance: {counted(len(named), 'subject')}: {first_of(named, 3 * MOST_NAMED)}. "
                "They are fitted unless you leave them out with [data] drop. "
                "Far below chance usually means swapped keys."
            )
        if gone:
            lines.append(f"No trials are left of subject {listing(gone)}.")
        if len(few):
            lines.append(f"Too few trials to fit (under {FEWEST_TRIALS_TO_JUDGE}): subject {listing(few)}.")
        if (table["accuracy"] == 1).all():
            lines.append("There are no errors, so the data say little about the losing accumulators.")
        return lines


def overview(trials: Trials) -> Overview:
    return Overview(trials, _subjects(trials), _cells(trials, list(trials.factors.columns)), _exclusions(trials))


def _accuracy(trials: Trials) -> np.ndarray:
    scored = (trials.response >= 0) & (trials.stimulus != NO_ANSWER) & (len(trials.responses) > 1)
    return np.where(scored, trials.response == trials.stimulus, np.nan)


def _performance(trials: Trials, group: np.ndarray) -> pd.DataFrame:
    groups = pd.DataFrame({"correct": _accuracy(trials), "rt": trials.rt}).groupby(group)
    return groups.agg(
        accuracy=("correct", "mean"), fastest=("rt", "min"), median=("rt", "median"), slowest=("rt", "max")
    )


def _subjects(trials: Trials) -> pd.DataFrame:
    from scipy.special import bdtrc

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(trials.subject, values, len(trials.subjects))

    correct = _accuracy(trials)
    scored, right = total(~np.isnan(correct)).astype(int), total(correct == 1)
    chance = total(~np.isnan(correct) / trials.racing.sum(axis=1)) / np.maximum(scored, 1)
    lost = trials.excluded.groupby("subject")["count"].sum()
    table = pd.DataFrame(
        {
            "subject": trials.subjects,
            "trials": np.bincount(trials.subject, minlength=len(trials.subjects)),
            "excluded": [int(lost.get(subject, 0)) for subject in trials.subjects],
            "missed": total(trials.response == MISSED).astype(int),
        }
    ).join(_performance(trials, trials.subject))
    table["at_chance"] = (scored >= FEWEST_TRIALS_TO_JUDGE) & (bdtrc(right - 1, scored, chance) > CHANCE_LEVEL_P)
    return table


def _cells(trials: Trials, factors: list[str]) -> pd.DataFrame:
    labels = trials.factors.reindex(range(len(trials)))[factors]
    cell = labels.groupby(factors, observed=True).ngroup().to_numpy() if factors else np.zeros(len(trials), dtype=int)
    per_subject = pd.Series(cell).groupby([cell, trials.subject]).size().groupby(level=0)
    counts = per_subject.agg(subjects="size", trials="sum", fewest="min").join(_performance(trials, cell))
    levels = labels.iloc[np.unique(cell, return_index=True)[1]].reset_index(drop=True)
    return levels.rename(columns={name: f"{name} (factor)" for name in counts}).join(counts)


def _exclusions(trials: Trials) -> pd.DataFrame:
    rows = []
    for reason, lost in trials.excluded.groupby("reason"):
        people = lost[lost["subject"] != ""].sort_values("count", ascending=False, kind="stable")
        most = [f"{subject}: {count:,}" for subject, count in zip(people["subject"], people["count"], strict=True)]
        rows.append((reason, int(lost["count"].sum()), len(people), first_of(most, MOST_NAMED)))
    table = pd.DataFrame(rows, columns=["reason", "rows", "subjects", "most"])
    return table.sort_values("rows", ascending=False, kind="stable", ignore_index=True)


def _shown(table: pd.DataFrame) -> str:
    shown = table.dropna(axis="columns", how="all").head(MOST_ROWS_SHOWN)
    lines = shown.to_string(index=False, float_format="{:.3f}".format, na_rep="", max_colwidth=30).splitlines()
    more = [f"and {len(table) - len(shown)} more"] if len(shown) < len(table) else []
    return "\n".join("  " + line for line in lines + more)


def _shares(labels: tuple[str, ...], codes: np.ndarray) -> str:
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    return ", ".join(f"{label} ({count / max(len(codes), 1):.0%})" for label, count in zip(labels, counts, strict=True))
