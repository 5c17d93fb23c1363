"""`compare`: several fits to the same trials, side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from racefit.analysis.comparison import Comparison, compare_results
from racefit.errors import InputError
from racefit.fitted import Fit, load
from racefit.progress import progress_bar

Source = Fit | str | Path
Fits = Source | Sequence[Source] | Mapping[str, Source]


def _named(fits: Fits) -> Mapping[str, Source]:
    """A folder goes by its name, or by its path if another has that name. An unnamed fit goes by its place."""
    if isinstance(fits, Mapping):
        return fits
    sources = [fits] if isinstance(fits, Source) else list(fits)
    names = [f"fit {n}" if isinstance(s, Fit) else Path(s).resolve().name for n, s in enumerate(sources, start=1)]
    names = [
        name if names.count(name) == 1 or isinstance(s, Fit) else str(s) for name, s in zip(names, sources, strict=True)
    ]
    if len(set(names)) < len(names):
        raise InputError(f"'{max(names, key=names.count)}' is given twice.")
    return dict(zip(names, sources, strict=True))


def comparison_of(fits: Fits, bridge: bool, seed: int, progress: bool) -> Comparison:
    results = {str(name): source if isinstance(source, Fit) else load(source) for name, source in _named(fits).items()}
    with progress_bar(progress) as report:
        return compare_results(results, bridge, seed, lambda n: report((f"Scoring fit {n} of {len(results)}", 0, 0)))


def compare(
    fits: Fits, *, bridge: bool = False, by: str | None = None, seed: int = 1, progress: bool = True
) -> pd.DataFrame:
    """DIC, BPIC, LOO and WAIC of fits to the same trials, and with `bridge` their marginal likelihoods.

    `fits` is a fit or its folder, a list of them, or a dict by name. There is one row a fit, or with `by="subject"` or
    `by="trial"` one for each of those too. Lower is better for `dic` and `bpic`, and higher for the rest.
    """
    if by not in (None, "subject", "trial"):
        raise InputError(f"by must be 'subject' or 'trial', not '{by}'.")
    if by and bridge:
        raise InputError("The marginal likelihood belongs to a whole fit. Ask for it without `by`.")
    found = comparison_of(fits, bridge, seed, progress)
    return {None: found.totals, "subject": found.subjects, "trial": found.trials}[by]
