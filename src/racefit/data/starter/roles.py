"""Which column plays which part, judged by its name and its contents."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from racefit.data.answers import distinct_answers
from racefit.data.conditions import bare, shared_names
from racefit.data.labels import (
    Mask,
    blank,
    column_of,
    factorized,
    having,
    is_missing_word,
    meaning,
    natural_order,
    positions,
    renamed,
    seen,
    spelled_as,
    unlisted,
    value,
)
from racefit.data.layouts import read_accuracy
from racefit.data.limits import MOST_RESPONSES
from racefit.data.rows import Rows
from racefit.data.subjects import FILE_NAME, named_like_subjects, subject_in_disguise
from racefit.data.tables import parse_numbers
from racefit.errors import InputError, listing

# Names are compared in lower case, without punctuation. Earlier patterns win.
RT = (
    r"rt(dec(conf)?)?(m?s(ecs?)?|seconds)?",
    r".*(reaction|response|resp)(time|latency).*|latency.*",
    r"(?!z|log).*rt(ms)?",
)
RESPONSE = (r"response|resp|r", r"(key|button)(press(ed)?)?|choice|answer|decision|response(key|button)|keyresp(onse)?")
STIMULUS = (r"corr(ect)?(ans(wer)?|resp(onse)?|key|button|side)|cresp", r"stim(ulus)?|s|target|direction|stim.*")
ACCURACY = (r"correct|corr|acc|accuracy|iscorrect",)
CONFIDENCE = (r"conf(idence)?(rating|level)?|certainty",)
RATING = (r"rating",)
HEADER_HINTS = ("subject", "participant", "stimulus", "response", "resp", "rt", "correct", "accuracy", "acc")
PRACTICE = re.compile(r"pra[ck]ti[cs]e.*|prac|training|warm.?up|[uü]bung", re.IGNORECASE)
LEAST_AGREEMENT = 0.6
MOST_LABELS_CONSIDERED = 1000


@dataclass
class Roles:
    """The [columns] and [data] tables as far as they are known, with remarks on their keys."""

    columns: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)

    @property
    def has_correct_answer(self) -> bool:
        return bool({"stimulus", "correct"} & set(self.columns))


def few_labelled(rows: Rows, names: list[str]) -> list[str]:
    """Those that are not clocks, counters or measurements."""
    return [name for name in names if len(factorized(rows.cells(name))[1]) <= MOST_LABELS_CONSIDERED]


def named_like(names: list[str], patterns: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(name for pattern in patterns for name in names if re.fullmatch(pattern, bare(name))))


def guess_roles(rows: Rows) -> Roles:
    """Leaves kept the rows that seem to be trials."""
    roles, names = Roles(), shared_names(rows)
    if subject := _subject(rows, names):
        roles.columns["subject"] = subject
    labelled = few_labelled(rows, names)
    _drop_practice(rows, labelled, roles)
    rt, timed = _response_times(rows, names)
    rows.exclude(~timed, "no time")

    # PsychoPy and E-Prime name a component's columns alike: key_resp.rt, key_resp.keys; Target.RT, Target.RESP.
    stem = re.escape(bare(rt).removesuffix("rt"))
    accuracy = next((n for n in named_like(names, (stem + "(corr|acc)", *ACCURACY)) if _is_accuracy(rows, n)), None)
    if accuracy:
        rows.exclude(blank(read_accuracy(rows, accuracy)), "no accuracy")
    responses = named_like(names, (stem + "(keys?|resp(onse)?)", *RESPONSE))
    response = next((name for name in responses if len(seen(_answers(rows, name), rows.kept)) > 1), None)
    others = [name for name in labelled if name not in (subject, rt, accuracy, *responses)]
    stimuli = named_like(others, (stem + "cresp", *STIMULUS))

    if response:
        _choice(rows, roles, response, accuracy, stimuli, others)
    elif ratings := named_like(names, RATING):
        _rating(rows, roles, ratings[0], stimuli)
    elif accuracy:
        roles.columns["correct"] = accuracy
    else:
        raise InputError(
            f"{rows.name}: no column looks like the response or its accuracy. There are {listing(names)}. "
            "Call one 'response' or 'correct', or write the model file by hand."
        )
    roles.columns["rt"] = rt
    if "rating" not in roles.columns and (confidence := named_like(names, CONFIDENCE)):
        roles.columns["confidence"] = confidence[0]
    if deadline := named_like(names, ("(response)?deadline",)):
        roles.data["deadline"] = deadline[0]
    return roles


def _subject(rows: Rows, names: list[str]) -> str | None:
    alike = sorted(named_like_subjects(names), key=lambda name: not bare(name).startswith(("sub", "partic")))
    for name in alike:
        column = rows.typed(name)
        pairs = pd.DataFrame({"part": rows.part, "who": column.codes})[~blank(column)].drop_duplicates()
        in_every_file = len(rows.parts) > 2 and len(pairs) == len(rows.parts) * len(column.categories)
        if 0 < len(column.categories) <= len(rows) / 2 and not (in_every_file and not bare(name).startswith("sub")):
            return name
    return FILE_NAME if alike else subject_in_disguise(rows)


def _drop_practice(rows: Rows, names: list[str], roles: Roles) -> None:
    for name in names:
        labels = list(rows.typed(name).categories)
        flags = [label for label in labels if meaning(label) in (1, "true", "yes")]
        practice = (
            flags if PRACTICE.fullmatch(bare(name).removeprefix("is")) else list(filter(PRACTICE.fullmatch, labels))
        )
        leaving = having(rows.typed(name), practice) & rows.kept
        # Were it most of the rows, it would be a condition of the experiment.
        if 0 < leaving.sum() < 0.4 * rows.kept.sum():
            roles.data.setdefault("drop", {})[name] = practice
            roles.remarks["drop"] = "these look like practice"
            rows.exclude(leaving, "practice")


def _response_times(rows: Rows, names: list[str]) -> tuple[str, Mask]:
    timed = {}
    for name in named_like(names, RT):
        times = parse_numbers(rows.cells(name), name, rows.index, np.zeros(len(rows), dtype=bool))
        if re.search(r"(?i)rt$", name) and not re.search(r"(?i:(^|[\W_])rt)$|R[Tt]$", name):
            continue  # start, effort
        if len(np.unique(times[(times > 0) & rows.kept])) > 1:
            timed[name] = (times > 0) & rows.kept
    if not timed:
        raise InputError(
            f"{rows.name}: no column looks like response times. There are {listing(names)}. "
            "Call it 'rt', or write the model file by hand."
        )
    most = max(mask.sum() for mask in timed.values())
    return next((name, mask) for name, mask in timed.items() if mask.sum() >= 0.8 * most)


def _is_accuracy(rows: Rows, name: str) -> bool:
    try:
        return "correct" in seen(read_accuracy(rows, name), rows.kept)
    except InputError:
        return False


def _answers(rows: Rows, name: str) -> pd.Categorical:
    column = renamed(rows.typed(name), lambda label: "" if is_missing_word(label) else unlisted(label))
    return spelled_as(column, distinct_answers(seen(column, rows.kept), []))


def _choice(rows: Rows, roles: Roles, name: str, accuracy: str | None, likely: list[str], others: list[str]) -> None:
    response = _answers(rows, name)
    right = having(read_accuracy(rows, accuracy), ["correct"]) if accuracy else None
    fits = {
        other: fit
        for other in dict.fromkeys([*likely, *others])
        if (fit := _as_stimulus(rows, _answers(rows, other), response, right, other in likely))
    }
    if not fits:
        if accuracy:
            roles.columns["correct"] = accuracy
        tells_stimulus = len(seen(response, rows.kept)) == 2 and name != "response"
        if not accuracy or tells_stimulus:
            roles.columns["response"] = name
        return

    stimulus = max(fits, key=lambda other: fits[other][0])
    answer_to = fits[stimulus][1]
    roles.columns |= {"stimulus": stimulus, "response": name}
    screens = ~having(_answers(rows, stimulus), answer_to)
    if screens.any():
        roles.data["keep"] = {stimulus: list(answer_to)}
        roles.remarks["keep"] = "the other rows do not look like trials"
        rows.exclude(screens, "no stimulus")
    answers = natural_order(answer_to.values())
    stray = natural_order(set(seen(response, rows.kept)) - set(answers))
    if any(meaning(label) != meaning(answer) for label, answer in answer_to.items()):
        roles.remarks["levels"] = f"paired by {'accuracy' if accuracy else 'the commonest response'}: check this"
        if len(answers) == len(answer_to) and all(value(label) is None for label in answer_to):
            roles.data["levels"] = {name: {answer: label for label, answer in answer_to.items()}}
            answers = natural_order(answer_to)
        else:
            roles.data["levels"] = {stimulus: answer_to}
    roles.data["responses"] = list(answers)
    if stray:
        roles.remarks["responses"] = f"rows with any other response ({listing(stray)}) are counted and left out"


def _as_stimulus(
    rows: Rows, column: pd.Categorical, response: pd.Categorical, right: Mask | None, is_likely: bool
) -> tuple[tuple[float, ...], dict[str, str]] | None:
    """How well a column serves as the correct answer, and the answer that each of its labels calls for."""
    both = rows.kept & ~blank(column) & ~blank(response)
    labels, answers = natural_order(seen(column, both)), seen(response, both)
    if not 2 <= len(labels) <= MOST_RESPONSES or len(answers) > 2 * MOST_RESPONSES:
        return None
    shown, given = positions(column, labels)[both], positions(response, answers)[both]
    calls_for = positions(spelled_as(column_of(labels), answers), answers)
    same_labels = bool((calls_for >= 0).all())
    if not same_labels:
        if right is None and not is_likely:
            return None
        votes = np.zeros((len(labels), len(answers)))
        np.add.at(votes, (shown, given), 1 if right is None else right[both])
        calls_for = votes.argmax(axis=1)
    agrees = calls_for[shown] == given
    score = float(np.mean(agrees if right is None else agrees == right[both]))
    # Without accuracy to check against, a column that always agrees is the response again, in other words.
    convincing = score > 0.98 if right is not None else score >= LEAST_AGREEMENT and (is_likely or score < 1)
    if len(set(calls_for)) < 2 or not (convincing or (is_likely and same_labels)):
        return None
    mapping = {label: answers[at] for label, at in zip(labels, calls_for, strict=True)}
    return (is_likely and same_labels, same_labels, score * both.sum(), -len(labels)), mapping


def _rating(rows: Rows, roles: Roles, name: str, stimuli: list[str]) -> None:
    rating = _answers(rows, name)
    points = natural_order(seen(rating, rows.kept))
    half = len(points) // 2
    sides = ["low", "high"]
    for candidate in stimuli:
        stimulus = _answers(rows, candidate)
        if len(labels := seen(stimulus, rows.kept & ~blank(rating))) == 2:
            rank = positions(rating, points)
            sides = sorted(labels, key=lambda label: rank[having(stimulus, [label]) & rows.kept & (rank >= 0)].mean())
            roles.columns["stimulus"] = candidate
            break
    if half < 1 or None in map(value, points):
        raise InputError(f"{rows.name}: '{name}' is not a scale of numbers. Write [data] rating by hand.")
    roles.columns["rating"] = name
    roles.data["rating"] = {sides[0]: list(points[half - 1 :: -1]), sides[1]: list(points[-half:])}
    roles.remarks["rating"] = "least sure first; check this"
    if len(points) % 2:
        roles.data.setdefault("drop", {})[name] = [points[half]]
