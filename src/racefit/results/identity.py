"""Telling whether two runs are of the same data, model and settings."""

import hashlib
import json

import numpy as np

from racefit.data.trials import Trials
from racefit.design.design import Design
from racefit.inference.settings import Settings
from racefit.models.registry import RACES

PROBED_TRIALS = 16
PROBED_TIMES = np.array([0.2, 0.5, 1.3, 4.0])


def race_probe(design: Design, trials: Trials) -> list[float]:
    """Log densities of a user's own race at fixed points, which stand for its code. Empty for our races."""
    race = design.description.race
    if RACES.get(race.name) is race:
        return []
    conditions = design.conditions(trials.take(np.linspace(0, len(trials) - 1, PROBED_TRIALS).astype(int)))
    shape = 1, len(design.subjects), len(design.coefficients)
    values = design.values(0.35 + 0.25 * np.sin(np.arange(np.prod(shape))).reshape(shape), conditions)
    rt = values.get("t0", 0) + PROBED_TIMES[:, None] + np.zeros(len(conditions))
    lower, upper = design.window(conditions.deadline[None])
    densities = design.process.log_density(rt, values, confidence=np.ones(rt.shape, int), window=(lower, upper))
    return [float(density) for density in np.nan_to_num(densities).clip(-1e6, 1e6).ravel()]


def fingerprint(design: Design, trials: Trials, settings: Settings) -> str:
    """Equal for runs that give the same draws, wherever their files are."""
    spec = design.explicit_spec().model_dump(exclude={"columns", "data"})
    corrected = trials.rt_range and design.description.spec.data.correct_truncation
    labels = (trials.subjects, trials.responses, trials.confidence_levels, list(design.levels.values()))
    probe = [f"{density:.4g}" for density in race_probe(design, trials)]
    described = (spec, corrected, design.process.dont_know, labels, probe, settings.identity)
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    needs = design.description.needs
    arrays = [trials.subject, trials.stimulus, trials.response, trials.confidence, trials.rt, trials.deadline]
    arrays += [trials.racing, np.array(trials.rt_range or ())]
    arrays += [trials.covariates[name].to_numpy() for name in needs.covariates]
    arrays += [trials.factors[name].cat.codes.to_numpy() for name in needs.factors]
    for array in arrays:
        digest.update(np.nan_to_num(np.asarray(array, float)).tobytes())
    return digest.hexdigest()
