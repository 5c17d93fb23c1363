"""Saved fits: all that goes in comes out, other programs can read them, and nothing else is taken for one."""

import csv
import dataclasses
import json
import pickle
import shutil
import subprocess
import sys
import tracemalloc

import arviz_stats
import h5py
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import racefit
from racefit import InputError
from racefit.results import storage
from racefit.results.result import Result
from tests.experiments import LBA_MODEL, confidence_experiment, lba_experiment

HOSTILE = ["=1+1", "@SUM(A1)", "-x", "+y", '<b>"a,b"</b>', "Müller/被験者 🙂", "NA", "007"]


def from_prior(model, frame):
    """Draws from the prior need no compiling, and are saved like any others."""
    return racefit.fit(model, frame, prior_only=True, chains=1, progress=False)


def assert_same(loaded, fit):
    for field in dataclasses.fields(fit.trials):
        found, saved = getattr(loaded.trials, field.name), getattr(fit.trials, field.name)
        if isinstance(saved, pd.DataFrame):
            assert found.to_dict("list") == saved.to_dict("list")
        elif isinstance(saved, np.ndarray):
            np.testing.assert_array_equal(found, saved, strict=True)
        else:
            assert found == saved
    pd.testing.assert_frame_equal(loaded.trials.to_frame(), fit.trials.to_frame())
    # Slopes are saved per unit of their covariate, which can move the last bit.
    np.testing.assert_allclose(loaded.run.draws, fit.run.draws, rtol=3e-16)
    assert loaded.run.settings == fit.run.settings
    assert loaded.run.state.keys() == fit.run.state.keys()
    for name, array in fit.run.state.items():
        np.testing.assert_array_equal(loaded.run.state[name], array, strict=True)
    assert loaded.design.explicit_spec() == fit.design.explicit_spec()
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), rtol=1e-12)
    pd.testing.assert_frame_equal(loaded.cells(), fit.cells(), rtol=1e-12)


def _lba(**changes):
    return racefit.Model("lba", **LBA_MODEL | changes)


def _frame():
    return lba_experiment(trials=10)[0]


def covariates():
    frame = _frame()
    frame = frame.assign(gap=np.sin(frame.index) * 37, age=frame["subject"].str[1].astype(int) * 3 + 20)
    return _lba(v="match + linear(gap)", t0="linear(age)"), frame


def deadlines():
    frame = _frame().assign(limit=lambda f: np.where(f["emphasis"] == "speed", 0.6, 1.1))
    late = frame["rt"] > frame["limit"]
    frame.loc[late, ["rt", "response"]] = np.nan
    return _lba(data={"deadline": "limit", "rt_range": [0.3, np.inf]}), frame


def racing_masks():
    frame = _frame()
    frame.loc[(frame["emphasis"] == "accuracy") & (frame.index % 3 == 0), ["stimulus", "response"]] = "up"
    available = {"emphasis": {"speed": ["left", "right"], "accuracy": ["left", "right", "up"]}}
    return _lba(data={"available": available}), frame


def hostile_labels():
    names = {f"s{number + 1}": label for number, label in enumerate(HOSTILE)}
    frame = _frame().replace(names | {"speed": "=cmd|' /C calc'!A0", "left": "←", "right": "a/b\\c"})
    return _lba(B="0 + `=größe/x`"), frame.rename(columns={"emphasis": "=größe/x"})


def dont_know():
    frame = confidence_experiment(trials=20)[0]
    frame.loc[frame["confidence"] == 1, "response"] = "?"
    return racefit.Model("mtlnr", data={"dont_know": "?"}), frame.drop(columns="confidence")


CASES = {
    **{case.__name__: case for case in (covariates, deadlines, racing_masks, hostile_labels, dont_know)},
    "control_characters": lambda: (_lba(), _frame().replace({"s1": "a\0b", "s2": "c\nd", "speed": "e\0f"})),
    "full_covariance": lambda: (_lba(population={"covariance": "full"}), _frame()),
    "no_pooling": lambda: (_lba(B="0 + emphasis", population={"pooling": "none"}), _frame()),
    "sds_by_group": lambda: (_lba(population={"sd_by": "group"}), _frame()),
    "long_labels": lambda: (_lba(), _frame().assign(subject=lambda f: f["subject"] + "x" * 10_000)),
    "one_subject": lambda: (racefit.Model("lnr"), _frame().query("subject == 's1'")),
    "milliseconds": lambda: (_lba(), _frame().assign(rt=lambda f: f["rt"] * 1000)),
}


@pytest.mark.parametrize("case", CASES)
def test_everything_comes_back(case, tmp_path):
    fit = from_prior(*CASES[case]())
    fit.save(tmp_path)
    assert_same(racefit.load(tmp_path), fit)
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        xr.testing.assert_equal(tree, fit.idata)
        assert tree.attrs["model_file"] == fit.design.explicit_spec().to_toml()
        means = np.concatenate([x.mean(["chain", "draw"]).values.ravel() for x in tree["posterior"].data_vars.values()])
    np.testing.assert_allclose(means, fit.summary()["mean"])


@pytest.fixture(scope="module")
def saved(confidence_fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    confidence_fit.save(folder)
    return folder / "fit.nc"


def test_a_sampled_fit_comes_back_with_its_sampler(saved, confidence_fit):
    assert_same(racefit.load(saved), confidence_fit)


def test_arviz_gives_our_summary(saved, confidence_fit):
    ours = confidence_fit.summary()
    with xr.open_datatree(saved) as tree:
        theirs = arviz_stats.summary(tree, round_to="none")
        assert tree.attrs["sampler"] == "hmc"
        assert tree["observed_data"]["rt"].size == len(confidence_fit.trials)
    assert theirs.index[0] == f"group_mean[{ours['coefficient'][0]}]"
    for column in ("mean", "sd", "ess_bulk", "r_hat"):
        np.testing.assert_allclose(theirs[column], ours[column], rtol=1e-3)


def test_labels_stay_text_in_the_tables(tmp_path):
    from_prior(*hostile_labels()).save(tmp_path)
    for name in ("summary.csv", "cells.csv"):
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        subjects = {row[header.index("subject")] for row in rows} - {""}
        assert subjects == {"'" * (label[0] in "=@-+") + label for label in HOSTILE}
        assert not [cell for row in (header, *rows) for cell in row if cell.startswith(("=", "@", "+"))]


def weibull(extra=0.0):
    def log_density(t, values, context):
        log_scaled = (values["shape"] + extra) * jnp.log(t / values["scale"])
        return jnp.log((values["shape"] + extra) / t) + log_scaled[0] - jnp.exp(log_scaled).sum(axis=0)

    def simulate(rng, values, context):
        return values["scale"] * rng.weibull(values["shape"] + extra, values["scale"].shape)

    parameters = (
        racefit.Parameter("scale", "time", default="match"),
        racefit.Parameter("shape", "steepness", per_accumulator=False),
    )
    return racefit.Race(name="weibull", parameters=parameters, log_density=log_density, simulate=simulate)


def test_a_users_own_race_needs_that_same_race_again(tmp_path):
    fit = from_prior(racefit.Model(weibull()), _frame())
    fit.save(tmp_path)
    assert_same(racefit.load(tmp_path, race=weibull()), fit)
    with pytest.raises(InputError, match="your own race 'weibull'"):
        racefit.load(tmp_path)
    with pytest.raises(InputError, match="has changed"):
        racefit.load(tmp_path, race=weibull(0.01))
    with pytest.raises(InputError, match=r"has changed.*--overwrite"):
        racefit.fit(racefit.Model(weibull(0.01)), _frame(), prior_only=True, chains=1, folder=tmp_path)


def test_a_newer_format_is_refused(saved, tmp_path):
    with h5py.File(shutil.copy(saved, tmp_path), "r+") as file:
        file.attrs["format_version"] = storage.FORMAT_VERSION + 1
        del file["posterior"]
    with pytest.raises(InputError, match="newer racefit"):
        racefit.load(tmp_path)


class Planted:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("kind", ["empty", "text", "pickle", "netcdf", "half", "changed draw", "changed label"])
def test_a_damaged_or_foreign_file_gets_a_clear_message(saved, tmp_path, kind):
    path, whole = tmp_path / "fit.nc", saved.read_bytes()
    plain = {"empty": b"", "text": b"a,b\n", "pickle": pickle.dumps(Planted(tmp_path / "ran"))}
    path.write_bytes((plain | {"half": whole[: len(whole) // 2]}).get(kind, whole))
    if kind == "netcdf":
        xr.DataTree.from_dict({"posterior": xr.Dataset({"x": ("draw", [1.0])})}).to_netcdf(path)
    elif kind == "changed draw":
        with h5py.File(path, "r+") as file:
            file["posterior/individual"][3, 5, 1, 1] = 0.5
    elif kind == "changed label":
        with h5py.File(path, "r+") as file:
            labels = file["constant_data"].attrs["labels"]
            file["constant_data"].attrs["labels"] = labels.replace(b'"s1"', b'"s9"')
    with pytest.raises(InputError, match=r"fit\.nc is damaged, or is not a fit saved by racefit"):
        racefit.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_blank_block_gives_the_message_or_the_right_fit(tmp_path):
    """As a power cut or a broken copy leaves them. HDF5 can loop for ever on one, so this needs a process."""
    from_prior(racefit.Model("lnr"), _frame()).save(tmp_path)
    script = """
import sys, pathlib, racefit
path = pathlib.Path(sys.argv[1])
whole, right = path.read_bytes(), racefit.load(path)
for place in [*range(0, 12_000, 512), *range(12_000, len(whole), 8_191)]:
    path.write_bytes(whole[:place] + bytes(512) + whole[place + 512 :])
    try:
        found = racefit.load(path)
        assert (found.run.draws == right.run.draws).all() and found.trials.to_frame().equals(right.trials.to_frame())
    except racefit.InputError as error:
        print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "fit.nc"], text=True, timeout=120)
    assert printed.count("is damaged") > 20


def test_a_fit_that_xarray_wrote_again_still_loads(saved, confidence_fit, tmp_path):
    with xr.open_datatree(saved) as tree:
        tree.to_netcdf(tmp_path / "fit.nc", encoding={"/posterior": {"individual": {"zlib": True}}})
    assert_same(racefit.load(tmp_path), confidence_fit)


@pytest.mark.parametrize("place", ["formula", "prior", "state"])
def test_loading_runs_no_code(confidence_fit, tmp_path, monkeypatch, place):
    """Even from a file whose checksum is right."""
    fit, call = confidence_fit, f"open({str(tmp_path / 'ran')!r}, 'w')"
    if place == "state":
        run = dataclasses.replace(fit.run, state={"done": np.array([Planted(tmp_path / "ran")])})
        fit = Result(fit.design, fit.trials, run)
    else:
        line = {"formula": "[parameters]\nmu = ", "prior": "[priors.mu]\nmean = "}[place] + json.dumps(call)
        monkeypatch.setattr(type(fit.design.description.spec), "to_toml", lambda spec: f'model = "mtlnr"\n{line}')
    storage.write_fit(fit, tmp_path / "fit.nc")
    with pytest.raises(InputError):
        racefit.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_missing_fit_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no saved fit"):
        racefit.load(tmp_path)
    with pytest.raises(InputError, match="no folder"):
        racefit.load(tmp_path / "typo")


def test_saving_and_loading_hold_the_draws_only_once_more(tmp_path):
    fit = from_prior(*covariates())
    draws = np.random.default_rng(1).random((4, 20_000, fit.run.draws.shape[2]))
    large = Result(fit.design, fit.trials, dataclasses.replace(fit.run, draws=draws))
    tracemalloc.start()
    try:
        storage.write_fit(large, tmp_path / "fit.nc")
        saving = tracemalloc.get_traced_memory()[1]
        loaded = storage.read_fit(tmp_path / "fit.nc")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 1.5 * draws.nbytes
    assert loading < 1.3 * draws.nbytes
    assert np.allclose(loaded.run.draws, draws, rtol=3e-16, atol=0)
