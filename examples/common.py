"""What the examples share: their command line, and where their fits, tables and figures go."""

import argparse
from pathlib import Path

import racefit


class Example:
    def __init__(self, description, name):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("-o", "--out", type=Path, help=f"folder for the results (default: out/{name})")
        parser.add_argument("--data", type=Path, metavar="FOLDER", help="folder of the real data files")
        parser.add_argument("--small", action="store_true", help="few people, models and draws: a test, not a result")
        parser.add_argument("--max-draws", type=int, default=2000, help="per chain (default: 2000)")
        options = parser.parse_args()
        if options.data and not options.data.is_dir():
            parser.error(f"--data: there is no folder {options.data}")
        self.small, self.data = options.small, options.data
        self.files = Path(__file__).parent / name
        self.out = options.out or Path("out", name + "-small" * self.small)
        self.out.mkdir(parents=True, exist_ok=True)
        self.max_draws = 30 if self.small else options.max_draws

    def model(self, name):
        return racefit.Model.from_toml(self.files / f"{name}.toml")

    def fit(self, name, model, data, **options):
        """A second run finds the fit in its folder, and extends it if `--max-draws` has grown."""
        fit = racefit.fit(model, data, folder=self.out / "fits" / name, **{"max_draws": self.max_draws, **options})
        print(f"{name}: {fit.convergence_text()}", flush=True)
        return fit

    def study(self, name):
        """The keywords for one run of `recover` or `crossfit`, in this process."""
        return {"runs": 1, "workers": 0, "max_draws": self.max_draws, "folder": self.out / name, "report": False}

    def table(self, name, table):
        table.to_csv(self.out / f"{name}.csv", index=False)
        print(f"\n{name}\n{table.to_string(index=False, float_format='{:.5g}'.format, na_rep='')}\n", flush=True)

    def figure(self, name, figure):
        figure.savefig(self.out / f"{name}.png", dpi=60 if self.small else 110)

    def compare(self, name, fits):
        columns = ["name", "dic", "p_d", "min_deviance", "elpd_loo_diff", "elpd_loo_diff_se", "converged"]
        self.table(name, racefit.compare(fits)[columns].sort_values("dic"))
