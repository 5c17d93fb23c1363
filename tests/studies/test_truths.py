"""What counts as the truth when another model is fitted. None of this needs a sampler."""

import numpy as np
import pytest

from racefit import InputError, Model
from racefit.inference.settings import Settings
from racefit.simulating import source_of
from racefit.studies.jobs import Job
from racefit.studies.recovery import Estimates
from racefit.studies.refits import Refit, merged_levels
from racefit.studies.truths import true_values
from tests.studies.examples import EMPHASIS, LBA, LBA_VALUES, MTLNR, MTLNR_VALUES


def attempt(model, values, fitted, levels=None, sd=0.0):
    scenario = source_of(model, values, design=EMPHASIS, sd=sd).scenario(3, 50, [fitted.description])
    job = Job({}, scenario, Refit.of(fitted.description, scenario, levels), Settings(prior_only=True), Estimates())
    return job.fitted(1)


def truths(*arguments, **options):
    found = attempt(*arguments, **options)
    return found.result.quantities.join(true_values(found)).groupby(["level", "coefficient"]).first()


def test_another_coding_gets_the_same_cells():
    table = truths(LBA, LBA_VALUES, LBA.update(v="0 + match", B="0 + E", t0="0 + E"))
    expected = {"v[match=yes]": 3, "v[match=no]": 1, "B[E=speed]": np.log(0.5), "t0[E=accuracy]": np.log(0.2)}
    for level in ("individual", "group_mean"):
        assert table.loc[level, "true"][list(expected)].tolist() == pytest.approx(list(expected.values()))
    assert table["exact"].all()


def test_a_coarser_formula_gets_its_nearest_match_and_says_so():
    table = truths(LBA, LBA_VALUES, LBA.update(B="1", st0="1"))
    assert table.loc[("individual", "B"), "true"] == pytest.approx(np.log(0.5) / 2)
    assert table.loc["individual", "exact"][["B", "A"]].tolist() == [False, True]
    assert np.isnan(table.loc[("individual", "st0"), "true"])


def test_an_sd_is_true_only_for_the_same_coefficients():
    table = truths(LBA, LBA_VALUES, LBA.update(B="1"), sd=0.2).loc["group_sd", "true"]
    assert table[["A", "v[match]"]].tolist() == [0.2, 0.2]
    assert np.isnan(table["B"])


def test_levels_merge_evenly_from_the_lowest():
    assert merged_levels(3, 2).tolist() == [1, 1, 2]
    assert merged_levels(6, 3).tolist() == [1, 1, 2, 2, 3, 3]


def test_merging_low_and_medium_keeps_the_threshold_of_high_confidence():
    three, two = (attempt(MTLNR, MTLNR_VALUES, MTLNR, levels).result.trials for levels in (3, 2))
    np.testing.assert_array_equal(two.rt, three.rt)
    np.testing.assert_array_equal(two.confidence == 2, three.confidence == 3)
    assert truths(MTLNR, MTLNR_VALUES, MTLNR, 2).loc[("individual", "d1"), "true"] == pytest.approx(np.log(0.4 / 0.6))
    # The merged threshold is no linear function of normal coefficients, so its population has no known mean.
    assert np.isnan(truths(MTLNR, MTLNR_VALUES, MTLNR, 2, sd=0.2).loc[("group_mean", "d1"), "true"])
    fixed = MTLNR.update(d=[0.4, 0.7])
    assert attempt(fixed, MTLNR_VALUES, fixed, 2).result.design.constants["d"].tolist() == [[0.4, 0.4]]


@pytest.mark.parametrize("fitted", [MTLNR.update(A_d="1", priors={"d": {"mean": "normal(0, 1)"}}), Model("clnr")])
def test_one_level_leaves_no_thresholds(fitted):
    result = attempt(MTLNR, MTLNR_VALUES, fitted, 1).result
    assert (result.trials.confidence == 1).all()
    assert set(result.design.parameters) == {"mu", "sigma", "rho", "t0"}


def test_a_fitted_model_cannot_read_the_trials_otherwise():
    with pytest.raises(InputError, match=r"differ in \[data\] rt_range"):
        attempt(LBA, LBA_VALUES, LBA.update(data={"rt_range": [0.2, 1]}))
    with pytest.raises(InputError, match="from 1 to 3"):
        attempt(MTLNR, MTLNR_VALUES, MTLNR, 4)
