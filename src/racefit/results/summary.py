"""The table of coefficients, on the link scale."""

import numpy as np
import pandas as pd

from racefit.models.race import Floats
from racefit.results.result import Result

COLUMNS_AT_ONCE = 500


def quantiles(draws: Floats, probabilities: list[float]) -> Floats:
    """Probability x column, of draw x column. Sorting rows first is several times faster than selecting in columns."""
    parts = [
        np.quantile(np.sort(draws[:, first : first + COLUMNS_AT_ONCE].T.copy()), probabilities, axis=1)
        for first in range(0, draws.shape[1], COLUMNS_AT_ONCE)
    ]
    return np.concatenate(parts, axis=1)


def summary_table(result: Result) -> pd.DataFrame:
    draws = result.run.draws.reshape(-1, result.run.draws.shape[2])
    lower, upper = quantiles(draws, [0.025, 0.975])
    moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "q2.5": lower, "q97.5": upper}
    scale = result.quantities["scale"].to_numpy()
    columns = {name: values / scale for name, values in moments.items()}
    columns |= dict(zip(("ess_bulk", "ess_tail", "r_hat"), result.run.diagnostics, strict=True))
    return result.quantities.drop(columns="scale").assign(**columns)
