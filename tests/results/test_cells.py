"""The tables of a result, from draws that are made up so that the right answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import racefit
from racefit.results.cells import cells_table
from racefit.results.result import Result, quantities_of
from racefit.results.summary import summary_table
from tests.design.samples import checked, crossed

FRAME = crossed(4, cue=["n", "y"])
ROOT_2 = np.sqrt(2)
SPREAD = np.linspace(-1, 1, 402).reshape(2, -1, 1)


def result_at(found, values, spread=0.0):
    """Draws of every quantity spread evenly about `values`, which are by level and label, per unit."""
    quantities = quantities_of(found.design)
    keys = [(row.subject or row.level, row.coefficient) for row in quantities.itertuples()]
    assert set(values) <= set(keys)
    centres = np.array([values.get(key, float(key[0] == "group_sd")) for key in keys])
    draws = (centres + spread * SPREAD) * quantities["scale"].to_numpy()
    return Result(found.design, found.trials, SimpleNamespace(draws=draws, diagnostics=np.ones((3, len(keys)))))


def medians(table, parameter, subject, *factors):
    rows = table[(table["parameter"] == parameter) & (table["subject"] == subject)]
    return rows.set_index(list(factors))["median"].to_dict() if factors else rows["median"].item()


def test_cells_are_on_the_natural_scale_with_covariates_at_their_means():
    found = checked(FRAME, B="group + cue + linear(x) + linear(age)")
    logs = {"B": np.log(3), "B[cue#1]": np.log(2) * ROOT_2, "B[linear(x)]": 0.1}
    between = {"B[group#1]": np.log(5) * ROOT_2, "B[linear(age)]": 0.2}
    values = {("group_mean", label): value for label, value in (logs | between).items()}
    table = cells_table(result_at(found, values | {("s1", label): 2 * value for label, value in logs.items()}))
    assert list(table) == ["parameter", "subject", "match", "group", "cue", "median", "q2.5", "q97.5"]
    typical = {("a", "n"): 3 / 10, ("a", "y"): 6 / 5, ("b", "n"): 15 / 2, ("b", "y"): 30}
    assert medians(table, "B", "", "group", "cue") == pytest.approx(typical)
    assert medians(table, "B", "s1", "group", "cue") == pytest.approx({("b", "n"): 9 / 4, ("b", "y"): 36})
    assert set(table[table["parameter"] == "t0"][["match", "group", "cue"]].stack()) == {""}


def test_intervals_and_slopes_per_unit():
    found = checked(FRAME, t0="linear(x)")
    values = {("group_mean", "t0"): -1, ("group_mean", "t0[linear(x)]"): 0.02, ("s2", "t0[linear(x)]"): 0.03}
    result = result_at(found, values | {("group_sd", "t0[linear(x)]"): 0.5}, spread=0.1)
    summary = summary_table(result).query("coefficient == 't0[linear(x)]'")
    assert summary["level"].tolist() == ["group_mean", "group_sd", *["individual"] * 4]
    np.testing.assert_allclose(summary["mean"], [0.02, 0.5, 0, 0, 0.03, 0], atol=1e-12)
    np.testing.assert_allclose(summary["q97.5"] - summary["mean"], 0.095)
    np.testing.assert_allclose(summary["sd"], 0.1 / np.sqrt(3), rtol=0.01)
    typical = cells_table(result).query("parameter == 't0' and subject == ''")
    np.testing.assert_allclose(typical[["q2.5", "median", "q97.5"]], np.exp([[-1.095, -1, -0.905]]), rtol=1e-6)


def test_thresholds_are_numbered_and_fixed_cells_are_shown():
    frame = FRAME.assign(confidence=np.arange(len(FRAME)) % 3)
    found = checked(frame, "mtlba", d="0 + accumulator", sv="0 + match", fixed={"sv[match=no]": 2})
    table = cells_table(result_at(found, {("group_mean", "d2[accumulator=right]"): np.log(4)}))
    assert medians(table, "d2", "", "accumulator") == pytest.approx({"left": 0.5, "right": 0.8})
    assert medians(table, "d1", "", "accumulator") == pytest.approx({"left": 0.25, "right": 0.4})
    assert medians(table, "sv", "s0", "match") == pytest.approx({"no": 2, "yes": 1})


def test_the_median_person_of_a_positive_population_depends_on_the_groups_sd():
    found = checked(FRAME, v="0 + match", population={"distribution": "positive_normal", "sd_by": "group"})
    table = cells_table(result_at(found, {("group_mean", "B"): 0.5, ("group_sd", "B | group=b"): 3}))
    expected = {group: stats.truncnorm(-0.5 / sd, np.inf, 0.5, sd).median() for group, sd in {"a": 1, "b": 3}.items()}
    assert medians(table, "B", "", "group") == pytest.approx(expected)


def test_without_pooling_there_are_only_subjects_and_a_factor_may_be_called_median():
    found = checked(FRAME.rename(columns={"cue": "median"}), B="0 + group:median", population={"pooling": "none"})
    result = result_at(found, {("s3", "B[median=y]"): np.log(2)})
    table = cells_table(result)
    assert result.population.shape == (SPREAD.size, 0)
    assert set(table["subject"]) == {"s0", "s1", "s2", "s3"}
    assert medians(table, "B", "s3", "median (factor)") == pytest.approx({"n": 1, "y": 2})


def test_working_in_parts_changes_nothing(monkeypatch):
    found = checked(FRAME.assign(confidence=np.arange(len(FRAME)) % 3), "mtlnr", mu="cue * match")
    result = result_at(found, {("s1", "d2"): 1, ("s2", "mu[cue#1]"): 2, ("s3", "d1[accumulator#1]"): 3}, spread=0.3)
    cells, summary = cells_table(result), summary_table(result)
    monkeypatch.setattr("racefit.results.summary.NUMBERS_AT_ONCE", 2 * SPREAD.size)
    monkeypatch.setattr("racefit.results.cells.NUMBERS_AT_ONCE", 3 * SPREAD.size * len(found.design.coefficients))
    assert cells_table(result).equals(cells)
    assert summary_table(result).equals(summary)


def test_a_prior_only_run_draws_from_the_priors_that_were_given():
    priors = {"t0": {"mean": "uniform(-2, -1)", "sd": "gamma(3, 10)"}}
    model = racefit.Model("lnr", priors=priors, population={"covariance": "full", "lkj": 3})
    fit = racefit.fit(model, FRAME, prior_only=True, draws=1000, progress=False)
    draws = dict(zip(map(tuple, fit.quantities.iloc[:, :3].to_numpy()), fit.run.draws.T, strict=True))
    mean, sd = draws["group_mean", "", "t0"].ravel(), draws["group_sd", "", "t0"].ravel()
    own = (draws["individual", "s2", "t0"].ravel() - mean) / sd
    correlation = draws["group_correlation", "", "sigma ~ t0"].ravel()
    # Under LKJ(eta) in d dimensions, each correlation is a stretched beta(eta - 1 + d / 2) on both sides.
    known = [stats.uniform(-2, 1), stats.gamma(3, scale=0.1), stats.norm(), stats.beta(4, 4, -1, 2)]
    for sample, distribution in zip([mean, sd, own, correlation], known, strict=True):
        assert stats.kstest(sample, distribution.cdf).pvalue > 0.001
    assert stats.kstest(correlation, stats.beta(3, 3, -1, 2).cdf).pvalue < 0.001
    assert "from the prior" in fit.convergence_text()
