"""Every reference density, through the public function under `jit` and `vmap`."""

import csv
from pathlib import Path

import jax
import numpy as np
import pytest

from racefit.models.logpdf import logpdf

GOLDEN = Path(__file__).parents[1] / "golden"
CLOSED_FORM = {"typical": 1e-9, "tail": 1e-6}
QUADRATURE = {"typical": 1e-6, "tail": 1e-2}
FILES = {
    "lba": ("lba", {}, CLOSED_FORM),
    "lba_untruncated": ("lba", {"truncated": False}, CLOSED_FORM),
    "lba_st0": ("lba", {}, QUADRATURE),
    "mtlba": ("mtlba", {}, CLOSED_FORM),
    "mtlba_dont_know": ("mtlba", {"dont_know": True}, CLOSED_FORM),
    "clba": ("clba", {}, QUADRATURE),
    "cmtlba": ("cmtlba", {}, QUADRATURE),
    "lnr": ("lnr", {}, CLOSED_FORM),
    "clnr": ("clnr", {}, CLOSED_FORM),
    "mtlnr": ("mtlnr", {}, CLOSED_FORM),
    "mtlnr_threshold_var": ("mtlnr", {}, CLOSED_FORM),
    "mtlnr_st0": ("mtlnr", {}, QUADRATURE),
    "rdm": ("rdm", {}, CLOSED_FORM),
}
SCALARS = ("rt", "response", "confidence", "t0", "st0", "rho")


def arguments(row):
    given = {name: [float(x) for x in text.split(";")] for name, text in row.items() if text and name != "case"}
    thresholds = [given.pop(name) for name in ("d1", "d2", "d3") if name in given]
    given = {name: np.array(x[0] if name in SCALARS else x) for name, x in given.items() if name != "logpdf"}
    return given | ({"d": np.array(thresholds)} if thresholds else {})


@pytest.mark.parametrize("file", FILES)
def test_every_row(file):
    model, options, tolerance = FILES[file]
    with (GOLDEN / f"{file}.csv").open() as text:
        rows = list(csv.DictReader(text))
    by_shape = {}
    for row in rows:
        by_shape.setdefault(tuple(x.shape for x in arguments(row).values()), []).append(row)
    density = jax.jit(jax.vmap(lambda given: logpdf(model, **options, **given)))
    for group in by_shape.values():
        got = np.asarray(density(jax.tree.map(lambda *x: np.stack(x), *map(arguments, group))))
        expected = np.array([float(row["logpdf"]) for row in group])
        error = np.abs(got - expected) / np.maximum(1, np.abs(expected))
        assert [(row, e) for row, e in zip(group, error, strict=True) if not e <= tolerance[row["case"]]] == []
