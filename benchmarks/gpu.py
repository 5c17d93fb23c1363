"""Fits workloads on the CPU and on a GPU, from empty compile caches, and sets the posteriors side by side.

python benchmarks/gpu.py F F-10x-trials-exact L
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cases import MAIN, MORE, SLOW
from run import PUBLIC_DATA, measure


def compare(case, work, public):
    model, data = case.write(work, public)
    cells, summaries = [], []
    for device in ("cpu", "gpu"):
        command = ["-m", "racefit", "fit", model, data, "-o", work / device, "--no-report", "--device", device]
        status, _, wall, _, log = measure([*command, *case.options], work / f"cache-{device}")
        if status:
            return [f"failed on the {device}: {log}"]
        cells.append(f"{wall:.1f}")
        summaries.append(pd.read_csv(work / device / "summary.csv", dtype={"subject": str}))
    cpu, gpu = summaries
    apart, ratio = np.abs(gpu["mean"] - cpu["mean"]) / cpu["sd"], gpu["sd"] / cpu["sd"]
    return [*cells, f"{apart.max():.3f}", f"{ratio.min():.2f} to {ratio.max():.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=MAIN | MORE | SLOW)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA, help="the public data sets")
    arguments = parser.parse_args()
    print("| Workload | CPU, wall s | GPU, wall s | Means apart, most SDs | Ratio of SDs |\n" + "|---" * 5 + "|")
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            cells = compare((MAIN | MORE | SLOW)[name], Path(scratch), arguments.data)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
