"""Small tables, and short ways to read and compare them."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

from racefit.data.read import read_trials
from racefit.data.settings import Columns, DataSettings
from racefit.data.trials import Needs
from racefit.design.description import describe
from racefit.design.design import build_design
from racefit.design.spec import parse_spec


def experiment(people=("01", "Jörg", "3"), each=20, seed=1):
    random, count = np.random.default_rng(seed), len(people) * each
    stimulus = np.resize(["left", "right"], count)
    other = np.resize(["right", "left"], count)
    return pd.DataFrame(
        {
            "subject": np.repeat(people, each),
            "cue": random.choice(["speed", "précision"], count),
            "stimulus": stimulus,
            "response": np.where(np.arange(count) % 5 == 4, other, stimulus),
            "rt": (0.3 + random.lognormal(-0.8, 0.6, count)).round(3),
        }
    )


def table(text):
    """A frame of text from rows such as "subject,rt | 1,0.5"."""
    header, *rows = (row.strip().split(",") for row in text.split("|"))
    return pd.DataFrame(rows, columns=header)


def read(source, columns=None, factors=(), covariates=(), answers=(), stimulus=True, confidence=False, **data):
    needs = Needs(tuple(factors), tuple(covariates), tuple(answers), stimulus, confidence, screen_by_default=False)
    trials = read_trials(source, Columns(**columns or {}), DataSettings(**data), needs)
    return replace(trials, factors=trials.factors[list(factors)])


def reasons(trials):
    return trials.excluded.groupby("reason")["count"].sum().to_dict()


def assert_same(trials, expected, ignore=("sources", "rt_unit", "excluded")):
    for field in fields(trials):
        if field.name not in ignore:
            got, wanted = getattr(trials, field.name), getattr(expected, field.name)
            if isinstance(got, pd.DataFrame):
                pd.testing.assert_frame_equal(got, wanted, check_column_type=False)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=field.name)


def fitted_by(model_file, source):
    """The trials that a model file reads, once its formulas are known to suit them."""
    description = describe(parse_spec(model_file))
    trials = read_trials(source, description.spec.columns, description.spec.data, description.needs)
    build_design(description, trials)
    return trials
