"""Hierarchical Bayesian race models of choice, response time and confidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "ConvergenceWarning": "fitting",
    "Fit": "fitted",
    "InputError": "errors",
    "Model": "model",
    "Parameter": "models.race",
    "Race": "models.race",
    "anova": "analysis.bayes_tests",
    "calibrate": "studying",
    "check": "checking",
    "compare": "comparing",
    "crossfit": "studying",
    "fit": "fitting",
    "load": "fitted",
    "logpdf": "models.logpdf",
    "plot_balance": "report.confidence",
    "plot_sdt": "report.confidence",
    "plot_zroc": "report.confidence",
    "plot_means": "report.descriptive",
    "recover": "studying",
    "simulate": "simulating",
    "ttest": "analysis.bayes_tests",
}

if TYPE_CHECKING:
    from racefit.analysis.bayes_tests import anova as anova
    from racefit.analysis.bayes_tests import ttest as ttest
    from racefit.checking import check as check
    from racefit.comparing import compare as compare
    from racefit.errors import InputError as InputError
    from racefit.fitted import Fit as Fit
    from racefit.fitted import load as load
    from racefit.fitting import ConvergenceWarning as ConvergenceWarning
    from racefit.fitting import fit as fit
    from racefit.model import Model as Model
    from racefit.models.logpdf import logpdf as logpdf
    from racefit.models.race import Parameter as Parameter
    from racefit.models.race import Race as Race
    from racefit.report.confidence import plot_balance as plot_balance
    from racefit.report.confidence import plot_sdt as plot_sdt
    from racefit.report.confidence import plot_zroc as plot_zroc
    from racefit.report.descriptive import plot_means as plot_means
    from racefit.simulating import simulate as simulate
    from racefit.studying import calibrate as calibrate
    from racefit.studying import crossfit as crossfit
    from racefit.studying import recover as recover


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("racefit")
    if name not in _HOMES:
        raise AttributeError(f"module 'racefit' has no attribute '{name}'")
    return getattr(import_module(f"racefit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
