"""A saved fit of every format version, far from its data, opens whole and can be extended."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import racefit
from racefit.results.folder import is_report
from racefit.results.storage import FORMAT_VERSION
from tests.keeping import PATIENCE
from tests.saved_fits.make import DRAWS, experiment

COMMANDS = """
summary fit
predict fit --draws 5 -o predicted.csv
plot fit parameters -o parameters.svg
report fit
contrast fit --json
sdt fit
compare fit copy --json
simulate fit -o simulated.csv
recover fit --runs 2 --max-draws 40 --workers 0 --no-report -o recovery
"""
EVERY_COMMAND = """
import json, sys
from typer.testing import CliRunner
from racefit.cli.main import app

runs = {line.split()[0]: CliRunner().invoke(app, line, catch_exceptions=False) for line in sys.argv[1:]}
print(json.dumps({name: [run.exit_code, run.stdout] for name, run in runs.items()}))
"""


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def original(request):
    return Path(__file__).parent / "saved_fits" / f"version_{request.param}"


def test_it_means_what_it_meant(original):
    fit, data = racefit.load(original), experiment()
    for table, name in ((fit.summary(), "summary.csv"), (fit.cells(), "cells.csv")):
        then = pd.read_csv(original / name, keep_default_na=False)
        pd.testing.assert_frame_equal(table[then.columns], then, check_dtype=False, rtol=1e-5)
    trials = fit.trials.to_frame()
    assert data["rt"].isna().any()
    for column in ("rt", "delay", "confidence"):
        np.testing.assert_allclose(trials[column].astype(float), data[column].astype(float))
    for column in ("subject", "group", "stimulus", "response"):
        assert list(trials[column].astype(object).fillna("")) == list(data[column].fillna(""))


def test_every_command_opens_it_in_a_new_process(original, tmp_path):
    for name in ("fit", "copy"):
        (tmp_path / name).mkdir()
        shutil.copy(original / "fit.nc", tmp_path / name)
    command = [sys.executable, "-c", EVERY_COMMAND, *COMMANDS.strip().splitlines()]
    runs = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=PATIENCE))
    # The refits are cut short, so `recover` says that they did not converge.
    assert {name: status for name, (status, _) in runs.items() if status} == {"recover": 3}
    assert f"{pd.read_csv(original / 'summary.csv')['mean'][0]:.3f}" in runs["summary"][1]
    assert "älter" in json.dumps(json.loads(runs["contrast"][1]), ensure_ascii=False)
    first, second = json.loads(runs["compare"][1])
    assert first["dic"] == pytest.approx(second["dic"])
    assert len(pd.read_csv(tmp_path / "predicted.csv")) == 5 * len(experiment())
    assert len(pd.read_csv(tmp_path / "simulated.csv")) == len(experiment())
    assert is_report(tmp_path / "fit" / "report.html")
    assert (tmp_path / "recovery" / "recovery.csv").exists()


def test_it_can_be_extended(original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "fit")
    short = racefit.load(folder)
    with pytest.warns(racefit.ConvergenceWarning):
        racefit.fit(short.model, short.trials, draws=2 * DRAWS, max_draws=2 * DRAWS, folder=folder)
    old, new = np.split(racefit.load(folder).run.draws, [DRAWS], axis=1)
    np.testing.assert_allclose(old, short.run.draws, rtol=3e-16)

    def shift(draws):
        """The root mean square change of the means, in standard errors, which is near 1 for the same posterior."""
        errors = old.std(axis=(0, 1)) * np.sqrt(2 / short.run.diagnostics[0])
        return np.sqrt(np.mean(((draws.mean(axis=(0, 1)) - old.mean(axis=(0, 1))) / errors) ** 2))

    assert shift(new) < 2 < shift(new + old.std(axis=(0, 1)))
    assert np.median(new.std(axis=1) / old.std(axis=1)) > 0.7
