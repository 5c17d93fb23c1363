import sys

import pandas as pd
import pytest
import tomli_w

import racefit
from racefit.cli import main as cli
from tests.studies.examples import LNR, LNR_VALUES, SIDES

LAYOUT = "--factor stimulus=left,right --subjects 4 --trials 60"
GIVEN = f"--values values.toml {LAYOUT} --sd 0.2"
HERE = "--workers 0 --no-report -o out"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "prepare_process", lambda: None)
    for name in ("model", "twin"):
        (tmp_path / f"{name}.toml").write_text(LNR.to_toml())
    (tmp_path / "values.toml").write_text(tomli_w.dumps(LNR_VALUES))

    def status(line):
        monkeypatch.setattr(sys, "argv", ["racefit", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code

    return status


def test_simulate_writes_what_python_gives_and_replaces_nothing(run, capsys):
    assert run(f"simulate model.toml {GIVEN} -o trials.csv --truth truth.csv") == 0
    frame, truth = racefit.simulate(LNR, LNR_VALUES, design=SIDES, subjects=4, trials=60, sd=0.2, truth=True)
    assert pd.read_csv("trials.csv")["rt"].tolist() == pytest.approx(frame["rt"].tolist())
    assert pd.read_csv("truth.csv")["value"].tolist() == pytest.approx(truth["value"].tolist())
    assert run(f"simulate model.toml {GIVEN} -o trials.csv") == 2
    assert run("simulate model.toml --values values.toml --design trials.csv -o trials.csv --overwrite") == 2
    assert "named twice" in capsys.readouterr().err


def test_simulate_reads_a_saved_fit(run, lba_fit):
    lba_fit.save("fit")
    assert run("simulate fit --subjects 2 --trials 3 -o trials.csv") == 0
    assert len(pd.read_csv("trials.csv")) == 2 * 4 * 3


def test_recover_agrees_with_python(run, recovery):
    assert run(f"recover model.toml {GIVEN} --runs 1 {HERE}") == 0
    expected = recovery.estimates.query("run == 1")["mean"].tolist()
    assert pd.read_csv("out/estimates.csv")["mean"].tolist() == pytest.approx(expected, rel=1e-5)


def test_unconverged_studies_are_saved_with_status_3(run):
    assert run(f"calibrate model.toml {LAYOUT} --runs 2 --max-draws 20 {HERE}") == 3
    assert set(pd.read_csv("out/calibration.csv")["unconverged"]) == {2}


def test_crossfit_pairs_values_with_model_files(run):
    assert run(f"crossfit model.toml twin.toml {GIVEN} --runs 1 {HERE}") == 0
    table = pd.read_csv("out/crossfit.csv")
    assert table[["simulated", "fitted"]].to_numpy().tolist() == [["model", "model"], ["model", "twin"]]
    assert table["wins_dic"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("options", ["--factor E", "--sd v=high", "--trials 5,x", "--design trials.csv"])
def test_bad_options_exit_with_status_2(run, options):
    assert run(f"recover model.toml {GIVEN} {options} {HERE}") == 2
