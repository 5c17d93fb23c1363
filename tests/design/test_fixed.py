"""Fixed parameters and cells, and the scale of evidence that they must pin down."""

import numpy as np
import pytest

import racefit
from racefit.errors import InputError
from tests.design.samples import checked, crossed, labels, on_trials

FRAME = crossed(cue=["n", "y"])
RATED = FRAME.assign(confidence=np.arange(len(FRAME)) % 3)
MATCHES = FRAME["stimulus"].to_numpy() == np.array([["left"], ["right"]])
MISMATCH = {"sv[match=no]": 2}


@pytest.mark.parametrize("formula", ["0 + match", "0 + cue:match", "0 + match + cue + group + match:linear(x)"])
def test_a_fixed_cell_has_its_value_whatever_the_other_coefficients(formula):
    found = checked(FRAME, sv=formula, fixed=MISMATCH)
    estimated = labels(found.design.coefficients, "sv")
    assert not any("match=no" in label for label in estimated + labels(found.design.population.means, "sv"))
    values = on_trials(found, "sv", dict.fromkeys(estimated, -0.01))
    np.testing.assert_allclose(values[~MATCHES], 2)
    assert (np.abs(values[MATCHES] - 1) < 0.5).all()


def test_the_key_with_more_levels_wins():
    found = checked(FRAME, sv="0 + cue:match", fixed={"sv[match=no, cue=y]": 3} | MISMATCH)
    np.testing.assert_allclose(on_trials(found, "sv", {}), np.where(MATCHES, 1, 2 + (FRAME["cue"] == "y")))


def test_whole_parameters_and_thresholds():
    design = checked(RATED, "mtlnr", d=[0.4, 0.7], rho=0, t0=0.1, st0=0).design
    assert list(design.parameters) == ["mu", "sigma"]
    assert design.constants["d"].tolist() == [[0.4, 0.4], [0.7, 0.7]]
    assert (design.constants["rho"], design.constants["t0"], design.is_on("st0")) == (0, 0.1, False)


BY_CUE = {"sv": "0 + cue", "A": "cue", "B": "cue", "fixed": {"sv[cue=n]": 1}}
BY_MATCH = {"sv": "0 + match", "B": "match", "fixed": MISMATCH}


@pytest.mark.parametrize(
    ("settings", "identified"),
    [
        (BY_CUE | {"v": "cue * match"}, False),
        (BY_CUE | {"v": "cue + match"}, True),
        (BY_CUE | {"v": "cue * match", "A": "1"}, True),
        (BY_CUE | {"v": "0 + cue:match", "fixed": {"sv[cue=n]": 1, "v[cue=y,match=no]": 1}}, True),
        (BY_CUE | {"v": "0 + cue:match", "fixed": {"sv[cue=n]": 1, "v[cue=y,match=no]": 0}}, False),
        (BY_MATCH | {"A": 0}, False),
        (BY_MATCH | {"A": 0.5}, True),
        (BY_MATCH | {"A": "1"}, True),
    ],
)
def test_the_scale_must_be_fixed_in_every_cell_that_could_be_rescaled(settings, identified):
    if identified:
        assert "sv" in checked(FRAME, **settings).design.parameters
    else:
        with pytest.raises(InputError, match="the scale of evidence is fixed in only some cells"):
            checked(FRAME, **settings)


def test_one_accumulator_can_indeed_be_rescaled_alone():
    values, factor = {"v": [3, 1], "sv": [1, 1], "A": [0.5, 0.5], "B": [1, 1]}, np.array([2.5, 1])
    densities = [
        racefit.logpdf("lba", [0.5, 0.7], [1, 2], t0=0.2, **{name: by * np.array(x) for name, x in values.items()})
        for by in (1.0, factor)
    ]
    np.testing.assert_allclose(*densities)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sv": "match", "fixed": MISMATCH}, r"Start its formula with '0 \+'"),
        ({"sv": "0 + match", "fixed": {"sv[match=false]": 1}}, "not one of a subject's cells. Did you mean"),
        ({"sv": "0 + group:match", "fixed": {"sv[group=a]": 1}}, "not one of a subject's cells"),
        ({"sv": "0 + match", "fixed": MISMATCH | {"sv[match=yes]": 1}}, "every cell is fixed"),
        ({"sv": "0 + cue:match", "fixed": MISMATCH | {"sv[cue=y]": 1}}, r"both .* apply to 'sv\[cue=y,match=no\]'"),
        ({"sv": "0 + match * group", "fixed": MISMATCH}, r"beside the \[fixed\] cells, the term 'match:group'"),
        ({"v": 1, "A": 1, "B": 1, "t0": 0.1}, "nothing to estimate"),
        ({"t0": 0.5}, f"parameters.t0: it is fixed at 0.5 s, but {(FRAME['rt'] <= 0.5).sum()} of the responses"),
        (
            {"t0": "0 + cue", "fixed": {"t0[cue=y]": 0.5}},
            f"but {((FRAME['rt'] <= 0.5) & (FRAME['cue'] == 'y')).sum()} of the responses",
        ),
        ({"model": "mtlnr", "d": [0.5]}, "3 levels of confidence need a list of 2 thresholds"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        checked(RATED, **settings)
