import numpy as np
import pandas as pd
import pytest
from scipy import stats

from racefit.analysis.bayes_tests import anova
from racefit.report.descriptive import plot_means


def test_points_and_bars_are_the_cell_means_and_their_intervals():
    levels = [range(8), ["x", "y"], ["$a$", "_b"], ["p", "q"]]
    table = pd.MultiIndex.from_product(levels, names=["id", "A", "B", "C"]).to_frame(index=False)
    table["v"] = np.random.default_rng(0).normal(size=len(table))
    table = table.query("not (A == 'x' and B == '_b' and C == 'q')")
    figure = plot_means(anova(table, "v", subject="id", factors=["A", "B", "C"]))

    assert [axes.get_title() for axes in figure.axes] == ["C: p", "C: q"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["$a$", "_b"]
    line, _, (bars,) = figure.axes[1].containers[1]
    cell = table.query("A == 'y' and B == '_b' and C == 'q'")["v"]
    assert list(line.get_ydata()) == pytest.approx([np.nan, cell.mean()], nan_ok=True)
    assert bars.get_segments()[1][:, 1] == pytest.approx(np.array(stats.ttest_1samp(cell, 0).confidence_interval()))
