import numpy as np
import pytest
from scipy import stats

from racefit.design.priors import FAMILIES, Prior
from racefit.errors import InputError
from racefit.inference.prior_table import PriorTable

SCIPY = {
    "normal(-1, 2)": stats.norm(-1, 2),
    "student_t(3, 1, 0.5)": stats.t(3, 1, 0.5),
    "cauchy(2, 3)": stats.cauchy(2, 3),
    "half_normal(0.3)": stats.halfnorm(scale=0.3),
    "half_t(1, 0.4)": stats.halfcauchy(scale=0.4),
    "half_t(1e6, 2)": stats.halfnorm(scale=2),
    "half_cauchy(2.5)": stats.halfcauchy(scale=2.5),
    "positive_normal(1, 2)": stats.truncnorm(-0.5, np.inf, 1, 2),
    "positive_normal(-20, 2)": stats.truncnorm(10, np.inf, -20, 2),
    "truncated_normal(1, 2, -1, 4)": stats.truncnorm(-1, 1.5, 1, 2),
    "truncated_normal(1, 2, -inf, 0)": stats.truncnorm(-np.inf, -0.5, 1, 2),
    "gamma(2.5, 4)": stats.gamma(2.5, scale=0.25),
    "exponential(3)": stats.expon(scale=1 / 3),
    "lognormal(-1, 0.7)": stats.lognorm(0.7, scale=np.exp(-1)),
    "uniform(-1, 3)": stats.uniform(-1, 4),
}
CHANCES = np.array([0.01, 0.3, 0.5, 0.9])


def test_every_family_is_compared():
    assert {Prior.parse(text).family for text in SCIPY} == set(FAMILIES)


@pytest.mark.parametrize("text", SCIPY)
def test_distribution_support_and_starting_point(text):
    prior, expected = Prior.parse(text), SCIPY[text]
    points = expected.ppf(CHANCES)
    np.testing.assert_allclose(prior.distribution().ppf(CHANCES), points, rtol=1e-5)
    np.testing.assert_allclose(prior.distribution().cdf(points), CHANCES, rtol=1e-5)
    np.testing.assert_allclose(prior.distribution().pdf(points), expected.pdf(points), rtol=1e-5)
    far = np.array([-1e3, -1e-9, 1e3])
    np.testing.assert_allclose(prior.distribution().pdf(far), expected.pdf(far), rtol=1e-5)
    np.testing.assert_allclose(prior.distribution().cdf(far), expected.cdf(far), atol=1e-9)
    assert (prior.form.lower, prior.form.upper) == expected.support()
    assert prior.form.lower < prior.bulk[0] < prior.form.upper
    assert Prior.parse(str(prior)) == prior


def test_the_samplers_table_is_the_sum_of_normalised_log_densities():
    # Each row moves one prior away from its median, so that errors cannot cancel.
    chances = np.concatenate([np.where(np.eye(len(SCIPY)), chance, 0.5) for chance in CHANCES])
    points = np.transpose([known.ppf(column) for known, column in zip(SCIPY.values(), chances.T, strict=True)])
    expected = sum(known.logpdf(column) for known, column in zip(SCIPY.values(), points.T, strict=True))
    np.testing.assert_allclose(PriorTable.of([Prior.parse(text) for text in SCIPY])(points), expected, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "normal(0)", "normal(0, 1, 2)", "normal(0, 0)", "normal(0, -1)", "normal(nan, 1)", "normal(0, inf)",
        "normal(mean=0, sd=1)", "gamma(1, 0)", "gamma(-1, 1)", "uniform(1, 1)", "uniform(0, inf)", "half_t(0, 1)",
        "truncated_normal(0, 1, 2, 1)", "truncated_normal(0, 1, 50, 60)", "lognormal(1000, 1)", "exponential()",
    ],
)  # fmt: skip
def test_an_improper_prior_is_refused_with_its_arguments(text):
    family = text.partition("(")[0]
    with pytest.raises(InputError, match=rf"Write {family}\({FAMILIES[family][0]}\)"):
        Prior.parse(text)
