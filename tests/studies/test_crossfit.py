from dataclasses import replace

import numpy as np
import pytest

import racefit
from racefit import InputError
from racefit.report.studies_figures import plot_misfit
from racefit.studies.crossfit import with_predictors_of
from tests.studies.examples import LNR, LNR_VALUES, MTLNR, SMALL

# The first cannot be more often right than wrong. The second cannot be as wide as the first's data.
BLIND = LNR.update(mu="1"), {"mu": -0.5, "sigma": 0.9, "t0": 0.27}
NARROW = LNR.update(sigma=0.3), LNR_VALUES | {"sigma": 0.3}


@pytest.fixture(scope="module")
def study():
    return racefit.crossfit({"blind": BLIND, "narrow": NARROW}, runs=2, sd=0.1, **SMALL, workers=0)


def test_models_that_cannot_mimic_each_other_fill_the_diagonal(study):
    for criterion in ("dic", "bpic", "elpd_loo"):
        assert study.confusion(criterion).to_numpy().tolist() == [[1, 0], [0, 1]]
    table = study.table.set_index(["simulated", "fitted"])
    assert table.loc[("narrow", "narrow"), "behind_dic"] == 0
    assert table.loc[("narrow", "blind"), "behind_dic"] > 50
    assert table.loc[("narrow", "blind"), "outside"] > table.loc[("narrow", "narrow"), "outside"]


def test_misfit_shows_what_the_rival_misses(study):
    rows = study.misfit.query("simulated == 'narrow' and statistic == 'proportion' and cell == 'stimulus=left'")
    left = rows[rows["outcome"] == "left"].set_index("fitted")
    assert left["observed"].nunique() == 1
    assert left.loc["blind", "predicted"] == pytest.approx(0.5, abs=0.03)
    assert left.loc["narrow", "q2.5"] < left.loc["narrow", "observed"] < left.loc["narrow", "q97.5"]


def test_no_misfit_lies_outside_its_panel(study):
    misfit = study.misfit.assign(predicted=study.misfit["predicted"] + 5 * (study.misfit["simulated"] == "narrow"))
    for axes in plot_misfit(replace(study, measured=study.measured | {"misfit": misfit})).axes:
        low, high = axes.get_ylim()
        assert low <= axes.dataLim.y0 <= axes.dataLim.y1 <= high


def test_a_run_with_a_failed_fit_is_undecided(study):
    criteria, replicates = study.criteria.iloc[1:], study.replicates.copy()
    replicates.loc[0, ["status", "message"]] = "failed", "out of memory"
    damaged = replace(study, measured=study.measured | {"criteria": criteria, "replicates": replicates})
    assert damaged.confusion().loc["blind"].to_dict() == {"blind": 0.5, "narrow": 0, "(undecided)": 0.5}
    assert "undecided" in repr(damaged)
    assert damaged.table["failed"].tolist() == [1, 0, 0, 0]


def test_the_report_has_the_matrix_and_the_misfit_plots(study, tmp_path):
    study.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count("<img") == 4
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(InputError, match="not a racefit report"):
        study.report(tmp_path / "mine.html")


def test_fits_of_the_same_trials_lend_their_columns(lba_fit):
    whole = lba_fit.trials
    bare = replace(whole, factors=whole.factors[["group"]])
    assert with_predictors_of(bare, [whole]).factors["emphasis"].equals(whole.factors["emphasis"])
    assert "emphasis" not in with_predictors_of(bare, [replace(whole, rt=np.flip(whole.rt))]).factors


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ([BLIND], "at least two"),
        ([BLIND, NARROW], "Two models would be called 'lnr'"),
        ({"a": LNR, "b": BLIND[0]}, "None of the models can be simulated"),
        ([BLIND, MTLNR], "predict confidence"),
    ],
)
def test_bad_rivals_are_refused(models, message):
    with pytest.raises(InputError, match=message):
        racefit.crossfit(models, **SMALL, workers=0)
