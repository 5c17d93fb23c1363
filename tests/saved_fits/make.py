"""Saves a small fit in the current format: `python -m tests.saved_fits.make`. Run it once for each new version.

The fits of earlier versions stand for users' files, so they are never made again. Their tables say what they must mean.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import racefit
from racefit.results.folder import LOCK
from racefit.results.storage import FORMAT_VERSION
from tests.experiments import confidence_experiment

DRAWS = 40
DEADLINE = 1.4
MODEL = {"mu": "match + stimulus + linear(delay)", "sigma": "1", "rho": "1", "d": "1", "t0": "group"}


def experiment():
    """With contrasts, a covariate, two groups, confidence, missed deadlines and a label that is not ASCII."""
    frame = confidence_experiment(trials=40)[0]
    frame["delay"] = np.where(frame.index % 2, 100, 400)
    frame["group"] = np.where(frame["subject"] < "s4", "jung", "älter")
    frame.loc[frame["rt"] > DEADLINE, ["response", "confidence", "rt"]] = np.nan
    return frame


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version_{FORMAT_VERSION}")
    if folder.exists():
        sys.exit(f"{folder} exists. Raise FORMAT_VERSION first.")
    with warnings.catch_warnings(action="ignore", category=racefit.ConvergenceWarning):
        model = racefit.Model("mtlnr", **MODEL, data={"deadline": DEADLINE})
        racefit.fit(model, experiment(), max_draws=DRAWS, folder=folder)
    (folder / LOCK).unlink(missing_ok=True)
