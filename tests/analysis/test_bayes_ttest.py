import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from racefit.analysis.bayes_tests import ttest
from racefit.analysis.bayes_tests.t_factor import t_log_bayes_factor
from racefit.errors import InputError

X = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
Y = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
SLEEP = pd.DataFrame({"extra": X + Y, "drug": ["x"] * 10 + ["y"] * 10, "id": [*range(10)] * 2, "row": range(20)})
PAIRED = {"factor": "drug", "subject": "id"}

# From golden/bayes_factors.md: t, then two-sided, greater and less.
GOLDEN = [
    ("one-sample", {"keep": {"drug": "x"}, "subject": "id"}, 1.325710, (0.6168614, 1.077171, 0.1565521)),
    ("one-sample", {"drop": {"drug": ["x"]}, "subject": "id"}, 3.679916, (10.71554, 21.32747, 0.1036199)),
    ("paired", PAIRED, -4.062128, (17.25888, 0.1008246, 34.41694)),
    ("two-sample", {"factor": "drug", "subject": "row"}, -1.860813, (1.265925, 0.174135, 2.357715)),
]


@pytest.mark.parametrize(("kind", "options", "t", "factors"), GOLDEN)
def test_agrees_with_bayesfactor(kind, options, t, factors):
    shuffled = SLEEP.sample(frac=1, random_state=0)
    for alternative, expected in zip(("two-sided", "greater", "less"), factors, strict=True):
        result = ttest(shuffled, "extra", alternative=alternative, **options)
        assert result.bf == pytest.approx(expected, rel=4e-4)
    assert result.table[["test", "t"]].iloc[0].tolist() == [kind, pytest.approx(t, abs=1e-6)]


def test_levels_set_the_direction_and_mu_the_null():
    row = ttest(SLEEP, "extra", levels=["y", "x"], mu=1, **PAIRED).table.iloc[0]
    classical = stats.ttest_1samp(np.subtract(Y, X), 1)
    assert row["hypothesis"] == "y − x ≠ 1"
    assert [row["t"], row["lower"], row["upper"]] == pytest.approx(
        [classical.statistic, *classical.confidence_interval()]
    )


def test_unequal_groups_and_another_scale_agree_with_the_noncentral_t():
    t = stats.ttest_ind(X[3:], Y).statistic
    root_size = math.sqrt(70 / 17)
    evidence = integrate.quad(lambda d: stats.nct.pdf(t, 15, d * root_size) * stats.cauchy.pdf(d), -8, 8)[0]
    result = ttest(SLEEP[3:], "extra", factor="drug", subject="row", scale=1)
    assert result.bf == pytest.approx(evidence / stats.t.pdf(t, 15), rel=1e-6)


@pytest.mark.parametrize("t", [30, 80])
def test_a_huge_effect_on_the_wrong_side(t):
    # Only effects near zero matter, where the likelihood ratio is E[exp(-x t chi / sqrt(df + t²) - x²/2)], x = δ√n.
    n = 2000
    x = np.linspace(0, 1, 4001)[:, None]
    chi = stats.chi(n).ppf(np.linspace(0.005, 0.995, 100))
    ratio = np.exp(-x * t * chi / math.sqrt(n - 1 + t * t) - x * x / 2).mean(axis=1)
    expected = 2 / math.pi / math.sqrt(n) * np.trapezoid(ratio, x[:, 0])
    assert math.exp(t_log_bayes_factor(t, n - 1, n, 1.0, -1)[0]) == pytest.approx(expected, rel=1e-3)


def test_people_without_a_pair_are_left_out_and_named():
    result = ttest(SLEEP[1:], "extra", **PAIRED)
    assert result.table["t"].iloc[0] == pytest.approx(stats.ttest_rel(X[1:], Y[1:]).statistic)
    assert "lack of a pair: '0'" in repr(result)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SLEEP.assign(extra=0.1), PAIRED, "no variation"),
        (SLEEP.assign(drug=SLEEP["row"] % 3), PAIRED, "Choose two"),
        (SLEEP[9:11], {"factor": "drug", "subject": "row"}, "too few people"),
        (SLEEP, {**PAIRED, "levels": ["x", "z"]}, "No row has 'z'"),
        (SLEEP, {**PAIRED, "levels": ["x", "x"]}, "needs two levels"),
        (SLEEP, {**PAIRED, "alternative": "grater"}, "Did you mean 'greater'"),
        (SLEEP, {**PAIRED, "scale": 0}, "scale"),
        (SLEEP, {"factor": "drug"}, "Add --subject id"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(InputError, match=message):
        ttest(table, "extra", **options)
