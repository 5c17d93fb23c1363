"""Simulation-based calibration of the default sampler, with compression on, and a wrong likelihood as the control.

python benchmarks/calibration.py OUT [--runs 200] [--workers N] [--only lba] [--images docs/images]

It exits with status 1 unless the right likelihoods pass and the control fails. Run again, it resumes.
"""

import argparse
import shutil
import sys
from pathlib import Path

import racefit

SIDES = {"stimulus": ["left", "right"]}
CONTROL_SHARE = 0.25


def prior(mean, spread, sd, effect=0.2):
    return {"mean": f"normal({mean}, {spread})", "effect": f"normal(0, {effect})", "sd": f"half_normal({sd})"}


T0 = prior(-1.4, 0.2, 0.15)
LBA = racefit.Model(
    "lba",
    v="0 + match",
    B="emphasis",
    priors={
        "v": prior(1.2, 0.3, 0.3),
        "v[match=yes]": {"mean": "normal(2.8, 0.3)"},
        "A": prior(-0.5, 0.3, 0.2),
        "B": prior(-0.2, 0.3, 0.2),
        "t0": T0,
    },
)
LNR = racefit.Model(
    "lnr",
    mu="0 + match + group",
    sigma="match",
    priors={
        "mu": prior(-0.3, 0.2, 0.2),
        "mu[match=yes]": {"mean": "normal(-1, 0.2)"},
        "sigma": prior(-0.6, 0.2, 0.15),
        "t0": T0,
    },
)
MTLNR = racefit.Model(
    "mtlnr",
    mu="0 + match",
    sigma="1",
    rho="1",
    d="1",
    data={"confidence_levels": [1, 2, 3]},
    priors={
        "mu": prior(-0.2, 0.2, 0.2),
        "mu[match=yes]": {"mean": "normal(-0.7, 0.2)"},
        "sigma": prior(-0.5, 0.2, 0.15),
        "rho": prior(0.3, 0.3, 0.2),
        "d": prior(0.8, 0.3, 0.2),
        "t0": T0,
    },
)
GROUPED = {"design": SIDES, "groups": {"group": ["a", "b"]}, "subjects": 6, "trials": 100}
STUDIES = {
    "lba": {"model": LBA, "design": SIDES | {"emphasis": ["speed", "accuracy"]}, "subjects": 6, "trials": 60},
    "lnr": {"model": LNR, **GROUPED},
    "mtlnr": {"model": MTLNR, "design": SIDES, "subjects": 6, "trials": 150},
    # The data have variable non-decision time, which the fitted likelihood leaves out.
    "control": {"model": LNR.update(st0=0.15), "fit_with": LNR, **GROUPED},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", choices=STUDIES, action="append")
    parser.add_argument("--images", type=Path, help="a folder to copy the rank plots to")
    options = parser.parse_args()
    as_expected = True
    for name in options.only or STUDIES:
        is_control, folder = name == "control", options.output / name
        seed = 1 + list(STUDIES).index(name)  # With one seed, all would share their luck.
        runs = max(round(options.runs * CONTROL_SHARE), 1) if is_control else options.runs
        study = racefit.calibrate(**STUDIES[name], runs=runs, seed=seed, folder=folder, workers=options.workers)
        compressed = (study.replicates["likelihood_error"] > 0).sum()
        print(f"{name}: {study}\nCompression was on in {compressed} of {runs} fits.\n", flush=True)
        as_expected &= study.passed != is_control
        if options.images:
            shutil.copy(folder / "ranks.png", options.images / f"calibration-{name}.png")
    return 0 if as_expected else 1


if __name__ == "__main__":
    sys.exit(main())
