"""`fit.nc`: a fit as an ArviZ-style DataTree of plain arrays and text. Reading one runs no code from it."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from racefit.data.trials import Trials
from racefit.design.description import describe
from racefit.design.design import build_design
from racefit.design.spec import parse_spec
from racefit.errors import InputError
from racefit.inference.run import Run
from racefit.inference.settings import Settings
from racefit.models.race import Race
from racefit.models.registry import RACES
from racefit.results.result import Result, quantities_of

FORMAT_VERSION = 1
LEVELS = {"group_mean": "mean_coefficient", "group_sd": "sd_coefficient", "group_correlation": "pair"}
OBSERVED = ("response", "confidence", "rt")
CONSTANT = ("subject", "stimulus", "deadline")
LABELS = ("subjects", "responses", "confidence_levels", "sources")
DIAGNOSTICS = ["ess_bulk", "ess_tail", "r_hat"]


def _posterior(result: Result) -> xr.Dataset:
    design, quantities, draws = result.design, result.quantities, result.run.draws
    if (quantities["scale"] != 1).any():
        draws = draws / quantities["scale"].to_numpy()
    coords: dict[str, Any] = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])}
    variables: dict[str, Any] = {}
    for level, dimension in LEVELS.items():
        if (chosen := (quantities["level"] == level).to_numpy()).any():
            variables[level] = ("chain", "draw", dimension), draws[..., chosen]
            coords[dimension] = quantities["coefficient"].to_numpy(object)[chosen]
    individual = draws[..., result.population.shape[1] :].reshape(*draws.shape[:2], len(design.subjects), -1)
    variables["individual"] = ("chain", "draw", "subject", "coefficient"), individual
    coords["subject"] = np.array(design.subjects, object)
    coords["coefficient"] = np.array([coefficient.label for coefficient in design.coefficients], object)
    return xr.Dataset(variables, coords)


def _constant_data(trials: Trials) -> xr.Dataset:
    variables: dict[str, Any] = {name: ("trial", getattr(trials, name)) for name in CONSTANT}
    variables["racing"] = ("trial", "accumulator"), trials.racing
    variables |= {f"factor_{i}": ("trial", x.cat.codes.to_numpy()) for i, (_, x) in enumerate(trials.factors.items())}
    variables |= {f"covariate_{i}": ("trial", x.to_numpy()) for i, (_, x) in enumerate(trials.covariates.items())}
    labels = {name: getattr(trials, name) for name in (*LABELS, "rt_range", "rt_unit")}
    labels["factors"] = {name: list(column.cat.categories) for name, column in trials.factors.items()}
    labels["covariates"] = list(trials.covariates)
    labels["excluded"] = trials.excluded.to_dict("list")
    return xr.Dataset(variables, attrs={"labels": json.dumps(labels)})


def to_tree(result: Result) -> xr.DataTree:
    run, race = result.run, result.design.description.race
    attributes = {
        "format_version": FORMAT_VERSION,
        "inference_library": "racefit",
        "versions": json.dumps({name: version(name) for name in ("racefit", "jax", "numpy")}),
        "model_file": result.design.explicit_spec().to_toml(),
        "own_race": int(RACES.get(race.name) is not race),
        "sampler": run.settings.sampler,
        "settings": json.dumps(asdict(run.settings)),
    }
    state = {name: ([f"{name}_{axis}" for axis in range(x.ndim)], x) for name, x in run.state.items()}
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=attributes),
            "posterior": _posterior(result),
            "observed_data": xr.Dataset({name: ("trial", getattr(result.trials, name)) for name in OBSERVED}),
            "constant_data": _constant_data(result.trials),
            "diagnostics": xr.Dataset({n: ("quantity", x) for n, x in zip(DIAGNOSTICS, run.diagnostics, strict=True)}),
            "sampler_state": xr.Dataset(state),
        }
    )


def _trials(tree: xr.DataTree) -> Trials:
    constant = tree["constant_data"]
    labels = json.loads(constant.attrs["labels"])
    fields = {name: tree["observed_data"][name].values for name in OBSERVED}
    fields |= {name: constant[name].values for name in (*CONSTANT, "racing")}
    index = pd.RangeIndex(len(fields["rt"]))
    factors = {
        name: pd.Categorical.from_codes(constant[f"factor_{i}"].values, levels)
        for i, (name, levels) in enumerate(labels["factors"].items())
    }
    covariates = {name: constant[f"covariate_{i}"].values for i, name in enumerate(labels["covariates"])}
    return Trials(
        **fields,
        **{name: tuple(labels[name]) for name in LABELS},
        factors=pd.DataFrame(factors, index),
        covariates=pd.DataFrame(covariates, index),
        rt_range=labels["rt_range"] and tuple(labels["rt_range"]),
        rt_unit=labels["rt_unit"],
        excluded=pd.DataFrame(labels["excluded"]),
    )


def _from_tree(tree: xr.DataTree, race: Race | None) -> Result:
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise InputError("This fit was saved by a newer racefit. Upgrade to open it.")
    spec, trials = parse_spec(tree.attrs["model_file"]), _trials(tree)
    if tree.attrs["own_race"] and (race is None or race.name != spec.model):
        raise InputError(
            f"This is a fit of your own race '{spec.model}', whose code a saved fit does not hold. "
            "Open it in Python with racefit.load(folder, race=...)."
        )
    design = build_design(describe(spec, race if tree.attrs["own_race"] else None), trials)
    posterior, quantities = tree["posterior"], quantities_of(design)
    if list(posterior["coefficient"].values) != [coefficient.label for coefficient in design.coefficients]:
        raise ValueError("its coefficients are not those of its model")
    parts = [posterior[level].values for level in (*LEVELS, "individual") if level in posterior]
    draws = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
    draws *= quantities["scale"].to_numpy()
    diagnostics = np.stack([tree["diagnostics"][name].values for name in DIAGNOSTICS])
    state = {str(name): array.values for name, array in tree["sampler_state"].data_vars.items()}
    return Result(design, trials, Run(Settings(**json.loads(tree.attrs["settings"])), draws, diagnostics, state))


def write_fit(result: Result, path: Path) -> None:
    # HDF5 can crash the process when a disk fills, so it only ever writes to memory.
    path.write_bytes(to_tree(result).to_netcdf(engine="h5netcdf"))


def read_fit(path: Path, race: Race | None = None) -> Result:
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return _from_tree(tree, race)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged, or is not a fit saved by racefit ({error}).") from None
