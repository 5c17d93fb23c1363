"""`Fit`: what a user holds after fitting. Each method is a thin door to the layer that does the work."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from racefit.errors import counted
from racefit.model import Model
from racefit.models.race import Race
from racefit.results import folder as folders
from racefit.results.cells import cells_table
from racefit.results.result import Result
from racefit.results.storage import to_tree
from racefit.results.summary import summary_table

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from racefit.analysis.grouping import Names


class Fit(Result):
    """A posterior, with the model and the trials that it came from."""

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.design, result.trials, result.run)

    @property
    def model(self) -> Model:
        return Model.of(self.design.description)

    @property
    def idata(self) -> "xr.DataTree":
        """The draws and the trials, for ArviZ."""
        return to_tree(self)

    def summary(self) -> pd.DataFrame:
        """Every coefficient on the link scale, with its interval and diagnostics."""
        return summary_table(self)

    def cells(self) -> pd.DataFrame:
        """Parameters on the natural scale in each cell. An empty `subject` is the population's median person."""
        return self._cells.copy()

    @cached_property
    def _cells(self) -> pd.DataFrame:
        return cells_table(self)

    @property
    def _tables(self) -> folders.Tables:
        return {folders.SUMMARY: self.summary, folders.CELLS: self.cells}

    def contrast(
        self, expression: str | list[str] | None = None, by: str | list[str] | None = None, person: str = "median"
    ) -> pd.DataFrame:
        """Estimate and test `"B[E=accuracy] - B[E=speed]"` or the like, for the "median" person or the "mean".

        `by` repeats it in each cell of some factors. With no expression, each parameter's levels are compared.
        """
        from racefit.results.contrast import contrast

        return contrast(self, expression, by, person)

    def sdt(self, signal: str | None = None) -> pd.DataFrame:
        """Criteria, d′, d_a and the zROC, by condition and person. `signal` is the response that says "old"."""
        from racefit.analysis.signal_detection import signal_detection

        return signal_detection(self, signal)

    def predict(
        self, draws: int | None = None, *, people: str = "same", design: Any = None, seed: int = 1
    ) -> pd.DataFrame:
        """Simulated trials, a whole experiment for each `draw`, under the data's deadline and exclusions.

        `people` is "same" or "new". `design` is a frame or file of planned trials, in place of the fitted ones.
        """
        from racefit.analysis.predictions import predictions_of

        return predictions_of(self, draws, people, design, seed).to_frame()

    def statistics(
        self,
        by: "Names" = None,
        subject: "Names" = None,
        outcome: str | None = None,
        pooled: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Observed against predicted proportions, mean times and quantiles. `options` are those of `predict`."""
        from racefit.analysis.predictions import predictions_of
        from racefit.analysis.statistics import statistics_table

        return statistics_table(predictions_of(self, **options), by, subject, outcome, pooled)

    def misfits(self, draws: int | None = None, seed: int = 1) -> pd.DataFrame:
        """The statistics of the data that lie clearly outside their predictions, worst first."""
        from racefit.analysis.misfit import find_misfit
        from racefit.analysis.predictions import predictions_of

        return find_misfit(predictions_of(self, draws, seed=seed)).table

    def information(self) -> pd.DataFrame:
        """How much narrower than its prior each posterior is."""
        from racefit.analysis.information import information_table

        return information_table(self)

    def plot(self, kind: str = "cdf", by: "Names" = None, subject: "Names" = None, **options: Any) -> "Figure":
        """A figure: cdf, quantiles, means, conditional_accuracy, fastest, people, parameters, priors, traces, pairs,
        zroc, sdt or balance. `by` names factors, and `subject` shows that person instead of the average.
        """
        from racefit.report.plots import plot

        return plot(self, kind, by=by, subject=subject, **options)

    def report(self, path: str | Path = folders.REPORT, overwrite: bool = False) -> None:
        """Write the report as one HTML file. A file that is not an earlier report is replaced only with `overwrite`."""
        from racefit.report.page import write_report

        write_report(self, Path(path), overwrite)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write `fit.nc`, `summary.csv` and `cells.csv`. Another fit in `folder` is replaced only with `overwrite`."""
        folder, own = Path(folder).expanduser(), folders.fingerprint(self.design, self.trials, self.run.settings)
        with folders.locked(folder):
            earlier = folders.earlier_fit(folder, own, self.design.description.race, overwrite)
            if earlier and earlier.run.draws.size > self.run.draws.size and not overwrite:
                raise folders.refusal(folder, "a longer run of this fit")
            folders.update_folder(self, self._tables, folder, earlier)

    def _headline(self) -> str:
        title, people = self.design.description.race.title, counted(len(self.design.subjects), "subject")
        return f"{title}: {people}, {len(self.trials):,} trials. {self.convergence_text()}"

    def _overview(self) -> tuple[str, pd.DataFrame]:
        cells = self.cells()
        if not self.design.population.pooled:
            return "Each subject's parameters, on the natural scale:", cells
        typical = cells[cells["subject"] == ""].drop(columns="subject")
        return "The population's median person, on the natural scale:", typical

    def __repr__(self) -> str:
        caption, table = self._overview()
        return f"{self._headline()}\n\n{caption}\n{table.to_string(index=False, float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        caption, table = self._overview()
        html = table.to_html(index=False, float_format="{:.3f}".format, border=0, max_rows=80)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self._headline())}</p><p>{caption}</p>{html}</div>'
        )


def load(folder: str | Path, race: Race | None = None) -> Fit:
    """Open a saved fit. A fit of your own race needs that `race` again, as saved fits hold no code."""
    return Fit.of(folders.read_folder(Path(folder).expanduser(), race))
