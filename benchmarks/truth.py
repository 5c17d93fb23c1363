"""Sets a saved fit of workload R or M beside the values that its data were simulated from.

python benchmarks/run.py R M --keep fits && python benchmarks/truth.py R fits/R/fit
"""

import sys

import pandas as pd
from cases import MAIN, WORKLOADS

import racefit

GROUP_EFFECTS = ["log(B)[group=trained] - log(B)[group={other}]", "v[group=trained] - v[group={other}]"]


def main(workload, folder):
    fit = racefit.load(folder)
    truth = pd.read_csv(WORKLOADS / f"{MAIN[workload].model}_truth.csv", dtype=str, keep_default_na=False)
    cells = fit.cells()
    keys = [column for column in truth if column not in ("value", "group")]
    both = truth.astype({"value": float}).merge(cells, on=keys)
    both["covered"] = both["value"].between(both["q2.5"], both["q97.5"])
    print(f"{len(both)} of {len(truth)} true values matched; 95% intervals cover {both.covered.mean():.3f}")
    for name, rows in both.groupby("parameter"):
        print(f"{name}: correlation {rows['value'].corr(rows['median']):.3f}, coverage {rows.covered.mean():.3f}")
    if workload == "R":
        others = both[both.subject != "p6"]
        rho = others[others.parameter == "rho"]
        print(f"Without p6: coverage {others.covered.mean():.3f}, of rho {rho.covered.mean():.3f}")
    else:
        (other,) = set(truth.group) - {"trained"}
        print(fit.contrast([effect.format(other=other) for effect in GROUP_EFFECTS]).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
