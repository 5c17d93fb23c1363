"""Small tables with a given design, whose responses do not matter."""

import itertools

import numpy as np
import pandas as pd

import racefit

WHOLE = """
model = "lba"
truncated = false
columns = { subject = ["group", "subject"] }
data = { rt_range = [0.1, inf], levels = { cue = { n = "none" } } }
parameters = { v = "linear(value)", sv = "0 + match", A = 0.5, B = "cue * group" }
fixed = { "sv[match=no]" = 1 }
accumulator_columns = { value = { left = "x", right = "age" } }
priors = { "B[cue]" = { effect = "cauchy(0, 1)" } }
population = { covariance = "full", lkj = 3, sd_by = "group" }
"""


def crossed(subjects=6, repeats=2, **factors):
    """Every subject gets every combination. Odd subjects are in group b, and `x` differs from trial to trial."""
    factors = {"subject": range(subjects), "stimulus": ["left", "right"], **factors}
    frame = pd.DataFrame(list(itertools.product(*factors.values())) * repeats, columns=list(factors))
    rng, number = np.random.default_rng(1), frame["subject"]
    return frame.assign(
        subject=[f"s{n}" for n in number],
        group=np.where(number % 2, "b", "a"),
        age=20.0 + number**2,
        x=rng.normal(50, 10, len(frame)).round(2),
        response=rng.choice(factors["stimulus"], len(frame)),
        rt=rng.uniform(0.4, 1.2, len(frame)).round(3),
    )


def checked(frame, model="lba", **settings):
    return racefit.check(racefit.Model(model, **settings), frame)


def labels(coefficients, parameter):
    return [coefficient.label for coefficient in coefficients if coefficient.parameter == parameter]


def on_trials(found, name, given):
    """Accumulator x trial: a parameter's values when everyone has the coefficients `given`, and zero for the rest."""
    design = found.design
    assert set(given) <= {coefficient.label for coefficient in design.coefficients}
    own = [given.get(c.label, 0.0) * c.scale for c in design.coefficients]
    conditions = design.conditions(found.trials)
    return design.value(name, np.tile(own, (len(design.subjects), 1)), conditions)[..., conditions.of_trial]


def prior_covariance(found, name):
    """Of a parameter on its link scale, between every two trials and accumulators: all that its coding implies."""
    design, population = found.design, found.design.population
    conditions, span = design.conditions(found.trials), design.span(name)
    matrix, _ = design.parameters[name].matrix(conditions.columns)
    matrix = np.broadcast_to(matrix, (*conditions.racing.shape, matrix.shape[-1]))[conditions.of_trial]
    subject = found.trials.subject
    of_means = np.einsum("tac,tcm->tam", matrix, population.mean_matrix[subject, span])
    of_means = (of_means * [prior.form.scale for prior in population.mean_priors]).reshape(-1, of_means.shape[-1])
    # A different SD for each size of family, so that sharing one wrongly would show.
    sds = np.bincount(population.sd_index[0])[population.sd_index[0, span]]
    of_own, person = (matrix * sds).reshape(len(of_means), -1), subject.repeat(matrix.shape[1])
    return of_means @ of_means.T + of_own @ of_own.T * (person[:, None] == person)
