"""The command as a shell meets it: exit statuses, the two streams, and odd terminals."""

import json
import os
import shlex
import subprocess
import sys

import pandas as pd
import pytest

import racefit
from racefit.cli.main import app
from racefit.results.folder import is_report
from tests.experiments import CONFIDENCE_MODEL, confidence_experiment
from tests.keeping import DRAWS, PATIENCE, Study, command_line, run, run_here
from tests.keeping import study as study
from tests.keeping import unbroken as unbroken

posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal or POSIX pipes")


def test_help_imports_nothing_heavy():
    """That is what keeps it instant."""
    shown = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert shown.returncode == 0
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "jax", "scipy", "matplotlib", "fastapi", "dask", "rich"}
    assert all(name in shown.stdout for name in ("check", "fit", "summary", "demo", "compare", "recover", "task"))


def test_every_command_has_help():
    for command in app.registered_commands:
        assert run_here(command.callback.__name__, "--help").stdout.startswith("Usage:")
    assert run_here("--version").stdout.strip() == racefit.__version__


@posix
def test_a_converged_fit_exits_with_0_and_shows_a_bar_in_a_terminal(confidence_fit, tmp_path):
    (tmp_path / "model.toml").write_text(racefit.Model("mtlnr", **CONFIDENCE_MODEL).to_toml())
    confidence_experiment()[0].to_csv(tmp_path / "data.csv", index=False)
    command = command_line("fit", "model.toml", "data.csv", "-o", "out", "--no-report")
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONPROFILEIMPORTTIME": "1"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = read_until_closed(screen)
        printed = process.communicate(timeout=PATIENCE)[0].decode()
    assert process.returncode == 0
    assert "Converged: 4 chains" in printed
    assert "\x1b" not in printed
    assert "Saving" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert racefit.load(tmp_path / "out").converged
    imported = {line.rpartition("|")[2].strip() for line in shown.splitlines()}
    assert "h5py" in imported
    assert not imported & {"xarray", "dask", "distributed", "matplotlib"}


def read_until_closed(descriptor):
    parts = []
    with open(descriptor, "rb", buffering=0) as file:
        try:
            while part := file.read(65536):
                parts.append(part)
        except OSError:
            pass
    return b"".join(parts).decode()


def test_an_unconverged_fit_is_saved_and_names_what_failed(study, tmp_path):
    done = run_here(*study.command(tmp_path))
    worst = racefit.load(tmp_path).unconverged["coefficient"].iloc[0]
    assert done.exit_code == 3
    assert f"The worst: {worst} (" in done.stdout
    assert f"Not converged: '{worst}'" in done.stderr
    assert "--max-draws 1000" in done.stderr
    assert "Left out 1, impossibly slow (subject s3: 1)" in done.stderr
    assert "Sampling" in done.stderr
    assert "Sampling" not in done.stdout


def test_too_few_chains_never_count_as_converged(study, tmp_path):
    done = run_here(*study.command(tmp_path, "--chains", 2))
    assert done.exit_code == 3
    assert "--chains 4" in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit {model} absent.csv -o {out}", "There is no file absent.csv"),
        ("fit {model} {data}", "--output"),
    ],
)
def test_bad_input_exits_with_2(study, tmp_path, line, message):
    words = [word.format(model=study.model, data=study.data, out=tmp_path / "out") for word in shlex.split(line)]
    failed = run(*words)
    assert failed.returncode == 2
    assert message in failed.stderr
    assert "Traceback" not in failed.stderr
    assert not failed.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--sampler", "DE", "Did you mean 'de'"), ("--chains", 0, "chains must be"), ("--device", "abacus", "no device")],
)
def test_bad_options_are_refused_before_anything_is_written(study, tmp_path, option, value, message):
    with pytest.raises(racefit.InputError, match=message):
        run_here(*study.command(tmp_path / "out", option, value))
    assert not (tmp_path / "out").exists()


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_check_as_json(study):
    found = strict_json(run_here("check", study.model, study.data, "--json").stdout)
    rt = pd.read_csv(study.data)["rt"]
    assert (found["subjects"], found["trials"], found["excluded"]) == (8, len(rt) - 1, {"impossibly slow": 1})
    assert found["mean_rt"] == pytest.approx(rt.drop(rt.idxmax()).mean())
    assert "B[emphasis=speed]" in found["coefficients"]


def test_summary_as_json_and_as_text(unbroken):
    table = pd.read_csv(unbroken / "summary.csv")
    found = strict_json(run_here("summary", unbroken, "--json", "--individuals").stdout)
    assert (found["converged"], found["chains"], found["draws"]) == (False, 4, DRAWS)
    assert [row["mean"] for row in found["coefficients"]] == pytest.approx(list(table["mean"]), rel=1e-5)
    brief, full = (run_here("summary", unbroken, *options) for options in ([], ["--individuals"]))
    assert brief.exit_code == 0
    assert f"{table['mean'][0]:.3f}" in brief.stdout
    assert full.stdout.count("individual ") == (table["level"] == "individual").sum()
    assert "individual " not in brief.stdout


def test_a_terminal_that_is_not_utf8_gets_escapes(study, tmp_path):
    (tmp_path / "data.csv").write_text(study.data.read_text().replace("speed", "速い"), encoding="utf-8")
    command = Study(study.model, tmp_path / "data.csv").command(tmp_path / "out", "--prior-only")
    done = run(*command, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.returncode == 0, done.stderr
    assert r"\u901f\u3044" in done.stdout
    assert "速い" in (tmp_path / "out" / "cells.csv").read_text(encoding="utf-8")


@posix
def test_a_closed_pipe_costs_neither_the_fit_nor_its_report(study, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*study.command(tmp_path, "--prior-only", "--report"), stdout=writer, stderr=writer)
    helped = subprocess.run([sys.executable, "-m", "racefit", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 0
    assert is_report(tmp_path / "report.html")
    assert (helped.returncode, helped.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_a_failure_without_a_traceback():
    with open("/dev/full", "w") as full:
        failed = run("--version", stdout=full)
    assert failed.returncode == 1
    assert failed.stderr.startswith("Error: No space left")
    assert "Traceback" not in failed.stderr
