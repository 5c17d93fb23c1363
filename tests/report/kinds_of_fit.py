"""Fits of every kind, made without sampling: draws lie around a known truth, from which the data are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd

import racefit
from racefit.analysis.simulation import simulate_trials
from racefit.inference.prior_draws import draw_people
from racefit.inference.run import Run
from racefit.inference.settings import Settings
from racefit.models.lnr import LNR

HOSTILE = ["<script>alert(1)</script>", '$\\frac{$ "&\x07 _é漢' + "long" * 30]
TYPICAL = {"v": 2.5, "mu": -0.6, "sigma": -0.8, "t0": -1.4, "A": -0.7, "B": -0.3, "rho": 0.2, "d1": 0.2, "d2": 0.5}


def table(subjects=4, trials=200, responses=("left", "right"), levels=("easy", "hard"), seed=0):
    """A design with placeholders for outcomes."""
    rng, size = np.random.default_rng(seed), subjects * trials
    person = np.arange(size) // trials
    return pd.DataFrame(
        {
            "subject": [f"s{number + 1}" for number in person],
            "group": np.array(["young", "old"])[person % 2],
            "age": 20 + 3 * person,
            "difficulty": rng.choice(levels, size),
            "contrast": rng.random(size).round(3),
            "stimulus": rng.choice(responses, size),
            "response": rng.choice(responses, size),
            "confidence": rng.integers(1, 4, size),
            "rt": rng.uniform(0.4, 0.9, size),
        }
    )


def pretend_fit(model, data, seed=0, spread=0.02, sampler="hmc", r_hat=1.0):
    """The truth is one more draw from the same narrow "posterior", so the model is true and the fit calibrated."""
    design, trials = model.read(data)
    rng, population = np.random.default_rng(seed), design.population
    means = [TYPICAL.get(c.label.partition("[")[0], 0) if c.kind == "mean" else 0.2 for c in population.means]
    means = [mean + 0.5 * ("match=no" in c.label) for mean, c in zip(means, population.means, strict=True)]
    size = len(design.coefficients)
    pairs = size * (size - 1) // 2 * (population.lkj is not None)
    centre = np.r_[means, np.full(len(population.sds), 0.12), np.zeros(pairs)]
    if population.pooled:
        centre = np.r_[centre, draw_people(population, centre, rng).ravel()]
    else:
        centre = np.tile(centre, len(design.subjects))
    truth, draws = (centre + spread * rng.standard_normal((*shape, len(centre))) for shape in [(), (4, 60)])
    simulated = simulate_trials(design, trials, truth[-size * len(design.subjects) :].reshape(-1, size), rng)
    diagnostics = np.array([[500.0], [500.0], [r_hat]]).repeat(len(centre), axis=1)
    state = {"count": np.array(8), "cuts": np.zeros(0, int), "error": np.array(0.01)}
    return racefit.Fit(design, simulated, Run(Settings(sampler=sampler), draws, diagnostics, state))


def lognormal_race(**settings):
    return racefit.Model("lnr", **{"mu": "0 + match + difficulty", "sigma": "1"} | settings)


def _hostile():
    data = table(responses=HOSTILE, levels=HOSTILE).rename(columns={"difficulty": "<b>draw</b> $x$"})
    data["subject"] = "<img src=x onerror=alert(1)>" + data["subject"]
    return pretend_fit(lognormal_race(mu="0 + match + `<b>draw</b> $x$`"), data, r_hat=1.3)


def _six_responses():
    return pretend_fit(lognormal_race(data={"rt_range": [0.35, 1.0]}), table(responses=list("abcdef")), sampler="de")


def _detection():
    model = racefit.Model("lnr", mu="difficulty", sigma="1", data={"responses": ["go"], "deadline": 1.0})
    return pretend_fit(model, table(responses=["go"]).drop(columns="stimulus"))


def _no_correct_answer():
    own = replace(LNR, name="mine", title="My own race", references=("A note without a year",))
    model = racefit.Model(own, mu="accumulator + linear(contrast)", sigma="1", population={"pooling": "none"})
    return pretend_fit(model, table().drop(columns="stimulus"))


def _dont_know():
    data = table()
    data.loc[::7, "response"] = "unsure"
    settings = {"dont_know": "unsure", "deadline": 1.2}
    return pretend_fit(racefit.Model("mtlnr", mu="0 + match", sigma="1", d="1", data=settings), data)


def _groups():
    model = lognormal_race(
        mu="0 + match + difficulty + group", t0="linear(age)", population={"covariance": "full", "sd_by": "group"}
    )
    return pretend_fit(model, table(subjects=8))


KINDS_OF_FIT = {
    "one person": lambda: pretend_fit(lognormal_race(), table(subjects=1)),
    "hostile labels, unconverged": _hostile,
    "six responses, truncated, DE-MCMC": _six_responses,
    "detection": _detection,
    "no correct answer, covariate, no pooling, own race": _no_correct_answer,
    "don't know": _dont_know,
    "groups, full covariance": _groups,
    "priors only": lambda: racefit.fit(lognormal_race(), table(), prior_only=True, progress=False),
}
