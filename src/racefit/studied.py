"""What a user holds after a study: its tables, its figures and its report."""

from functools import partial
from html import escape
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from racefit.report.studies import Section, table_html, write_files, write_page
from racefit.results.folder import REPORT
from racefit.studies.calibration import CalibrationStudy
from racefit.studies.crossfit import CRITERIA, UNDECIDED, CrossfitStudy
from racefit.studies.recovery import RecoveryStudy
from racefit.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FIGURES = 6
"""Of one kind in a report."""


def _figures() -> Any:
    return import_module("racefit.report.studies_figures")


def _numbered(stem: str) -> list[str]:
    return [f"{stem}.png", *(f"{stem}-{number + 1}.png" for number in range(1, MOST_FIGURES))]


class Shown(Study):
    TITLE: ClassVar[str]
    TABLES: ClassVar[dict[str, str]]
    """The attribute that each file holds."""
    FIGURES: ClassVar[list[str]]

    @classmethod
    def outputs(cls) -> list[str]:
        return [*cls.TABLES, "replicates.csv", *cls.FIGURES, REPORT]

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def _overview(self) -> tuple[str, pd.DataFrame]:
        raise NotImplementedError

    def report(self, path: str | Path) -> None:
        """Write one self-contained web page. It replaces an earlier report, but no other file."""
        write_page(self, self.TITLE, self._sections(), Path(path))

    def write(self, folder: Path, report: bool) -> None:
        tables = {name: getattr(self, attribute) for name, attribute in self.TABLES.items()}
        write_files(
            self, self.TITLE, tables | {"replicates.csv": self.replicates}, self._sections() if report else [], folder
        )

    def __repr__(self) -> str:
        caption, table = self._overview()
        text = table.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"{self.TITLE}: {self.convergence_text()}\n\n{caption}\n{text}"

    def _repr_html_(self) -> str:
        caption, table = self._overview()
        text = f"<p>{escape(self.convergence_text())}</p><p>{escape(caption)}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table_html(table)}</div>'


class Recovery(Shown, RecoveryStudy):
    TITLE = "Parameter recovery"
    TABLES: ClassVar = {"recovery.csv": "table", "population.csv": "population", "estimates.csv": "estimates"}
    FIGURES: ClassVar = ["individuals.png", "population.png", *_numbered("recovery")]

    def plot(self, coefficient: str | None = None, condition: int | None = None) -> "Figure":
        """Estimated against true: every coefficient in one `condition` (from 0), or one in every condition."""
        return _figures().plot_recovery(self, coefficient, condition)  # type: ignore[no-any-return]

    def plot_accuracy(self, population: bool = False) -> "Figure":
        """Correlation, precision, bias and coverage, with the conditions side by side."""
        return _figures().plot_accuracy(self, population)  # type: ignore[no-any-return]

    def _overview(self) -> tuple[str, pd.DataFrame]:
        columns = [*self.conditions, "coefficient", "correlation", "bias", "coverage", "rmse", "width"]
        inexact = self.table.loc[~self.table["exact"] & self.table["bias"].notna(), "coefficient"].unique()
        note = f" For {', '.join(inexact)}, the truth is the nearest that the fitted formula can come." * bool(
            len(inexact)
        )
        return f"Individuals' coefficients, on the link scale.{note}", self.table[columns]

    def _sections(self) -> list[Section]:
        scatters = {name: partial(self.plot, None, at) for at, name in enumerate(_numbered("recovery"))}
        sections = [
            Section(
                "Individuals",
                "Posterior means against the simulated values, over all subjects and runs, on the link scale. Bias is "
                "the estimate minus the truth. Coverage is the share of 95% intervals that hold the truth, and width "
                "is their mean width. Where exact is False, the fitted formula cannot give the simulated values, and "
                "the truth is its nearest match.",
                self.table,
                {"individuals.png": self.plot_accuracy, **scatters},
            ),
            Section(
                "Population",
                "The population has true values only where new people were drawn from it. For an effect, the share of "
                "intervals that exclude zero is the power to detect it.",
                self.population,
                {"population.png": partial(self.plot_accuracy, True)},
            ),
        ]
        return sections[: 1 if self.population.empty else 2]


class Crossfit(Shown, CrossfitStudy):
    TITLE = "Cross-fit"
    TABLES: ClassVar = {"crossfit.csv": "table", "criteria.csv": "criteria", "misfit.csv": "misfit"}
    FIGURES: ClassVar = ["confusion.png", "misfit.png", *_numbered("distributions")]

    def plot(self, criterion: str | None = None) -> "Figure":
        """The confusion matrix, by one criterion or by each."""
        return _figures().plot_confusion(self, [criterion] if criterion else list(CRITERIA))  # type: ignore[no-any-return]

    def plot_misfit(self) -> "Figure":
        """Predicted minus observed proportions and percentiles."""
        return _figures().plot_misfit(self)  # type: ignore[no-any-return]

    def plot_distributions(self, simulated: str) -> "Figure":
        """The defective distribution functions of one model's data, and of every model's fit to them."""
        return _figures().plot_cdfs(self, simulated)  # type: ignore[no-any-return]

    def _overview(self) -> tuple[str, pd.DataFrame]:
        columns = [*self.conditions, *(f"wins_{name}" for name in CRITERIA), "behind_dic", "outside"]
        undecided = " (the rest are undecided)" * any(UNDECIDED in self.confusion(name) for name in CRITERIA)
        return f"The share of runs that each fitted model wins{undecided}:", self.table[columns]

    def _sections(self) -> list[Section]:
        curves = zip(_numbered("distributions"), self.names("simulated"), strict=False)
        return [
            Section(
                "Which model wins",
                "Each row of a matrix is one model's data. Models that can be told apart fill the diagonal. In the "
                "table, behind is how much worse a model scores on average than the one that made the data, and "
                "outside is the share of the data's statistics that leave the fit's 95% predictive intervals.",
                self.table,
                {"confusion.png": self.plot},
            ),
            Section(
                "Misfit",
                "The simulated data and each fit's predictions, averaged over people and runs. A model that mimics "
                "another has no more misfit to its data than that model has.",
                None,
                {
                    "misfit.png": self.plot_misfit,
                    **{file: partial(self.plot_distributions, name) for file, name in curves},
                },
            ),
        ]


class Calibration(Shown, CalibrationStudy):
    TITLE = "Calibration"
    TABLES: ClassVar = {"calibration.csv": "table", "ranks.csv": "ranks"}
    FIGURES: ClassVar = ["ranks.png"]

    def plot(self) -> "Figure":
        """Each quantity's rank ECDF, less the uniform's, in its simultaneous band."""
        return _figures().plot_ranks(self)  # type: ignore[no-any-return]

    def _overview(self) -> tuple[str, pd.DataFrame]:
        return self.verdict(), self.table[["level", "coefficient", "mean_rank", "p", "p_adjusted", "inside"]]

    def _sections(self) -> list[Section]:
        text = (
            f"{self.verdict()} A curve that bulges upwards means that estimates are too high, and downwards too low. "
            "One that rises above the band early and falls below it late means that intervals are too narrow."
        )
        return [Section("Ranks", text, self.table, {"ranks.png": self.plot})]
