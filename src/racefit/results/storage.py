"""`fit.nc`: a fit as an ArviZ-style tree of plain arrays and text. Reading one runs no code from it."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import jax
import numpy as np
import pandas as pd

import racefit
from racefit.data.trials import Trials
from racefit.design.description import about, describe
from racefit.design.design import Design, build_design
from racefit.design.spec import parse_spec
from racefit.errors import InputError
from racefit.inference.checkpoint import pack, unpack
from racefit.inference.run import Run
from racefit.inference.settings import Settings
from racefit.models.race import Floats, Race
from racefit.results.identity import race_probe
from racefit.results.netcdf import ROOT, Group, Groups, Variable, as_tree, checksum, slabs, stored_groups, write_groups
from racefit.results.result import Result, quantities_of

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
"""Raise it when the layout or the sampler's state changes, keep reading the old, and add a fit to tests/saved_fits."""
GROUPS = (ROOT, "posterior", "observed_data", "constant_data", "diagnostics", "sampler_state")
LEVELS = {"group_mean": "mean_coefficient", "group_sd": "sd_coefficient", "group_correlation": "pair"}
OBSERVED = ("response", "confidence", "rt")
CONSTANT = ("subject", "stimulus", "deadline")
LABELS = ("subjects", "responses", "confidence_levels", "sources")
DIAGNOSTICS = ("ess_bulk", "ess_tail", "r_hat")


def _coordinates(**labels: Iterable[str]) -> dict[str, Variable]:
    """HDF5's text is valid UTF-8 without NULs. The exact labels are kept as JSON."""
    safe = {
        name: [label.encode(errors="backslashreplace").decode().replace("\0", r"\0") for label in own]
        for name, own in labels.items()
    }
    return {name: Variable((name,), np.array(own, object)) for name, own in safe.items()}


def _posterior(design: Design, draws: Floats) -> Group:
    """Its draws are views of `draws`, so that reading a file can fill them."""
    quantities = quantities_of(design)
    variables = {name: Variable((name,), np.arange(draws.shape[axis])) for axis, name in enumerate(("chain", "draw"))}
    for level, rows in quantities.groupby("level", sort=False):
        if level in LEVELS:
            labels = _coordinates(**{LEVELS[str(level)]: rows["coefficient"]})
        else:
            labels = _coordinates(subject=design.subjects, coefficient=[c.label for c in design.coefficients])
        shape = [len(coordinate.values) for coordinate in labels.values()]
        own = draws[..., rows.index[0] : rows.index[-1] + 1].reshape(*draws.shape[:2], *shape)
        variables |= labels
        variables[str(level)] = Variable(("chain", "draw", *labels), own, rows["scale"].to_numpy().reshape(shape))
    coefficients = quantities[["level", "coefficient"]].drop_duplicates()["coefficient"]
    return Group(variables, {"coefficients": json.dumps(list(coefficients))})


def _by_trial(**arrays: Any) -> dict[str, Variable]:
    return {name: Variable(("trial",), np.asarray(array)) for name, array in arrays.items()}


def _constant_data(trials: Trials) -> Group:
    variables = _by_trial(
        **{name: getattr(trials, name) for name in CONSTANT},
        **{f"factor_{i}": column.cat.codes for i, (_, column) in enumerate(trials.factors.items())},
        **{f"covariate_{i}": column for i, (_, column) in enumerate(trials.covariates.items())},
    )
    variables |= _coordinates(accumulator=trials.responses)
    variables["racing"] = Variable(("trial", "accumulator"), trials.racing)
    labels = {name: getattr(trials, name) for name in (*LABELS, "rt_range", "rt_unit")}
    labels["factors"] = {name: list(column.cat.categories) for name, column in trials.factors.items()}
    labels["covariates"] = list(trials.covariates)
    labels["excluded"] = trials.excluded.to_dict("list")
    return Group(variables, {"labels": json.dumps(labels)})


def _groups(result: Result) -> dict[str, Group]:
    design, trials, run = result.design, result.trials, result.run
    attributes = {
        "format_version": FORMAT_VERSION,
        "inference_library": "racefit",
        "versions": json.dumps({module.__name__: module.__version__ for module in (racefit, jax, np)}),
        "model_file": design.explicit_spec().to_toml(),
        "race_probe": json.dumps(race_probe(design, trials)),
        "sampler": run.settings.sampler,
        "settings": json.dumps(asdict(run.settings)),
    }
    pack(run.state, state := BytesIO())
    diagnostics = zip(DIAGNOSTICS, run.diagnostics, strict=True)
    return {
        ROOT: Group(attributes=attributes),
        "posterior": _posterior(design, run.draws),
        "observed_data": Group(_by_trial(**{name: getattr(trials, name) for name in OBSERVED})),
        "constant_data": _constant_data(trials),
        "diagnostics": Group({name: Variable(("quantity",), values) for name, values in diagnostics}),
        "sampler_state": Group({"npz": Variable(("byte",), np.frombuffer(state.getbuffer(), np.uint8))}),
    }


def to_tree(result: Result) -> "xr.DataTree":
    return as_tree(_groups(result))


def write_fit(result: Result, path: Path) -> None:
    groups = _groups(result)
    groups[ROOT] = Group(attributes={**groups[ROOT].attributes, "checksum": checksum(groups)})
    write_groups(groups, path)


def _trials(groups: Groups) -> Trials:
    labels = json.loads(groups["constant_data"].attributes["labels"])
    stored = {**groups["constant_data"].variables, **groups["observed_data"].variables}
    index = pd.RangeIndex(len(stored["rt"].values))
    factors = {
        name: pd.Categorical.from_codes(stored[f"factor_{i}"][()], levels)
        for i, (name, levels) in enumerate(labels["factors"].items())
    }
    fields: dict[str, Any] = {name: stored[name][()] for name in (*OBSERVED, *CONSTANT)}
    fields |= {name: tuple(labels[name]) for name in LABELS}
    return Trials(
        **fields,
        racing=stored["racing"][()].astype(bool),
        factors=pd.DataFrame(factors, index),
        covariates=pd.DataFrame({n: stored[f"covariate_{i}"][()] for i, n in enumerate(labels["covariates"])}, index),
        rt_range=labels["rt_range"] and tuple(labels["rt_range"]),
        rt_unit=labels["rt_unit"],
        excluded=pd.DataFrame(labels["excluded"]).astype({"subject": str, "reason": str, "count": int}),
    )


def _design(root: Group, trials: Trials, race: Race | None) -> Design:
    spec, probe = parse_spec(root.attributes["model_file"]), json.loads(root.attributes["race_probe"])
    if not probe:
        return build_design(describe(spec), trials)
    if race is None or race.name != spec.model:
        raise InputError(
            f"this is a fit of your own race '{spec.model}', whose code a saved fit does not hold. "
            "Open it in Python with racefit.load(folder, race=...)."
        )
    design = build_design(describe(spec, race), trials)
    found = race_probe(design, trials)
    if len(found) != len(probe) or not np.allclose(found, probe, rtol=1e-4, atol=1e-6):
        raise InputError(f"the race '{race.name}' has changed since this was fitted: its densities differ.")
    return design


def _draws(design: Design, stored: Group) -> Floats:
    draws = np.empty((*stored.variables["individual"].values.shape[:2], len(quantities_of(design))))
    expected = _posterior(design, draws)
    if stored.attributes != expected.attributes:
        raise ValueError("its coefficients are not those of its model")
    for name, variable in expected.variables.items():
        if variable.divisor is not None:
            for index in slabs(variable.values.shape):
                np.multiply(stored.variables[name][index], variable.divisor, out=variable.values[index])
    return draws


def _result(groups: dict[str, Group], race: Race | None) -> Result:
    attributes = dict(groups[ROOT].attributes)
    if attributes.get("inference_library") != "racefit":
        raise ValueError("another program wrote it")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError("this fit was saved by a newer racefit. Upgrade racefit to open it.")
    if attributes.pop("checksum") != checksum(groups | {ROOT: Group(attributes=attributes)}):
        raise ValueError("its contents have changed since it was saved")
    trials = _trials(groups)
    design = _design(groups[ROOT], trials, race)
    diagnostics = np.stack([groups["diagnostics"].variables[name][()] for name in DIAGNOSTICS])
    state = unpack(BytesIO(groups["sampler_state"].variables["npz"][()].tobytes()))
    settings = Settings(**json.loads(attributes["settings"]))
    return Result(design, trials, Run(settings, _draws(design, groups["posterior"]), diagnostics, state))


def read_fit(path: Path, race: Race | None = None) -> Result:
    with path.open("rb") as stream:
        try:
            with about(str(path)), stored_groups(stream, GROUPS) as groups:
                return _result(groups, race)
        except InputError:
            raise
        except (
            OSError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
            RuntimeError,
            OverflowError,
            BadZipFile,
        ) as error:
            reason = f" ({error})" * (type(error) is ValueError)
            raise InputError(
                f"{path} is damaged, or is not a fit saved by racefit{reason}. Copy it again, or repeat the fit."
            ) from error
