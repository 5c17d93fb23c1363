"""Small models, values and designs. The lognormal race is the cheapest to compile, so the fits use it."""

import racefit

SIDES = {"stimulus": ["left", "right"]}
EMPHASIS = SIDES | {"E": ["speed", "accuracy"]}
LBA = racefit.Model("lba", v="match", B="E")
LBA_VALUES = {"v[match=yes]": 3, "v[match=no]": 1, "B[E=speed]": 0.5, "B[E=accuracy]": 1, "A": 0.5, "t0": 0.2}
MTLNR = racefit.Model("mtlnr", mu="0 + match", sigma="1", rho="1", d="1")
MTLNR_VALUES = {"mu[match=yes]": -0.7, "mu[match=no]": -0.2, "sigma": 0.6, "rho": 0.3, "d": [0.4, 0.7], "t0": 0.3}


def _prior(mean, sd=0.2):
    return {"mean": f"normal({mean}, 0.2)", "sd": f"gamma(20, {20 / sd})"}


LNR = racefit.Model(
    "lnr",
    mu="0 + match",
    sigma="1",
    priors={"mu": _prior(-0.5), "sigma": _prior(-0.6, 0.15), "t0": _prior(-1.3, 0.15)},
)
LNR_VALUES = {"mu[match=yes]": -0.7, "mu[match=no]": -0.3, "sigma": 0.55, "t0": 0.27}
SMALL = {"design": SIDES, "subjects": 4, "trials": 60, "progress": False}
RECOVERY = {**SMALL, "sd": 0.2}
