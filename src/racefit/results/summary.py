"""The table of coefficients, on the link scale."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from racefit.models.race import Floats
from racefit.results.result import Result

NUMBERS_AT_ONCE = 4_000_000


def _in_parts(draws: Floats) -> Iterator[Floats]:
    """Column x draw, a few columns at a time, so that the draws are never copied whole."""
    step = max(NUMBERS_AT_ONCE // len(draws), 1)
    for first in range(0, draws.shape[1], step):
        yield draws[:, first : first + step].T.copy()


def quantiles(draws: Floats, probabilities: list[float]) -> Floats:
    """Probability x column, of draw x column. Sorting rows first is several times faster than selecting in columns."""
    return np.concatenate([np.quantile(np.sort(part), probabilities, axis=1) for part in _in_parts(draws)], axis=1)


def summary_table(result: Result) -> pd.DataFrame:
    draws = result.run.draws.reshape(-1, result.run.draws.shape[2])
    lower, upper = quantiles(draws, [0.025, 0.975])
    sd = np.concatenate([part.std(axis=1, ddof=1) for part in _in_parts(draws)])
    moments = {"mean": draws.mean(axis=0), "sd": sd, "q2.5": lower, "q97.5": upper}
    scale = result.quantities["scale"].to_numpy()
    columns = {name: values / scale for name, values in moments.items()}
    columns |= dict(zip(("ess_bulk", "ess_tail", "r_hat"), result.run.diagnostics, strict=True))
    return result.quantities.drop(columns="scale").assign(**columns)
