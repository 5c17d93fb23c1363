"""With no true difference between two groups, how often do the intervals for that difference cover zero?

Run: python benchmarks/null_groups.py [REPLICATES]
"""

import sys
import warnings

import pandas as pd
from scipy import stats

import racefit
from racefit.cli.process import prepare_process

MODEL = racefit.Model("lba", v="0 + group:match", A=0.6, data={"screen": False})
VALUES = {"v[match=yes]": 3.0, "v[match=no]": 1.2, "B": 0.8, "t0": 0.2}
SDS = {"v": 0.4, "B": 0.2, "t0": 0.1}
SUBJECTS, TRIALS = 24, 200
RATES = (0.95, 0.8, 0.5)


def differences(seed: int) -> pd.DataFrame:
    trials = racefit.simulate(
        MODEL,
        VALUES,
        design={"stimulus": ["left", "right"]},
        groups={"group": ["a", "b"]},
        subjects=SUBJECTS,
        trials=TRIALS // 2,
        sd=SDS,
        seed=seed,
    )
    with warnings.catch_warnings(action="ignore", category=racefit.ConvergenceWarning):
        fit = racefit.fit(MODEL, trials, seed=seed, progress=False)
    return fit.contrast("v[group=b] - v[group=a]", by="match").assign(converged=fit.converged)


def main(replicates: int) -> None:
    table = pd.concat([differences(seed) for seed in range(1, replicates + 1)])
    for match, rows in table.groupby("match"):
        print(f"match={match}: {rows['converged'].sum()} of {replicates} fits converged")
        for rate in RATES:
            covered = rows["p_positive"].between((1 - rate) / 2, (1 + rate) / 2).sum()
            least, most = stats.binom.interval(0.95, replicates, rate)
            print(f"  {rate:.0%} intervals cover zero {covered} times ({least:.0f} to {most:.0f} expected)")


if __name__ == "__main__":
    prepare_process()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
