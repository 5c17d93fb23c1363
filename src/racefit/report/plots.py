"""Every figure of a fit, by name."""

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from racefit.errors import InputError, listing, suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from racefit.results.result import Result

# Named rather than imported, so that the command line can list them at once.
KINDS = {
    "cdf": "distributions.plot_cdf",
    "quantiles": "cell_statistics.plot_quantiles",
    "means": "cell_statistics.plot_cell_means",
    "conditional_accuracy": "distributions.plot_conditional_accuracy",
    "fastest": "cell_statistics.plot_fastest",
    "people": "cell_statistics.plot_people",
    "parameters": "violins.plot_parameters",
    "priors": "priors.plot_priors",
    "traces": "chains.plot_traces",
    "pairs": "chains.plot_pairs",
    "zroc": "confidence.plot_zroc",
    "sdt": "confidence.plot_sdt",
    "balance": "confidence.plot_balance",
}
OF_PREDICTIONS = ("draws", "people", "design", "seed")


def painter(kind: str) -> Callable[..., "Figure"]:
    if kind not in KINDS:
        raise InputError(f"There is no figure '{kind}'. {suggest(str(kind), KINDS)}")
    module, name = KINDS[kind].split(".")
    return getattr(import_module(f"racefit.report.{module}"), name)  # type: ignore[no-any-return]


def plot(result: "Result", kind: str, **options: Any) -> "Figure":
    """Options that are None are left at their defaults."""
    from racefit.analysis.grouping import as_list
    from racefit.analysis.predictions import predictions_of
    from racefit.analysis.statistics import selection

    paint = painter(kind)
    first, *taken = signature(paint).parameters
    if first == "predictions":
        taken += ["subject", *OF_PREDICTIONS]
    options = {name: value for name, value in options.items() if value is not None}
    if unknown := set(options) - set(taken):
        raise InputError(f"The figure '{kind}' does not take {listing(sorted(unknown))}. It takes {listing(taken)}.")
    if len(subjects := as_list(options.get("subject"))) == 1:
        options["subject"] = subjects[0]
    if first != "predictions":
        return paint(result, **options)
    if kind == "people" and (options.get("people", "same") != "same" or "design" in options):
        raise InputError(
            "The figure 'people' sets each fitted person against their own data: not new people or designs."
        )
    predictions = predictions_of(result, **{name: options.pop(name) for name in OF_PREDICTIONS if name in options})
    return paint(*selection(predictions, options.pop("by", None), options.pop("subject", None)), **options)
