"""What a second run may and may not do to a fit's folder."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import racefit
from racefit import InputError
from racefit.files import replacing
from racefit.inference.settings import Settings
from racefit.results.folder import REPORT_SIGNATURE, fingerprint, locked
from tests.experiments import LBA_MODEL, lba_experiment
from tests.keeping import DRAWS, contents, run_here
from tests.keeping import study as study
from tests.keeping import unbroken as unbroken


@pytest.fixture
def folder(unbroken, tmp_path):
    """A finished fit with a report."""
    copy = shutil.copytree(unbroken, tmp_path / "fit")
    (copy / "report.html").write_bytes(REPORT_SIGNATURE)
    return copy


def test_repeating_a_finished_fit_changes_nothing(study, folder, monkeypatch):
    before = contents(folder)
    monkeypatch.setattr("racefit.fitting.sample", None)
    for options in ([], ["--report"], ["--overwrite"], ["--draws", DRAWS // 2]):
        again = run_here(*study.command(folder, *options))
        assert again.exit_code == 3
        assert "already holds this fit" in again.stderr
    racefit.load(folder).save(folder)
    assert contents(folder) == before


def test_repeating_a_finished_fit_restores_a_missing_table(study, folder):
    before = contents(folder)
    (folder / "cells.csv").unlink()
    run_here(*study.command(folder))
    after = contents(folder)
    assert after.pop("cells.csv")[0] == before.pop("cells.csv")[0]
    assert after == before


@pytest.mark.parametrize("option", ["--draws", "--max-draws"])
def test_extending_keeps_the_earlier_draws_and_drops_the_old_report(study, folder, option):
    short = racefit.load(folder)
    assert "Warming up" not in run_here(*study.command(folder, option, DRAWS + 60)).stderr
    longer = racefit.load(folder)
    assert longer.run.draws.shape[1] >= DRAWS + 60
    np.testing.assert_array_equal(longer.run.draws[:, : short.run.draws.shape[1]], short.run.draws)
    np.testing.assert_allclose(pd.read_csv(folder / "summary.csv")["mean"], longer.summary()["mean"], rtol=1e-5)
    assert not (folder / "report.html").exists()
    with pytest.raises(InputError, match="a longer run"):
        short.save(folder)


def test_a_seed_decides_the_draws(study, unbroken, folder):
    with pytest.warns(racefit.ConvergenceWarning, match="Not converged"):
        in_python = racefit.fit(study.model, study.data, max_draws=DRAWS, progress=False)
    np.testing.assert_array_equal(in_python.run.draws, racefit.load(unbroken).run.draws)
    run_here(*study.command(folder, "--seed", 2, "--overwrite"))
    assert not np.isin(racefit.load(folder).run.draws, in_python.run.draws).any()


def _one_slower(frame):
    return frame.assign(rt=frame["rt"].astype(float) + 0.001 * (frame.index == 7))


@pytest.mark.parametrize(
    ("model", "change", "options"),
    [
        ({}, _one_slower, {}),
        ({}, lambda frame: frame.replace({"s1": "s01"}), {}),
        ({}, lambda frame: frame.assign(emphasis=frame["emphasis"].to_numpy()[::-1]), {}),
        ({"B": "0 + emphasis"}, None, {}),
        ({"priors": {"v": {"mean": "normal(1, 1)"}}}, None, {}),
        ({"population": {"covariance": "full"}}, None, {}),
        ({"data": {"rt_range": [0.01, 60]}}, None, {}),
        ({"data": {"deadline": 50}}, None, {}),
        *(({}, None, option) for option in ({"seed": 2}, {"chains": 5}, {"exact": True}, {"sampler": "de"})),
        ({}, None, {"prior_only": True}),
    ],
)
def test_another_run_is_refused(study, folder, model, change, options):
    before, frame = contents(folder), pd.read_csv(study.data, dtype=str)
    other = racefit.Model("lba", **LBA_MODEL | model)
    with pytest.raises(InputError, match=r"other data, another model or other settings.*--overwrite"):
        racefit.fit(other, change(frame) if change else frame, folder=folder, max_draws=DRAWS, **options)
    assert contents(folder) == before


def test_the_same_data_as_a_frame_are_not_refused(study, folder):
    with pytest.warns(racefit.ConvergenceWarning):
        found = racefit.fit(study.model, pd.read_csv(study.data, dtype=str), folder=folder, max_draws=DRAWS)
    np.testing.assert_array_equal(found.run.draws, racefit.load(folder).run.draws)
    assert (folder / "report.html").exists()


def test_how_the_same_run_is_spelt_does_not_matter():
    frame, fixed = lba_experiment()[0], {"sv[match=no]": 1.0, "v[match=no]": 1.0}
    first = racefit.Model("lba", **LBA_MODEL, sv="0 + match", fixed=fixed).read(frame)
    second = racefit.Model(
        "lba", sv="0 + match", A="1", **LBA_MODEL, fixed=dict(reversed(fixed.items())), columns={"rt": "time"}
    ).read(frame.rename(columns={"rt": "time"}))
    assert fingerprint(*first, Settings()) == fingerprint(*second, Settings(draws=5000))


def test_a_new_condition_column_is_saved_without_sampling(study, folder, tmp_path, monkeypatch):
    frame = pd.read_csv(study.data, dtype=str)
    frame.assign(difficulty=np.where(frame.index % 2, "easy", "hard")).to_csv(tmp_path / "more.csv", index=False)
    monkeypatch.setattr("racefit.fitting.sample", None)
    run_here(*replace(study, data=tmp_path / "more.csv").command(folder))
    assert "difficulty" in racefit.load(folder).trials.factors


def test_overwriting_replaces_only_our_own_files(study, folder):
    mine = {"notes.txt": "mine", "report.html": "<p>my own report</p>", ".checkpoint": "mine"}
    for name, text in mine.items():
        (folder / name).write_text(text)
    run_here(*study.command(folder, "--prior-only", "--overwrite"))
    assert racefit.load(folder).run.settings.prior_only
    assert {name: (folder / name).read_text() for name in mine} == mine


@pytest.mark.parametrize("name", ["fit.nc", "summary.csv", "cells.csv", "report.html"])
def test_a_users_file_with_one_of_our_names_is_kept(study, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}.*--overwrite"):
        run_here(*study.command(tmp_path))
    assert (tmp_path / name).read_text() == "mine"


def test_results_can_stand_beside_their_inputs(study, tmp_path):
    beside = replace(study, model=shutil.copy(study.model, tmp_path), data=shutil.copy(study.data, tmp_path))
    inputs = contents(tmp_path)
    assert [run_here(*beside.command(tmp_path, "--prior-only")).exit_code for _ in range(2)] == [0, 0]
    assert inputs.items() < contents(tmp_path).items()


@pytest.mark.parametrize(
    ("file", "data", "output", "message"),
    [
        ("summary.csv", "summary.csv", ".", "is an input"),
        ("cells.csv", "cells.csv", "new/..", "is an input"),
        ("raw/a.csv", "raw", "raw", "would be read as data"),
        ("raw/s1/a.csv", "raw", "raw/fit", "would be read as data"),
    ],
)
def test_results_never_replace_or_join_their_inputs(study, tmp_path, file, data, output, message):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(study.data, tmp_path / file)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        run_here(*replace(study, data=tmp_path / data).command(tmp_path / output, "--prior-only", "--overwrite"))
    assert contents(tmp_path) == before


def test_what_is_in_the_way_is_named(study, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "summary.csv").mkdir()
    for output, message in [("file", "file is a file"), ("file/fit", "file is a file"), (".", "csv is in the way")]:
        with pytest.raises(InputError, match=message):
            run_here(*study.command(tmp_path / output, "--overwrite"))


def test_saving_respects_the_lock_and_other_fits(unbroken, confidence_fit, folder):
    with locked(folder), pytest.raises(InputError, match="Another run"):
        racefit.load(unbroken).save(folder)
    with pytest.raises(InputError, match="another model"):
        confidence_fit.save(folder)
    confidence_fit.save(folder, overwrite=True)
    assert racefit.load(folder).design.description.race.name == "mtlnr"
    assert not (folder / "report.html").exists()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with replacing(tmp_path / "table.csv") as partial:
            partial.write_text("ne")
            raise OSError(28, "No space left on device")

    (tmp_path / "table.csv").write_text("old")
    before = contents(tmp_path)
    with pytest.raises(OSError, match=r"table\.csv"):
        write_half()
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "options",
    [{"seed": -1}, {"seed": None}, {"chains": 0}, {"chains": True}, {"draws": 2.5}, {"draws": "9"}, {"exact": "no"}],
)
def test_bad_settings_are_refused_by_name(study, options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        racefit.fit(study.model, study.data, **options)
