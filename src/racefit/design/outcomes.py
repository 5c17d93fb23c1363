"""What a model can get wrong about the responses themselves."""

import numpy as np

from racefit.data.trials import NO_ANSWER, Trials
from racefit.design.design import Design
from racefit.errors import InputError

LEAST_OF_EACH = 10
"""With fewer errors or correct answers, a factor might part them by chance."""


def _check_not_accuracy(design: Design, trials: Trials) -> None:
    scored = (trials.response >= 0) & (trials.stimulus != NO_ANSWER)
    correct = (trials.response == trials.stimulus)[scored]
    if min(correct.sum(), (~correct).sum()) < LEAST_OF_EACH:
        return
    needs = design.description.needs
    columns = [(name, trials.factors[name].cat.codes) for name in needs.factors]
    for name, column in columns + [(name, trials.covariates[name]) for name in needs.covariates]:
        values = column.to_numpy()[scored]
        right, wrong = values[correct], values[~correct]
        if right[0] != wrong[0] and (right == right[0]).all() and (wrong == wrong[0]).all():
            raise InputError(
                f"'{name}' says whether the response was correct. That is what the model predicts, so no formula can "
                f"use it. Use match for the correct and the wrong accumulator, or previous({name})."
            )


def _check_fixed_t0(design: Design, trials: Trials) -> None:
    if design.is_on("guess"):
        return
    if "t0" in design.constants:
        t0 = np.full(len(trials), design.constants["t0"])
    elif design.parameters["t0"].free.all():
        return
    else:
        conditions = design.conditions(trials)
        is_fixed = ~design.parameters["t0"].matrix(conditions.columns)[0].any(axis=(1, 2))
        values = design.value("t0", np.zeros((len(design.subjects), len(design.coefficients))), conditions)
        t0 = np.where(is_fixed, values, 0)[conditions.of_trial]
    if (early := np.flatnonzero(trials.rt <= t0)).size:
        trial = early[np.argmin(trials.rt[early])]
        raise InputError(
            f"parameters.t0: it is fixed at {t0[trial]:g} s, but {len(early):,} of the responses took no longer "
            f"(subject '{trials.subjects[trials.subject[trial]]}': {trials.rt[trial]:g} s). "
            'Lower it, or estimate it with t0 = "1".'
        )


def check_outcomes(design: Design, trials: Trials) -> None:
    _check_not_accuracy(design, trials)
    _check_fixed_t0(design, trials)
