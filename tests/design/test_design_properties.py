"""Any model file gives a design or an `InputError`, and any design that is accepted is the one that was asked for."""

from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from racefit import Model
from racefit.data.settings import Columns, DataSettings
from racefit.design.description import describe
from racefit.design.listing import coefficient_table
from racefit.design.spec import ModelSpec, PopulationSettings, parse_spec
from racefit.errors import InputError
from tests.design.samples import WHOLE, crossed

FRAME = crossed(4, 1, cue=["n", "y"], load=[1, 2, 4]).assign(confidence=lambda frame: frame.index % 3)
VARIABLES = ["match", "accumulator", "stimulus", "cue", "load", "group", "linear(x)", "linear(age)", "linear(load)"]
KEYS = [*ModelSpec.model_fields, *Columns.model_fields, *DataSettings.model_fields, *PopulationSettings.model_fields]
WORDS = ["v", "sv", "B", "d", "t0", "mean", "sd", "effect", "sv[match=no]", "B[cue]", "full", "none", "normal(0, 1)"]


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None,
                    suppress_health_check=list(HealthCheck))  # fmt: skip


def parsed(text):
    return Model.of(describe(parse_spec(text)))


words = st.sampled_from(KEYS + WORDS + VARIABLES) | st.text(max_size=4)
values = st.recursive(
    words | st.floats() | st.integers() | st.just(10**400) | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)


@seeded(300)
@given(st.sampled_from(list(ModelSpec.model_fields)), st.dictionaries(words, values, max_size=1) | values)
def test_any_value_under_any_key(table, value):
    with suppress(InputError):
        model = parsed(tomli_w.dumps({"model": "lba", table: value}))
        assert parsed(model.to_toml()).description.spec == model.description.spec


@seeded(200)
@given(st.integers(0, len(WHOLE)), st.integers(0, 6), st.text(max_size=3))
def test_any_slip_of_the_keyboard(start, length, typed):
    with suppress(InputError):
        design, _ = parsed(WHOLE[:start] + typed + WHOLE[start + length :]).read(FRAME)
        assert len(coefficient_table(design)) == len(design.population.means)


@seeded(400)
@given(st.lists(st.sampled_from([*VARIABLES, *"+-*:/()[]{}`'\"\\.,%01 \n\0", "previous(", "%in%"]), max_size=9))
def test_any_formula(pieces):
    with suppress(InputError):
        assert Model("lba", v="".join(pieces)).description.formulas["v"]


@cache
def long_frame():
    """One row for each trial and accumulator, with every variable spelled out and covariates centred."""
    long = pd.concat([FRAME.assign(accumulator=side) for side in ("left", "right")]).sort_index(kind="stable")
    return long.assign(match=long["stimulus"] == long["accumulator"])


def dummy_columns(long, term):
    columns = np.ones((len(long), 1))
    for variable in term:
        if variable.startswith("linear"):
            values = long[variable[7:-1]].to_numpy(float)
            centre = np.unique(values).mean() if variable == "linear(age)" else values.mean()
            own = (values - centre)[:, None]
        else:
            own = pd.get_dummies(long[variable]).to_numpy(float)
        columns = (columns[:, :, None] * own[:, None]).reshape(len(long), -1)
    return columns


terms = st.lists(st.sampled_from(VARIABLES), min_size=1, max_size=3, unique=True)


@seeded(120)
@given(st.lists(terms, min_size=1, max_size=4), st.booleans(), st.sets(st.integers(0, 11), max_size=5))
def test_an_accepted_formula_spans_its_dummy_columns_with_none_to_spare(formula, intercept, empty_cells):
    cell = FRAME.groupby(["group", "cue", "load"]).ngroup()
    kept = cell.index[~cell.isin(empty_cells)]
    try:
        text = " + ".join([str(int(intercept)), *map(":".join, formula)])
        design, trials = Model("lba", v=text).read(FRAME.loc[kept])
    except InputError:
        return
    conditions, population = design.conditions(trials), design.population
    own = [column for column, coefficient in enumerate(population.means) if coefficient.parameter == "v"]
    # Each population coefficient in turn, through the subjects' means, to the rates on every trial.
    rates = design.value("v", np.moveaxis(population.mean_matrix[..., own], -1, 0), conditions)
    ours = rates[..., conditions.of_trial].transpose(2, 0, 1).reshape(-1, len(own))
    theirs = np.hstack([dummy_columns(long_frame().loc[kept], term) for term in [[], *formula]])
    ranks = [np.linalg.matrix_rank(matrix, 1e-7) for matrix in (ours, theirs, np.hstack([ours, theirs]))]
    assert ranks == [len(own)] * 3
