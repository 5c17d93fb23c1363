from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from racefit.analysis.bayes_tests import anova, ttest
from racefit.errors import InputError

MIXED = Path(__file__).parents[1] / "golden" / "mixed_anova.csv"


def simulated(people, within, groups=1, missing=0.0):
    rng = np.random.RandomState(1)  # A frozen stream, which the values from BayesFactor below depend on.
    names = ["id", *"AB"[: len(within)]]
    table = pd.MultiIndex.from_product([range(people), *map(range, within)], names=names).to_frame(index=False)
    table["G"] = table["id"] ** 2 % 7 % groups
    table["y"] = rng.normal(size=people)[table["id"]] + 0.5 * table["G"] + rng.normal(size=len(table))
    for name in names[1:]:
        table["y"] += rng.normal(0.4, 0.5, people)[table["id"]] * table[name]
    return table[rng.uniform(size=len(table)) >= missing]


@pytest.fixture(scope="module")
def mixed():
    return anova(MIXED, "y", subject="subject", factors=["group", "condition"])


def test_mixed_design_agrees_with_quadrature(mixed):
    expected = {
        "(null)": 1,
        "group": 2.91863,
        "condition": 99877.8,
        "group + condition": 297657,
        "group + condition + group:condition": 50423.8,
    }
    assert mixed.models["bf"].to_dict() == pytest.approx(expected, rel=1e-4)
    assert mixed.cells.within == ("condition",)


def test_inclusion_factors(mixed):
    null, a, b, both, full = mixed.models["bf"]
    across_all = [(a + both + full) / (null + b) / 1.5, (b + both + full) / (null + a) / 1.5]
    assert mixed.effects["bf_all"].tolist() == pytest.approx([*across_all, 4 * full / (null + a + b + both)])
    matched = [(a + both) / (null + b), (b + both) / (null + a), full / both]
    assert mixed.effects["bf_matched"].tolist() == pytest.approx(matched)


def test_results_repeat_whatever_the_order_of_rows(mixed):
    shuffled = pd.read_csv(MIXED).sample(frac=1, random_state=0)
    again = anova(shuffled, "y", subject="subject", factors=["group", "condition"])
    pd.testing.assert_frame_equal(again.models, mixed.models, check_exact=True)


def test_published_values(real_data):
    puzzles = anova(real_data / "bf_puzzles.csv", "RT", subject="ID", factors=["shape", "color"])
    assert puzzles.models["bf"].tolist() == pytest.approx([1, 2.84, 2.83, 11.76, 4.37], rel=0.05)
    stroop = anova(real_data / "jasp_stroop_rm.csv", "rt", subject="subject", factors=["preceding", "congruency"])
    assert stroop.effects["bf_all"].tolist() == pytest.approx([11.81, 0.733, 0.306], rel=0.05)


# BayesFactor 0.9.12-4.8, with its own relative error: lmBF with `id`, or `id + id:A + id:B`, in every model,
# and 400,000 iterations of method "simple", as its importance sampler understates its error here.
@pytest.mark.parametrize(
    ("random_slopes", "expected"),
    [
        (False, [(1.4013, 0.0024), (128.34, 0.0038), (110.87, 0.0035), (6.9737, 0.0080)]),
        (True, [(1.3395, 0.0105), (47.822, 0.0122), (9.9720, 0.0119), (8.7408, 0.0175)]),
    ],
)
def test_missing_cells_and_random_slopes_agree_with_bayesfactor(random_slopes, expected):
    table = simulated(15, (2, 3), groups=2, missing=0.1)
    models = anova(table, "y", subject="id", factors=["A", "B", "G"], random_slopes=random_slopes).models
    names = ["A", "A + B + A:B", "A + B + G + A:G", "A + B + G + A:B + A:G + B:G + A:B:G"]
    assert len(models) == 19
    for name, (value, error) in zip(names, expected, strict=True):
        assert models["bf"][name] == pytest.approx(value, rel=3 * error)


def test_between_design_agrees_with_bayesfactor():
    table = simulated(40, (), groups=3).assign(H=lambda table: table["id"] % 2)
    models = anova(table, "y", factors=["G", "H"]).models
    assert models["bf"].tolist() == pytest.approx([1, 1.38049, 0.513064, 0.75334, 0.37296], rel=0.017)


def test_two_groups_give_the_t_test():
    table = simulated(30, (), groups=2)
    assert anova(table, "y", factors="G").models["bf"]["G"] == pytest.approx(ttest(table, "y", factor="G").bf, rel=2e-4)


@pytest.mark.parametrize(("people", "effect"), [(2, 0), (3, 300), (5, 6)])
def test_tiny_designs_agree_with_dense_matrices_within_the_reported_error(people, effect):
    table = simulated(people, (3,))[1:].assign(y=lambda table: table["y"] + effect * table["A"])
    y, person, level = table[["y", "id", "A"]].to_numpy().T
    centring = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    log_g = np.arange(-7, 26, 0.5)
    g = np.exp(log_g)[:, None, None]
    by_person, by_level = (centring @ (codes[:, None] == codes) @ centring.T for codes in (person, level))

    def log_weights(scale):
        return stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=scale**2 / 2) + log_g + np.log(0.5)

    def log_likelihood(random_part):
        covariance = np.eye(len(y) - 1) + random_part
        squares = np.linalg.solve(covariance, centring @ y) @ (centring @ y)
        return -0.5 * (np.linalg.slogdet(covariance)[1] + (len(y) - 1) * np.log(squares))

    null = logsumexp(log_likelihood(g * by_person) + log_weights(1))
    full = logsumexp(log_likelihood(g * by_person + g[:, None] * by_level) + log_weights(1) + log_weights(0.5)[:, None])
    result = anova(table, "y", subject="id", factors="A").models.loc["A"]
    assert result["error"] < 1e-3
    assert result["log_bf"] == pytest.approx(full - null, abs=4 * result["error"] + 2e-5)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": 1.5}, {}, "no variation"),
        ({"y": lambda table: table["id"] + 0.1 * table["A"]}, {}, "no variation"),
        ({"G": lambda table: table["G"].mask(table.index == 0, 1)}, {}, "neither within nor between people: only '0'"),
        ({"G": 1}, {}, "needs two levels"),
        ({"G": lambda table: table.index}, {}, "limit is 200"),
        ({}, {"factors": list("ABCDE")}, "1 to 4 factors"),
        ({}, {"factors": ["A", "id"]}, "different columns"),
        ({}, {"factors": ["A", "GG"]}, "no column 'GG'"),
    ],
)
def test_refusals(change, options, message):
    table = simulated(60, (2,), groups=2).assign(**change)
    with pytest.raises(InputError, match=message):
        anova(table, "y", subject="id", **{"factors": ["A", "G"], **options})


def test_slopes_with_too_many_sets_of_missing_cells_are_refused():
    table = simulated(600, (4, 5), groups=3, missing=0.2)
    with pytest.raises(InputError, match="leave the slopes out"):
        anova(table, "y", subject="id", factors=["A", "B", "G"], random_slopes=True)
