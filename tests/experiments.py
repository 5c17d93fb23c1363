"""Small simulated experiments with known parameters. They are written out here, apart from racefit's simulators."""

import numpy as np
import pandas as pd

LBA_MODEL = {"v": "0 + match", "B": "0 + emphasis + group"}
CONFIDENCE_MODEL = {"mu": "0 + stimulus:match", "sigma": "1", "rho": "1", "d": "0 + accumulator"}


def lba_experiment(seed=1, subjects=8, trials=60):
    """Two groups, speed and accuracy emphasis. Returns the trials and each subject's true values."""
    rng = np.random.default_rng(seed)
    group = np.arange(subjects) % 2

    def log_normal(median, sd):
        return median * np.exp(sd * rng.standard_normal(subjects))

    truth = pd.DataFrame(
        {
            "v[match=no]": rng.normal(1.3, 0.3, subjects),
            "v[match=yes]": rng.normal(3.0, 0.3, subjects),
            "A": log_normal(0.6, 0.15),
            "B[emphasis=accuracy]": log_normal(1.0, 0.15) * np.exp(0.3 * group),
            "B[emphasis=speed]": log_normal(0.5, 0.15) * np.exp(0.3 * group),
            "t0": log_normal(0.2, 0.1),
        },
        index=[f"s{number + 1}" for number in range(subjects)],
    )
    person, speed, right, _ = np.indices((subjects, 2, 2, trials)).reshape(4, -1)
    own = {name: column.to_numpy()[person] for name, column in truth.items()}
    mean_rate = np.where(right == [[0], [1]], own["v[match=yes]"], own["v[match=no]"])
    rate = rng.normal(mean_rate)
    while (rate <= 0).any():
        rate = np.where(rate <= 0, rng.normal(mean_rate), rate)
    gap = np.where(speed, own["B[emphasis=speed]"], own["B[emphasis=accuracy]"])
    times = (gap + own["A"] * rng.random(rate.shape)) / rate
    sides = np.array(["left", "right"])
    frame = {
        "subject": truth.index[person],
        "group": np.array(["a", "b"])[group[person]],
        "emphasis": np.array(["accuracy", "speed"])[speed],
        "stimulus": sides[right],
        "response": sides[times.argmin(axis=0)],
        "rt": own["t0"] + times.min(axis=0),
    }
    return pd.DataFrame(frame), truth


def confidence_experiment(seed=1, subjects=6, trials=250):
    """Old and new items with three levels of confidence, from a correlated lognormal race."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(
        {
            "mu[match=no]": rng.normal(-0.1, 0.15, subjects),
            "mu[match=yes]": rng.normal(-0.6, 0.15, subjects),
            "sigma": 0.6 * np.exp(rng.normal(0, 0.1, subjects)),
            "rho": np.tanh(rng.normal(0.4, 0.3, subjects)),
            "d1": 0.5,
            "d2": 0.75,
            "t0": 0.3 * np.exp(rng.normal(0, 0.1, subjects)),
        },
        index=[f"s{number + 1}" for number in range(subjects)],
    )
    person, old, _ = np.indices((subjects, 2, trials)).reshape(3, -1)
    own = {name: column.to_numpy()[person] for name, column in truth.items()}
    first, second = rng.standard_normal((2, len(person)))
    noise = np.stack([first, own["rho"] * first + np.sqrt(1 - own["rho"] ** 2) * second])
    times = np.exp(np.where(old == [[0], [1]], own["mu[match=yes]"], own["mu[match=no]"]) + own["sigma"] * noise)
    loser = times.min(axis=0) / times.max(axis=0)
    answers = np.array(["new", "old"])
    frame = {
        "subject": truth.index[person],
        "stimulus": answers[old],
        "response": answers[times.argmin(axis=0)],
        "confidence": 1 + (loser < own["d2"]).astype(int) + (loser < own["d1"]),
        "rt": own["t0"] + times.min(axis=0),
    }
    return pd.DataFrame(frame), truth
