import re
import shutil

import numpy as np
import pandas as pd
import pytest

import racefit
from racefit import InputError
from racefit.inference.run import sample
from racefit.studies import jobs
from tests.studies.examples import LNR, LNR_VALUES, RECOVERY


def recover(**options):
    return racefit.recover(LNR, LNR_VALUES, **{**RECOVERY, "workers": 0, "report": False} | options)


@pytest.fixture
def folder(recovery, recovery_folder, tmp_path):
    return shutil.copytree(recovery_folder, tmp_path / "study")


@pytest.fixture
def fits(monkeypatch):
    """The trials of every fit that is made."""
    made = []
    monkeypatch.setattr(jobs, "sample", lambda *arguments: made.append(arguments[1]) or sample(*arguments))
    return made


def test_parameters_are_recovered(recovery):
    table = recovery.table.set_index("coefficient")
    assert recovery.converged
    assert (table["correlation"] > 0.6).all()
    assert (table["bias"].abs() < 4 * table["bias_se"]).all()
    assert table["coverage"].mean() > 0.95 - 4 * np.sqrt(0.95 * 0.05 / 32)
    means = recovery.population.query("level == 'group_mean'")
    assert means["true"].tolist() == pytest.approx([-0.3, -0.7, np.log(0.55), np.log(0.27)])


def test_the_table_follows_from_the_estimates(recovery, recovery_folder):
    row = pd.read_csv(recovery_folder / "recovery.csv").set_index("coefficient").loc["sigma"]
    own = pd.read_csv(recovery_folder / "estimates.csv").query("level == 'individual' and coefficient == 'sigma'")
    assert len(own) == own["true"].nunique() == 8 * 4
    assert row["correlation"] == pytest.approx(np.corrcoef(own["true"], own["mean"])[0, 1], abs=1e-4)
    assert row["bias"] == pytest.approx((own["mean"] - own["true"]).mean(), abs=1e-5)
    assert row["coverage"] == pytest.approx(((own["q2.5"] < own["true"]) & (own["true"] < own["q97.5"])).mean())


def test_the_report_stands_alone(recovery, recovery_folder):
    page = (recovery_folder / "report.html").read_text("utf-8")
    assert "8 of 8 fits converged" in page
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 3


def test_a_study_resumes_and_extends(recovery, folder, fits):
    next(folder.glob(".replicates/*-3.json")).unlink()
    extended = recover(runs=9, folder=folder)
    assert len(fits) == 2
    pd.testing.assert_frame_equal(extended.estimates.query("run <= 8"), recovery.estimates)
    assert not (folder / "report.html").exists()


def test_more_trials_narrow_the_intervals(recovery, folder, fits):
    study = recover(runs=2, trials=[60, 600], folder=folder)
    assert [len(trials) for trials in fits] == [4 * 2 * 600] * 2
    widths = study.table.pivot(index="coefficient", columns="trials", values="width")
    assert (widths[600] < 0.6 * widths[60]).all()
    assert len(study.plot("mu").axes) == 4


def test_other_results_are_not_replaced(folder, tmp_path, lba_fit):
    with pytest.raises(InputError, match="a study of another model"):
        recover(runs=1, folder=folder, seed=2)
    assert len(recover(runs=1, folder=folder, seed=2, overwrite=True).replicates) == 1
    assert len(list(folder.glob(".replicates/*-*.json"))) == 1

    (tmp_path / "recovery.csv").write_text("mine")
    with pytest.raises(InputError, match="belongs to no study"):
        recover(runs=1, folder=tmp_path)
    assert (tmp_path / "recovery.csv").read_text() == "mine"
    lba_fit.save(tmp_path / "fit")
    with pytest.raises(InputError, match="holds a fit"):
        recover(runs=1, folder=tmp_path / "fit", overwrite=True)


def test_unconverged_and_failed_replicates_are_counted_and_shown(monkeypatch, tmp_path):
    fates = iter([sample, lambda *_: 1 / 0, sample, sample])
    monkeypatch.setattr(jobs, "sample", lambda *arguments: next(fates)(*arguments))
    study = recover(runs=3, max_draws=20, folder=tmp_path, fit_with={"<b>$x$</b>": LNR}, report=True)
    assert study.replicates["status"].tolist() == ["unconverged", "failed", "unconverged"]
    assert study.table[["runs", "unconverged", "failed"]].iloc[0].tolist() == [3, 2, 1]
    assert set(study.estimates["run"]) == {1, 3}
    for text in (repr(study), (tmp_path / "report.html").read_text("utf-8"), study._repr_html_()):
        assert "0 of 3 fits converged. 2 did not" in text
        assert "ZeroDivisionError" in text
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8")
    again = recover(runs=3, max_draws=20, folder=tmp_path, fit_with={"<b>$x$</b>": LNR})
    assert set(again.estimates["run"]) == {1, 2, 3}


def test_a_fit_is_recovered_with_new_people(lba_fit):
    study = racefit.recover(lba_fit, runs=2, max_draws=50, workers=0, progress=False)
    people = study.estimates.query("level == 'individual'")
    assert people["true"].nunique() == len(people) == 2 * lba_fit.individual[0].size
    group = study.population.merge(lba_fit.summary())
    assert len(group) == lba_fit.population.shape[1]
    np.testing.assert_allclose(group["true"], group["mean"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd": None}, "people who differ"),
        ({"runs": 0}, "runs must be"),
        ({"runs": 60_000, "trials": [10, 20]}, "more than the limit"),
        ({"trials": 1, "runs": 2}, "Every replicate failed.*too few"),
        ({"scheduler": "scheduler.json"}, "either the scheduler or workers"),
        ({"scheduler": "nowhere.json", "workers": None}, "neither a scheduler file nor an address"),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        recover(**options)
