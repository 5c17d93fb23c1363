import numpy as np
import pandas as pd
import pytest
from scipy.linalg import helmert

from racefit.errors import InputError
from tests.design.samples import checked, crossed, labels, on_trials, prior_covariance

FULL = crossed(4, 1, load=[1, 2, 4], cue=["n", "y"])
GAPPY = FULL[(FULL["load"] != 4) | (FULL["cue"] == "n")].reset_index(drop=True)


def coding(found, name, position):
    return found.design.parameters[name].own[position].coding


def test_contrasts_are_helmerts_and_interactions_their_products():
    found = checked(FULL, B="load * cue")
    assert labels(found.design.coefficients, "B") == [
        "B", "B[cue#1]", "B[load#1]", "B[load#2]", "B[load:cue#1]", "B[load:cue#2]"
    ]  # fmt: skip
    np.testing.assert_allclose(coding(found, "B", 1), -helmert(2).T)
    np.testing.assert_allclose(coding(found, "B", 2), -helmert(3).T, atol=1e-12)
    np.testing.assert_allclose(coding(found, "B", 3), np.kron(helmert(3), helmert(2)).T, atol=1e-12)


def test_the_contrasts_of_a_term_share_one_sd_and_cells_do_not():
    population = checked(FULL, v="0 + match", B="load * cue").design.population
    assert labels(population.sds, "B") == ["B", "B[cue]", "B[load]", "B[load:cue]"]
    assert population.sd_index[0].tolist() == [0, 1, 2, 3, 4, 5, 5, 6, 6, 7]


def test_cells_go_to_the_first_within_subject_term_as_written():
    found = checked(GAPPY, v="0 + group + load:cue + match")
    cells = [f"v[load={load},cue={cue}]" for load, cue in ["1n", "1y", "2n", "2y", "4n"]]
    assert labels(found.design.coefficients, "v") == [*cells, "v[match#1]"]
    rates = on_trials(found, "v", dict(zip(cells, [10, 11, 20, 21, 40], strict=True)))
    np.testing.assert_allclose(rates[0], 10 * GAPPY["load"] + (GAPPY["cue"] == "y"))


@pytest.mark.parametrize("frame", [FULL, GAPPY], ids=["full", "an empty cell"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("load * cue * match", "match:cue:load + cue:match + load:match + cue:load + match + cue + load"),
        ("group * load + linear(x):cue", "cue:linear(x) + load:group + load + group"),
        ("0 + load:match + cue + group", "0 + group + match:load + cue"),
    ],
)
def test_the_order_of_terms_and_rows_and_the_names_of_levels_change_nothing(frame, one, other):
    order = np.random.default_rng(0).permutation(len(frame))
    names = {"load": {1: "z", 2: "a", 4: "m"}, "cue": {"n": "2", "y": "1"}, "group": {"a": "old", "b": "new"}}
    changed = frame.iloc[order].assign(**{column: lambda f, c=column: f[c].map(names[c]) for column in names})
    rows = (2 * order[:, None] + [0, 1]).ravel()
    expected = prior_covariance(checked(frame, v=one), "v")[np.ix_(rows, rows)]
    np.testing.assert_allclose(prior_covariance(checked(changed, v=other), "v"), expected, atol=1e-9)


def test_cells_and_effects_are_different_priors():
    cells, effects = (prior_covariance(checked(FULL, v=formula), "v") for formula in ("0 + load", "load"))
    assert np.abs(cells - effects).max() > 1


def test_factors_that_share_a_control_condition_work_in_either_order():
    kinds = [("none", "none"), ("a", "early"), ("a", "late"), ("b", "early"), ("b", "late")]
    frame = crossed(4, 1, kind=range(5))
    frame[["cue", "onset"]] = np.array(kinds)[frame["kind"]]
    one, other = (checked(frame, v=formula) for formula in ("cue * onset", "onset * cue"))
    assert len(labels(one.design.coefficients, "v")) == len(kinds)
    np.testing.assert_allclose(prior_covariance(one, "v"), prior_covariance(other, "v"), atol=1e-9)


@pytest.mark.parametrize("formula", ["kind + list", "list + kind", "kind / list", "kind * list"])
def test_a_nested_factor_sums_to_zero_within_what_it_is_nested_in(formula):
    frame = crossed(list=range(5)).assign(kind=lambda f: f["list"] < 2)
    found = checked(frame, B=formula)
    nested = coding(found, "B", 2)
    np.testing.assert_allclose(nested.T @ nested, np.eye(3), atol=1e-12)
    effects = dict.fromkeys(labels(found.design.coefficients, "B")[2:], 0.7)
    by_kind = pd.Series(np.log(on_trials(found, "B", effects)[0])).groupby(frame["kind"])
    np.testing.assert_allclose(by_kind.mean(), 0, atol=1e-12)
    assert by_kind.std().min() > 0.1


def test_a_factor_may_be_nested_in_a_crossing():
    frame = crossed(list=range(8)).assign(a=lambda f: f["list"] % 2, b=lambda f: f["list"] // 4)
    assert len(labels(checked(frame, B="list + a * b").design.coefficients, "B")) == 8


def test_an_interaction_keeps_what_empty_cells_leave_of_it():
    assert len(labels(checked(GAPPY, B="load * cue").design.coefficients, "B")) == 5
    found = checked(GAPPY[GAPPY["load"] > 1], B="load * cue")
    assert labels(found.design.coefficients, "B") == ["B", "B[cue#1]", "B[load#1]"]
    assert "nothing for them to estimate: load:cue of B" in repr(found)


@pytest.mark.parametrize(
    ("formula", "term", "twin"),
    [
        ("cue + load + twin", "twin", "cue"),
        ("cue * twin", "twin", "cue"),
        ("cue + cue:twin", "cue:twin", "cue"),
        ("stimulus * match + accumulator", "stimulus:match", "accumulator"),
        ("cue + load + linear(load)", "linear(load)", "load"),
        ("linear(x) + cue + linear(y)", "linear(y)", "linear(x)"),
        ("group + linear(parity)", "linear(parity)", "group"),
        ("match + matches(stimulus)", "matches(stimulus)", "match"),
    ],
)
def test_an_aliased_term_is_named_with_its_twin(formula, term, twin):
    frame = FULL.assign(twin=FULL["cue"] + "!", y=3 - 2 * FULL["x"], parity=(FULL["group"] == "a") * 1)
    with pytest.raises(InputError) as error:
        checked(frame, B=formula)
    assert str(error.value).startswith(f"parameters.B: the term '{term}' is aliased")
    assert f"apart from '{twin}'." in str(error.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"B": "cue", "data": {"keep": {"cue": "y"}}}, "parameters.B: 'cue' has only one level, 'y'"),
        ({"t0": "linear(load)", "data": {"keep": {"load": 2}}}, r"parameters.t0: 'linear\(load\)' has only one value"),
        ({"B": "subject"}, "parameters.B: 'subject' has a level for each subject"),
        ({"B": "age"}, r"write linear\(age\)"),
        ({"B": "0 + linear(x)"}, "needs its intercept"),
    ],
)
def test_a_variable_that_cannot_have_an_effect_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        checked(FULL, **settings)


def test_a_default_formula_that_the_task_lacks_comes_with_its_remedy():
    frame = FULL.assign(stimulus="go", response="go")
    with pytest.raises(InputError, match='default formula, so set v = "1"'):
        checked(frame, data={"responses": ["go"], "deadline": 2})


@pytest.mark.parametrize(
    ("levels", "formula", "message"),
    [
        (3000, "a", "limit of 100"),
        (90, "a:b", "the term 'a:b' has .* cells, and the limit is 400"),
        (90, "a + b + c + match", "combinations, and the limit is 10,000"),
        (15, "a * b + c", "subjects 243 coefficients. The limits are 150 each"),
        (15, "(a + b):c", "coefficients or more, and the limit is 400"),
    ],
)
def test_item_numbers_are_refused(levels, formula, message):
    frame = crossed(2, 1500)
    numbers = np.random.default_rng(0).integers(levels, size=(len(frame), 3))
    with pytest.raises(InputError, match=message):
        checked(pd.concat([frame, pd.DataFrame(numbers, columns=list("abc"))], axis=1), B=formula)
