"""From trials to cell means, and the two commands."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from racefit.analysis.bayes_tests import ttest
from racefit.cli import bayes_tests as commands
from racefit.errors import InputError


@pytest.fixture
def trials():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(6), ["a", "b"], range(20)], names=["id", "cue", "trial"]).to_frame(False)
    table["shown"] = rng.choice(["left", "right"], len(table))
    table["key"] = table["shown"].where(rng.uniform(size=len(table)) < 0.7, "left")
    return table.assign(rt=rng.uniform(300, 900, len(table)).round(1), acc=lambda t: t["shown"] == t["key"])


def values(table, value=None, **options):
    return ttest(table, value, subject="id", factor="cue", **options).cells.values


def means(table, value):
    return pytest.approx(table.groupby(["id", "cue"])[value].mean().to_numpy())


@pytest.mark.parametrize(
    ("name", "code", "options"),
    [("rt", 0, {}), ("Target.RT", -1, {}), ("rt", 9999, {}), ("rt", "NA", {}), ("y", -999, {}), ("y", 0, {"rt": "y"})],
)
def test_codes_for_a_miss_are_not_averaged(trials, name, code, options):
    missed = trials["trial"] == 3
    coded = trials.assign(**{name: trials["rt"].astype(object).mask(missed, code)})
    assert values(coded, name, **options) == means(trials[~missed], "rt")


def test_negative_differences_of_times_are_averaged(trials):
    trials["rt_cost"] = (trials["rt"] - 400).round()
    assert values(trials, "rt_cost") == means(trials, "rt_cost")


def test_accuracy_in_every_form(trials):
    missed = trials["trial"] == 3
    expected = means(trials[~missed], "acc")
    assert values(trials[~missed], "acc") == expected
    assert values(trials.assign(acc=trials["acc"].astype(int).mask(missed, -1)), "acc") == expected
    keys = trials.assign(key=trials["key"].str.upper().mask(missed, "None"))
    assert values(keys, stimulus="shown", response="key") == expected
    assert values(trials.assign(rt=trials["rt"].mask(missed, 0)), "acc", rt="rt") == expected


def test_filters_are_applied_and_reported(trials):
    options = {"stimulus": "shown", "response": "key", "correct_only": True, "rt_range": (350, 850)}
    result = ttest(trials, "rt", subject="id", factor="cue", drop={"trial": "0..1"}, keep={"id": range(5)}, **options)
    assert result.cells.values == means(trials.query("trial > 1 and id < 5 and acc and 350 <= rt <= 850"), "rt")
    assert "not kept by id: 40, dropped by trial: 20" in repr(result)
    assert list(result.cells.table()) == ["id", "cue", "rt"]


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        ("rt", {"rt_range": (0.2, 2)}, "unit of that column"),
        ("acc", {"rt_range": (200, 2000)}, "Name their column"),
        ("rt", {"drop": {"shown": "rigth"}}, "Did you mean 'right'"),
        ("rt", {"keep": {"id": 1}}, "only '1'"),
        ("shown", {}, "row 1: '.*' in column 'shown' is not a number"),
        (None, {}, "--value"),
        (None, {"stimulus": "cue", "response": "key"}, "is among the stimuli"),
    ],
)
def test_refusals(trials, value, options, message):
    with pytest.raises(InputError, match=message):
        values(trials, value, **options)


def test_labels_stay_text_in_a_notebook(trials):
    page = ttest(trials.replace({"cue": {"a": "<script>"}}), "rt", subject="id", factor="cue")._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 2


def run(*arguments):
    app = typer.Typer()
    app.command()(commands.ttest)
    app.command()(commands.anova)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_command_passes_on_its_options(trials, tmp_path):
    trials.to_csv(tmp_path / "trials.csv", index=False)
    options = "--value rt --subject id --factors cue --levels b,a --alternative less --scale 1 --mu 5 --json"
    filters = "--drop trial=0,1 --drop trial=2 --rt-range 350 850"
    printed = run("ttest", tmp_path / "trials.csv", *options.split(), *filters.split(), "--plot", tmp_path / "a.svg")
    kept = trials.query("trial > 2 and 350 <= rt <= 850")
    expected = ttest(kept, "rt", subject="id", factor="cue", alternative="greater", scale=1, mu=-5).bf
    assert json.loads(printed) == {"cue": pytest.approx(expected)}
    assert ">cue</text>" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_factor_too_large_for_a_float_is_still_a_json_number(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(800) // 2, "A": np.arange(800) % 2})
    table.assign(y=20 * table["A"] + rng.normal(size=800)).to_csv(tmp_path / "cells.csv", index=False)
    arguments = ["anova", tmp_path / "cells.csv", "--value", "y", "--subject", "id", "--factors", "A"]
    factors = json.loads(run(*arguments, "--json"), parse_float=Decimal, parse_constant=pytest.fail)
    assert list(factors) == ["A"]
    assert 700 < factors["A"].log10() < 900
    assert f"{factors['A']:.4g}" in run(*arguments)
