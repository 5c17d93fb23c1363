"""`racefit demo`: a simulated experiment on recognition memory, taken from its data file to its report."""

from pathlib import Path

import numpy as np
import pandas as pd

from racefit.errors import InputError
from racefit.files import replacing
from racefit.fitted import Fit
from racefit.fitting import fit
from racefit.models.mtlnr import MTLNR
from racefit.models.process import Process
from racefit.results.folder import REPORT

DATA, MODEL = "data.csv", "model.toml"
PEOPLE = 12
TRIALS_PER_CELL = 100
MODEL_FILE = """\
# Was this word on the list, and how sure are you? Two accumulators race, one for "new" and one for "old".
# The winner is the answer. The further the loser is from its threshold, the higher the confidence.
model = "mtlnr"

[columns]
subject = "subject"
stimulus = "stimulus"       # the correct answer
response = "response"
confidence = "confidence"
rt = "rt"

[parameters]
mu = "match * frequency"    # log finishing time: the correct accumulator leads, and by more for rare words
sigma = "stimulus"          # its SD: memory for old words varies more
rho = "1"                   # the correlation between the accumulators
d = "1"                     # the thresholds that divide the levels of confidence
t0 = "1"                    # non-decision time
"""


def demo_trials(seed: int = 1) -> pd.DataFrame:
    """Old and new words, common and rare, judged with three levels of confidence."""
    rng = np.random.default_rng(seed)
    person, rare, old, _ = np.indices((PEOPLE, 2, 2, TRIALS_PER_CELL)).reshape(4, -1)

    def varying(mean: float, sd: float) -> np.ndarray:
        return rng.normal(mean, sd, PEOPLE)[person]

    lead = varying(0.45, 0.12) + rare * varying(0.3, 0.06)
    shift = varying(0, 0.05)
    values = {
        "mu": varying(-0.55, 0.15) + rare * varying(0, 0.03) + np.where(old == [[0], [1]], -0.5, 0.5) * lead,
        "sigma": np.exp(varying(-0.65, 0.1) + old * varying(0.2, 0.04))[None],
        "rho": np.tanh(varying(0.3, 0.2)),
        "d": np.stack([varying(0.52, 0.03) + shift, 0.76 + shift])[:, None],
        "t0": np.exp(varying(-1.1, 0.12)),
    }
    response, confidence, rt = Process(MTLNR, accumulators=2, levels=3).simulate(rng, values)
    answers = np.array(["new", "old"])
    columns = {
        "subject": [f"p{number + 1}" for number in person],
        "frequency": np.array(["common", "rare"])[rare],
        "stimulus": answers[old],
        "response": answers[response],
        "confidence": confidence,
        "rt": rt.round(3),
    }
    return pd.DataFrame(columns).iloc[np.lexsort([rng.random(len(person)), person])]


def run_demo(folder: Path, overwrite: bool = False) -> Fit:
    """Write the data, the model file, the fit and its report. Files that were changed since need `overwrite`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    contents = {folder / DATA: demo_trials().to_csv(index=False, lineterminator="\n"), folder / MODEL: MODEL_FILE}
    for path, text in contents.items():
        if path.exists() and not overwrite and path.read_bytes() != text.encode():
            raise InputError(f"{path} is not the demo's own. Choose another folder, or replace it with --overwrite.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in contents.items():
        with replacing(path) as partial:
            partial.write_bytes(text.encode())
    result = fit(folder / MODEL, folder / DATA, folder=folder, overwrite=overwrite)
    result.report(folder / REPORT, overwrite)
    return result
