"""Each example, run as a user runs it, at its small size."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import racefit

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder):
    """The example's tables by name, and the names of its figures."""
    command = [sys.executable, EXAMPLES / f"{name}.py", "--small", "--out", folder]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}, {path.stem for path in folder.glob("*.png")}


def test_lexical_decision_finds_the_unequal_variance_that_it_simulates(tmp_path):
    tables, figures = run("lexical_decision", tmp_path)
    dic = tables["comparison"].set_index("name")["dic"]
    assert dic["independent"] < dic["equal-eight-rho"]
    gap = tables["sigma-gap"].set_index("model")
    assert gap["q2.5"]["independent"] > 0
    assert gap["median"]["unequal-one-rho"] > 0
    assert len(tables["fast-errors"]) == 8
    assert tables["crossfit"]["failed"].tolist() == [0] * 4
    assert {"independent", "rho-prior", "crossfit"} <= figures


def test_recognition_recovers_the_correlations_of_table_2(tmp_path):
    tables, figures = run("recognition", tmp_path)
    assert tables["simulated-comparison"]["name"][0] == "equal-rho-by-cell"
    assert tables["levels"]["correlation"][0] > 0.5
    assert tables["crossfit"]["failed"].tolist() == [0] * 4
    assert tables["thresholds-rho"].notna().all(axis=None)
    assert {"simulated-sdt", "simulated-zroc", "simulated-balance", "thresholds-varying"} <= figures


def test_tracking_finds_the_effects_of_load_that_it_simulates(tmp_path):
    tables, figures = run("tracking", tmp_path)
    assert tables["anova-accuracy"].set_index("model")["log_bf"]["load"] > 3
    assert len(tables["t-tests"]) == len(tables["joint-contrasts"]) == 10
    caution = tables["caution"].set_index("coefficient")
    assert (caution.loc["B[load=0,accumulator=target]"] > caution.loc["B[load=0,accumulator=nontarget]"]).all()
    assert {"raaf-fastest", "joint-parameters"} <= figures


@pytest.mark.parametrize(
    ("model", "file", "coefficients"),
    [
        ("lexical_decision/independent", "wagenmakers", 34),
        ("lexical_decision/unequal-one-rho", "wagenmakers", 35),
        ("lexical_decision/equal-one-rho", "wagenmakers", 27),
        ("lexical_decision/equal-eight-rho", "wagenmakers", 34),
        ("recognition/kantner2012", "kantner2012", 13),
        ("recognition/fallow", "fallow", 13),
    ],
)
def test_models_of_real_data_have_the_stated_size(real_data, model, file, coefficients):
    checked = racefit.check(EXAMPLES / f"{model}.toml", real_data / f"{file}.csv")
    assert len(checked.to_dict()["coefficients"]) == coefficients


def test_the_copy_of_table_2_is_faithful():
    golden = Path(__file__).parent / "golden" / "reynolds_table2.csv"
    assert (EXAMPLES / "recognition" / golden.name).read_text() == golden.read_text()
