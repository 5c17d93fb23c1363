"""`racefit predict`, `plot`, `report` and `demo`."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import racefit
from racefit.cli.main import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def folder(lba_fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    lba_fit.save(folder)
    return folder


def test_predict_prints_statistics_and_writes_the_trials(folder, lba_fit, tmp_path):
    output = tmp_path / "trials.csv"
    printed = run("predict", folder, "--draws", 2, "--by", "group,emphasis", "-o", output)
    assert printed.split()[:4] == ["group", "emphasis", "outcome", "statistic"]
    assert pd.read_csv(output)["rt"].to_numpy() == pytest.approx(lba_fit.predict(2)["rt"].to_numpy(), abs=1e-4)
    with pytest.raises(racefit.InputError, match="--overwrite"):
        run("predict", folder, "-o", output)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plot_writes_each_format(folder, tmp_path, suffix, start):
    output = tmp_path / f"figure.{suffix}"
    run("plot", folder, "fastest", "--by", "emphasis", "--subject", "s1", "--draws", 20, "-o", output)
    assert output.read_bytes().startswith(start)


def test_report_writes_into_the_fits_folder(folder):
    run("report", folder)
    assert "The sampler converged." in (folder / "report.html").read_text(encoding="utf-8")


def test_the_demo_recovers_its_truth_and_leaves_files_to_carry_on_from(tmp_path):
    assert "report.html" in run("demo", "-o", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The sampler converged." in page
    assert "No misfit was found." in page
    rho = racefit.load(tmp_path).summary().query("level == 'group_mean' and coefficient == 'rho'").iloc[0]
    assert abs(rho["mean"] - 0.3) < 3 * rho["sd"]
    assert racefit.check(tmp_path / "model.toml", tmp_path / "data.csv").to_dict()["subjects"] == 12

    (tmp_path / "model.toml").write_text('model = "lba"')
    with pytest.raises(racefit.InputError, match="not the demo's own"):
        run("demo", "-o", tmp_path)
    assert (tmp_path / "model.toml").read_text() == 'model = "lba"'
