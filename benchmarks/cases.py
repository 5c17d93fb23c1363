"""The workloads: a model file, changes to it, data, and the most time allowed in units of T."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import racefit

WORKLOADS = Path(__file__).parent / "workloads"
F_VALUES = {"v[match=yes]": 3.1, "v[match=no]": 1.45, "A": 0.68, "t0": 0.18}
F_VALUES |= {"B[E=speed]": 0.3, "B[E=neutral]": 0.57, "B[E=accuracy]": 0.64}
F_DESIGN = {"S": ["left", "right"], "E": ["speed", "neutral", "accuracy"]}
F_SDS = {"v": 0.5, "A": 0.3, "B": 0.2, "t0": 0.15}


@dataclass(frozen=True)
class Case:
    model: str
    data: object
    """A file among the workloads or the public data, or a function of the model and the public folder."""
    target: float | None = None
    changes: dict = field(default_factory=dict)
    options: tuple[str, ...] = ()
    after: str | None = None
    """A case whose compiled programs it may reuse."""

    def write(self, folder: Path, public: Path) -> tuple[Path, Path]:
        """The model file and the data."""
        model = racefit.Model.from_toml(WORKLOADS / f"{self.model}.toml").update(**self.changes)
        (folder / "model.toml").write_text(model.to_toml())
        if isinstance(self.data, str):
            return folder / "model.toml", (WORKLOADS if (WORKLOADS / self.data).exists() else public) / self.data
        self.data(model, public).to_csv(folder / "data.csv", index=False)
        return folder / "model.toml", folder / "data.csv"


def like_f(subjects, trials, values=F_VALUES, design=F_DESIGN):
    def simulate(model, public):
        table = racefit.simulate(model, values, design=design, subjects=subjects, trials=trials, sd=F_SDS, seed=7)
        return table.round({"rt": 4})

    return simulate


def f_with_covariate(model, public):
    table = pd.read_csv(public / "forstmann.csv")
    return table.assign(position=table.groupby("subjects").cumcount())


def f_contaminated(model, public):
    """With 1% anticipations and ten responses that took over a minute."""
    table, rng = pd.read_csv(public / "forstmann.csv"), np.random.default_rng(0)
    rows = rng.choice(len(table), len(table) // 100 + 10, replace=False)
    table.loc[rows, "rt"] = np.append(rng.uniform(0.01, 0.15, len(rows) - 10), rng.uniform(60, 300, 10))
    table.loc[rows, "R"] = rng.choice(["left", "right"], len(rows))
    return table


def f(target=None, options=(), after=None, data="forstmann.csv", **changes):
    return Case("forstmann", data, target, changes, options, after)


def k(model):
    lba = {"model": model, "mu": None, "sigma": None, "v": "0 + Stimulus:match", "rho": "1" if "c" in model else None}
    return Case("kantner", "kantner2012.csv", changes=lba)


MAIN = {
    "F": f(0.07),
    "F-again": f(0.04, after="F"),
    "F-other-data": f(0.04, after="F", data=like_f(20, 130)),
    "W": Case("wagenmakers", "wagenmakers.csv", 0.15),
    "K": Case("kantner", "kantner2012.csv", 0.15),
    "R": Case("recognition", "recognition.csv", 0.15),
    "M": Case("tracking", "tracking.csv", 0.4),
}
MORE = {
    "L": f(4, data=like_f(1000, 167)),
    "F-10x-subjects": f(data=like_f(190, 139)),
    "F-10x-trials": f(data=like_f(19, 1390)),
    "F-exact": f(options=("--exact",)),
    "F-de": f(1, ("--sampler", "de")),
    "F-full": f(population={"covariance": "full"}),
    "F-covariate": f(data=f_with_covariate, B="0 + E + linear(position)"),
    "F-six-responses": f(data=like_f(19, 46, design=F_DESIGN | {"S": list("abcdef")})),
    "F-contaminated": Case("forstmann", f_contaminated, changes={"data": {"screen": True}}),
    "F-guess": f(guess="1"),
    "F-one-threshold": f(B="1"),
    "F-st0-simulated": f(st0="1", data=like_f(19, 139, F_VALUES | {"st0": 0.1})),
    "F-clba": f(model="clba"),
    "F-rdm": f(model="rdm", sv=None, priors={"v": {"mean": "normal(0.5, 1)"}}),
    "K-mtlba": k("mtlba"),
    "K-cmtlba": k("cmtlba"),
    "stroop": Case("stroop", "pratte2010_stroop.csv"),
    "wagenmakers-raw": Case("wagenmakers_raw", "wagenmakers.csv"),
    "rahnev": Case("rahnev", "rahnev2013.csv"),
    "adler": Case("adler", "adler2018_expt1.csv"),
    "shao": Case("shao", "shao2022.csv"),
    "taskswitch": Case("taskswitch", "cnp_taskswitch.csv"),
    "fallow": Case("fallow", "fallow.csv"),
}
# Only run when named.
SLOW = {
    "F-st0": f(st0="1"),
    "K-st0": Case("kantner", "kantner2012.csv", changes={"st0": "1"}),
    "F-10x-trials-exact": f(options=("--exact",), data=like_f(19, 1390)),
}
