"""Times whole `racefit fit --no-report` commands, from an empty compile cache, in CPU seconds and in units of T.

python benchmarks/run.py              # F, W, K, R and M
python benchmarks/run.py all          # and the large, the unusual and the other public data
python benchmarks/run.py F --baseline # and plain NumPyro on F
"""

import argparse
import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from cases import MAIN, MORE, SLOW

import racefit

HERE = Path(__file__).parent
PUBLIC_DATA = HERE.parents[1] / "shared" / "data"


def measure(command, cache):
    """Exit status, CPU seconds, wall seconds, peak GiB and what was printed."""
    with tempfile.TemporaryFile("w+") as log:
        began = time.monotonic()
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
        process = subprocess.Popen([sys.executable, *map(str, command)], stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        peak = usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
        log.seek(0)
        seconds = usage.ru_utime + usage.ru_stime
        return os.waitstatus_to_exitcode(status), seconds, time.monotonic() - began, peak, log.read()


def yardstick():
    runs = [subprocess.run([sys.executable, HERE / "yardstick.py"], capture_output=True, check=True) for _ in range(3)]
    return sorted(float(run.stdout) for run in runs)[1]


def time_case(name, case, arguments, work, unit):
    folder = work / name
    folder.mkdir(parents=True, exist_ok=True)
    model, data = case.write(folder, arguments.data)
    command = ["-m", "racefit", "fit", model, data, "-o", folder / "fit", "--no-report", *case.options]
    status, seconds, wall, peak, log = measure(
        command + shlex.split(arguments.options), work / (case.after or name) / "cache"
    )
    if status not in (0, 3):
        return f"| {name} | failed: {log.splitlines()[-1]} |"
    summary = pd.read_csv(folder / "fit" / "summary.csv")
    quality = f"{summary.ess_bulk.min():.0f} | {summary.r_hat.max():.3f}{' (not converged)' * (status == 3)}"
    return (
        f"| {name} | {seconds:.1f} | {seconds / unit:.3f} | {case.target or ''} | {wall:.1f} | {peak:.2f} | {quality} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(MAIN), help=f"all, or any of: {', '.join(MAIN | MORE | SLOW)}")
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA, help="the public data sets")
    parser.add_argument("--baseline", action="store_true", help="also run plain NumPyro on F, which takes minutes")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the fits")
    parser.add_argument("--options", default="", help="more options for racefit fit")
    arguments = parser.parse_args()
    cases = MAIN | MORE | SLOW
    compileall.compile_dir(Path(racefit.__file__).parent, quiet=1)
    unit = yardstick()
    print(f"T = {unit:.1f} CPU s\n")
    print("| Workload | CPU s | T | Target | Wall s | Peak GiB | Least ESS | Largest R-hat |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.keep or Path(scratch)
        for name in MAIN | MORE if arguments.cases == ["all"] else arguments.cases:
            print(time_case(name, cases[name], arguments, work, unit), flush=True)
        if arguments.baseline:
            command = [HERE / "baseline.py", "--data", arguments.data / "forstmann.csv"]
            _, seconds, wall, peak, log = measure(command, work / "baseline")
            print(f"| F, NumPyro | {seconds:.1f} | {seconds / unit:.3f} | | {wall:.1f} | {peak:.2f} | | |\n\n{log}")


if __name__ == "__main__":
    main()
