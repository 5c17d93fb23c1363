"""Any input gives sound trials or an InputError."""

import contextlib
import json
import tomllib

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from racefit.data.export import as_user_table
from racefit.data.overview import overview
from racefit.data.read import read_design, read_trials
from racefit.data.settings import Columns, DataSettings
from racefit.data.starter.propose import propose
from racefit.data.trials import MISSED, Needs
from racefit.errors import InputError
from tests.data.samples import experiment, read

seeded = settings(
    settings.default,
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
DATA = experiment(each=4).assign(confidence=[1, 2, 3] * 4, rating=[1, 2, 3, 4] * 3, acc=[1, 1, 0] * 4, x=range(1, 13))
NAMES = st.sampled_from(list(DATA))
LABELS = st.sampled_from(
    ["", "NA", "left", "Left", "right", "speed", "0", "1", "1.0", "-1", "999", "1,5", "1..3", "1e999"]
)
CELLS = st.one_of(LABELS, st.none(), st.floats(), st.integers(), st.booleans(), st.text(max_size=3), st.just([1, 2]))
PREDICTORS = st.lists(st.sampled_from(["cue", "x", "stimulus"]), max_size=2, unique=True)
LAGS = st.lists(st.sampled_from([f"previous({name})" for name in ("correct", "rt", "response", "cue")]), max_size=1)
NEEDS = st.builds(
    lambda factors, lags, covariates, **flags: Needs((*factors, *lags), covariates, **flags),
    PREDICTORS,
    LAGS,
    st.sampled_from([(), (), ("x",), ("previous(rt)",), ("previous(correct)",)]),
    stimulus=st.booleans(),
    confidence=st.booleans(),
)
COLUMNS = st.sampled_from(
    [
        {},
        {},
        {"correct": "acc"},
        {"correct": "acc", "response": "rating"},
        {"subject": ["cue", "subject"], "block": "acc"},
    ]
)
SETTING = st.one_of(
    st.tuples(st.sampled_from(["keep", "drop"]), st.dictionaries(NAMES, LABELS, max_size=1)),
    st.tuples(st.just("levels"), st.dictionaries(NAMES, st.dictionaries(LABELS, LABELS, max_size=2), max_size=1)),
    st.tuples(st.just("deadline"), st.sampled_from([0.7, 2, "x"])),
    st.tuples(st.just("responses"), st.sampled_from([["right", "left"], ["left"], ["left", "right", "0"]])),
    st.tuples(st.just("dont_know"), LABELS),
    st.sampled_from(
        [
            ("rt_range", [0.6, 1]),
            ("rating", {"left": [2, 1], "right": [3, 4]}),
            ("available", {"cue": {"speed": ["left"]}}),
            ("confidence_levels", [1, 2, 3, 4]),
        ]
    ),
)


@st.composite
def damaged_frames(draw):
    frame = DATA.astype(object)[: draw(st.sampled_from([12, 12, 12, 2, 1]))]
    for name, cell, row in draw(st.lists(st.tuples(NAMES, CELLS, st.integers(0, 13)), max_size=4)):
        frame[name] = pd.Series([cell if row in (at, 13) else old for at, old in enumerate(frame[name])], dtype=object)
    return frame.drop(columns=draw(st.lists(NAMES, max_size=1)))


@settings(seeded, max_examples=300)
@given(damaged_frames(), COLUMNS, st.lists(SETTING, max_size=2), NEEDS)
def test_every_row_is_a_sound_trial_or_is_counted(frame, columns, chosen, needs):
    try:
        columns, data = Columns(**columns), DataSettings(**dict(chosen))
    except ValidationError:
        return
    with contextlib.suppress(InputError):
        assert len(read_design(frame, columns, data, needs))
    try:
        trials = read_trials(frame, columns, data, needs)
    except InputError:
        return
    assert len(trials) + trials.excluded["count"].sum() == len(frame)
    missed = trials.response == MISSED
    assert (np.isnan(trials.rt) == missed).all()
    assert np.isfinite(trials.deadline[missed]).all()
    assert ((trials.rt > 0) & (trials.rt <= trials.deadline))[~missed].all()
    assert set(trials.subject) == set(range(len(trials.subjects)))
    assert set(trials.confidence) <= set(range(1, max(len(trials.confidence_levels), 1) + 1))
    assert trials.factors.notna().all(axis=None)
    assert np.isfinite(trials.covariates.to_numpy(float)).all()
    assert overview(trials).text()
    with contextlib.suppress(InputError):
        assert len(as_user_table(trials, columns, data)) >= len(trials)


@settings(seeded, max_examples=80)
@given(damaged_frames())
def test_init_proposes_toml_or_says_why_not(frame):
    with contextlib.suppress(InputError):
        assert tomllib.loads(propose(frame))["model"] in ("lba", "mtlnr")


FILES = [
    DATA.to_csv(index=False).encode(),
    DATA.to_csv(sep=";", decimal=",").encode("utf-16"),
    DATA.to_json(orient="records").encode(),
    b"*** Header Start ***\nSubject: 1\n*** Header End ***\nLevel: 2\n*** LogFrame Start ***\nrt: 500\nstimulus: a\n",
]
INSERTS = st.one_of(
    st.binary(max_size=4), st.sampled_from([b'"', b",,,,", b";", b"\n", b"\r", b"\0", b"\t", b"[", b"\xff"])
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 30, 10_000]), INSERTS), max_size=3)
JSON = st.recursive(
    CELLS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4), max_leaves=8
)


@seeded
@given(content=st.sampled_from(FILES) | JSON.map(lambda tree: json.dumps(tree).encode()), edits=EDITS)
def test_damaged_files(tmp_path, content, edits):
    for share, cut, insert in edits:
        at = int(share * len(content))
        content = content[:at] + insert + content[at + cut :]
    (tmp_path / "a.txt").write_bytes(content)
    with contextlib.suppress(InputError):
        assert (read(tmp_path / "a.txt", factors=["cue"]).rt > 0).all()
