"""Sets racefit's posterior beside the summary that emc2.R wrote, on the data as they are and as EMC2 sees them.

    python benchmarks/emc2_agreement.py W wagenmakers.csv summary.csv

EMC2 floors response times to 1/60 s, and gives a trial faster than t0 a constant likelihood, which drops it in effect.
"""

import sys

import numpy as np
import pandas as pd
from cases import MAIN, WORKLOADS

import racefit

KEYS = ["level", "subject", "coefficient"]


def main(workload, data, summary):
    model = racefit.Model.from_toml(WORKLOADS / f"{MAIN[workload].model}.toml")
    subject = {"F": "subjects", "W": "id"}[workload]
    table = pd.read_csv(data, dtype={subject: str})
    theirs = pd.read_csv(summary, keep_default_na=False, dtype={"subject": str})
    t0 = np.exp(theirs.query("level == 'individual' and coefficient == 't0'").set_index("subject")["mean"])
    floored = table.assign(rt=np.floor(table.rt * 60 + 1e-9) / 60)
    for name, trials in {
        "as they are": table,
        "as EMC2 sees them": floored[floored.rt > floored[subject].map(t0)],
    }.items():
        fit = racefit.fit(model, trials, progress=False)
        both = theirs.merge(fit.summary(), on=KEYS, suffixes=("_theirs", ""))
        apart = np.abs(both["mean_theirs"] - both["mean"]) / both["sd"]
        print(
            f"{name}: {len(fit.trials)} trials; means apart in posterior SDs: median {apart.median():.2f}, "
            f"95th percentile {apart.quantile(0.95):.2f}, largest {apart.max():.2f}; "
            f"median ratio of SDs {(both['sd_theirs'] / both['sd']).median():.2f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
