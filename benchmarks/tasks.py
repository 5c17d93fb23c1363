"""Times what a user waits for besides sampling, on a fit like F and on one with ten times its trials.

python benchmarks/tasks.py
"""

import tempfile
import time
from pathlib import Path

from cases import WORKLOADS, like_f
from run import measure, yardstick

import racefit

SIZES = {"19 x 834": (19, 139), "190 x 834": (190, 139), "19 x 8,340": (19, 1390)}
CONTRAST = "B[E=accuracy] - B[E=speed]"


def tasks(model, data, folder):
    """Each task's command, and the same in Python."""
    fit = racefit.load(folder)
    anova = {"value": "rt", "subject": "subjects", "factors": ["E", "S"]}
    return {
        "read": (["check", model, data], lambda: racefit.check(model, data)),
        "load and summarise": (["summary", folder], lambda: repr(racefit.load(folder))),
        "contrast": (["contrast", folder, CONTRAST], lambda: fit.contrast(CONTRAST)),
        "predict": (["predict", folder], fit.statistics),
        "compare": (["compare", folder], lambda: racefit.compare(fit, progress=False)),
        "compare, with bridge": (
            ["compare", folder, "--bridge"],
            lambda: racefit.compare(fit, bridge=True, progress=False),
        ),
        "report": (["report", folder], lambda: fit.report(folder / "report.html")),
        "anova": (
            ["anova", data, "--value", "rt", "--subject", "subjects", "--factors", "E,S"],
            lambda: racefit.anova(data, **anova),
        ),
    }


def main():
    print(f"T = {yardstick():.1f} CPU s. Each cell: CPU s by command (peak GiB), then by Python.\n")
    model, rows = WORKLOADS / "forstmann.toml", {}
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for number, size in enumerate(SIZES.values()):
            data, folder = work / f"{number}.csv", work / str(number)
            like_f(*size)(racefit.Model.from_toml(model), None).to_csv(data, index=False)
            measure(["-m", "racefit", "fit", model, data, "-o", folder, "--no-report"], work / "cache")
            for name, (command, function) in tasks(model, data, folder).items():
                status, seconds, _, peak, log = measure(["-m", "racefit", *command], work / "cache")
                if status:
                    raise SystemExit(log)
                began = time.process_time()
                function()
                rows.setdefault(name, []).append(f"{seconds:.1f} ({peak:.2f}), {time.process_time() - began:.1f}")
    print(f"| Subjects x trials | {' | '.join(SIZES)} |\n" + "|---" * (len(SIZES) + 1) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
