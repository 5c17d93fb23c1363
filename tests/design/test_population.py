import numpy as np
import pytest

from racefit.design.formula import Variable
from racefit.errors import InputError
from tests.design.samples import checked, crossed, labels

FRAME = crossed(cue=["n", "y"])
IN_B = np.arange(6) % 2
AGE = 20.0 + np.arange(6) ** 2


def subject_means(design, name, given):
    population = design.population
    assert set(given) <= set(labels(population.means, name))
    means = [given.get(c.label, 0.0) * c.scale for c in population.means]
    return (population.mean_matrix @ means / [c.scale for c in design.coefficients])[:, design.span(name)]


def test_group_cells_give_the_means_of_each_subjects_own_cells():
    design = checked(FRAME, v="0 + group:match", B="0 + group").design
    assert labels(design.coefficients, "v") == labels(design.population.sds, "v") == ["v[match=no]", "v[match=yes]"]
    assert labels(design.coefficients, "B") == ["B"]
    given = dict(zip(labels(design.population.means, "v"), [1, 2, 3, 4], strict=True))
    assert given["v[group=b,match=no]"] == 3
    np.testing.assert_allclose(subject_means(design, "v", given), np.array([[1, 2], [3, 4]])[IN_B])


def test_a_group_crossed_with_a_within_subject_factor():
    design = checked(FRAME, B="group * cue").design
    assert labels(design.coefficients, "B") == ["B", "B[cue#1]"]
    sign = 2 * IN_B - 1
    means = subject_means(design, "B", {"B": 1, "B[group#1]": 2, "B[cue#1]": 3, "B[group:cue#1]": 4})
    np.testing.assert_allclose(means, np.c_[1 + 2 * sign / np.sqrt(2), 3 + 4 * sign / np.sqrt(2)])


def test_a_covariate_between_subjects_is_centred_over_people_and_may_change_a_slope():
    design = checked(FRAME.drop(range(5)), B="linear(age) * linear(x)").design
    means = subject_means(design, "B", {"B[linear(age)]": 2, "B[linear(x)]": 5, "B[linear(age),linear(x)]": 3})
    centred = AGE - AGE.mean()
    np.testing.assert_allclose(means, np.c_[2 * centred, 5 + 3 * centred])


def test_groups_may_have_different_conditions():
    frame = FRAME.assign(cue=np.where(FRAME["cue"] == "n", "n", FRAME["group"]))
    design = checked(frame, B="0 + group:cue").design
    given = {"B[group=a,cue=a]": 1, "B[group=a,cue=n]": 2, "B[group=b,cue=b]": 3, "B[group=b,cue=n]": 4}
    assert labels(design.population.means, "B") == list(given)
    means = subject_means(design, "B", given)
    np.testing.assert_allclose([means[0, [0, 2]], means[1, [1, 2]]], [[1, 2], [3, 4]])


def test_sds_by_group_with_a_prior_for_one_of_them():
    design = checked(FRAME, population={"sd_by": "group"}, priors={"B | group=b": {"sd": "gamma(2, 3)"}}).design
    population = design.population
    of_b = population.sd_index[:, design.span("B")].ravel()
    assert [population.sds[i].label for i in of_b] == ["B | group=a", "B | group=b"] * 3
    assert [str(population.sd_priors[i]) for i in of_b[:2]] == ["half_t(4, 0.5)", "gamma(2, 3)"]
    others = design.people({Variable("group"): np.array([1, 1, 0])}, 3)
    np.testing.assert_array_equal(others.sd_index, population.sd_index[[1, 1, 0]])


def test_the_most_specific_prior_wins():
    priors = {
        "v": {"mean": "normal(1, 1)", "sd": "half_normal(1)"},
        "v[match=yes]": {"mean": "normal(2, 1)", "sd": "half_normal(2)"},
        "v[match=yes, cue=y]": {"mean": "normal(3, 1)"},
        "B": {"effect": "normal(0, 4)"},
        "B[cue]": {"effect": "normal(0, 5)"},
        "B[linear(x)]": {"effect": "half_normal(6)"},
    }
    population = checked(FRAME, v="0 + cue:match", B="cue + group + linear(x)", priors=priors).design.population
    means = {c.label: prior.numbers for c, prior in zip(population.means, population.mean_priors, strict=True)}
    assert [means[label][0] for label in labels(population.means, "v")] == [1, 2, 1, 3]
    assert [means[label][-1] for label in ("B", "B[group#1]", "B[cue#1]", "B[linear(x)]")] == [1.5, 4, 5, 6]
    assert [prior.numbers[0] for prior in population.sd_priors[:4]] == [1, 2, 1, 2]


def test_each_threshold_has_the_whole_formula_and_may_have_its_own_prior():
    frame = FRAME.assign(confidence=np.arange(len(FRAME)) % 3)
    population = checked(frame, "mtlnr", priors={"d2": {"mean": "normal(7, 1)"}}).design.population
    found = {c.label: str(prior) for c, prior in zip(population.means, population.mean_priors, strict=True)}
    assert labels(population.means, "d") == ["d1", "d1[accumulator#1]", "d2", "d2[accumulator#1]"]
    assert (found["d1"], found["d2"]) == ("normal(1, 1.5)", "normal(7, 1)")


def test_a_positive_population_is_on_the_natural_scale_with_the_published_priors():
    design = checked(FRAME, v="0 + match", population={"distribution": "positive_normal"}).design
    assert {parameter.link for parameter in design.parameters.values()} == {"identity"}
    assert design.population.positive.all()
    assert [p.numbers for p in design.population.mean_priors] == [(3, 3), (3, 3), (2, 2), (2, 2), (0.5, 0.5)]
    assert [p.numbers for p in design.population.sd_priors] == [(1, 0.5), (1, 0.5), (1, 1), (1, 1), (1, 3)]


def test_no_pooling_and_one_subject_need_no_other_change():
    settings = {"covariance": "full", "sd_by": "group", "pooling": "none"}
    unpooled = checked(FRAME, B="group * cue + linear(age)", population=settings).design
    alone = checked(FRAME, B="cue", data={"keep": {"subject": "s1"}}, population={"covariance": "full"}).design
    for design in (unpooled, alone):
        population = design.population
        assert (population.pooled, population.sds, population.lkj) == (False, (), None)
        assert population.means == design.coefficients
        assert labels(design.coefficients, "B") == ["B", "B[cue#1]"]
        np.testing.assert_allclose(population.mean_matrix[-1], np.eye(6), atol=1e-12)


POSITIVE = {"distribution": "positive_normal"}
CELLS = {"v": "0 + cue:match"}
ANY = {"mean": "normal(0, 1)"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"population": {"sd_by": "cue"}}, "population.sd_by: 'cue' must be constant within each subject"),
        ({"population": POSITIVE}, r'parameters.v: a positive_normal population needs .* "0 \+ match"'),
        (CELLS | {"population": POSITIVE | {"covariance": "full"}}, "has no full covariance"),
        (CELLS | {"population": POSITIVE, "priors": {"B": ANY}}, "priors.B.mean: .* natural scale"),
        (CELLS | {"priors": {"v[cue=y]": ANY, "v[match=no]": ANY}}, r"both .* apply to 'v\[cue=y,match=no\]'"),
        (CELLS | {"priors": {"v[cue=Y,match=no]": ANY}}, r"Did you mean 'v\[cue=y,match=no\]'"),
        ({"priors": {"v[match#1]": ANY}}, r"priors.v\[match#1\] takes effect, not mean"),
        ({"v": "cue:match", "priors": {"v": {"effect": "normal(1, 1)"}}}, "priors.v.effect is not centred on zero"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        checked(FRAME, **settings)


def test_full_covariance_has_a_limit():
    assert checked(FRAME, population={"covariance": "full", "lkj": 4}).design.population.lkj == 4
    with pytest.raises(InputError, match="takes 40 coefficients a subject, not 43"):
        checked(crossed(item=range(20)), v="0 + item:match", population={"covariance": "full"})
