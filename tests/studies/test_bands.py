from itertools import product

import numpy as np
import pytest
from scipy import stats

from racefit.studies.bands import RankTest


def leaves(test, band, ranks):
    path = test.path(np.asarray(ranks))
    return bool(((path < band[0]) | (path > band[1])).any())


def test_p_values_are_exact_and_agree_with_the_band():
    test = RankTest(runs=5, draws=3)
    every = list(product(range(4), repeat=5))
    of_sorted = {ranks: test.p_value(np.array(ranks)) for ranks in {tuple(sorted(ranks)) for ranks in every}}
    p = np.array([of_sorted[tuple(sorted(ranks))] for ranks in every])
    np.testing.assert_allclose(p, (p[None] <= p[:, None] + 1e-12).mean(axis=1), atol=1e-9)
    band = test.band(0.1)
    assert [leaves(test, band, ranks) for ranks in every] == (p <= 0.1).tolist()


@pytest.mark.parametrize(("shift", "spread", "is_right"), [(0, 1, True), (0.3, 1, False), (0, 0.7, False)])
def test_the_band_holds_95_percent_of_right_posteriors_and_few_wrong_ones(shift, spread, is_right):
    test, rng, count = RankTest(runs=200, draws=99), np.random.default_rng(1), 2000
    band = test.band(0.05)
    ranks = rng.binomial(99, stats.norm.cdf(rng.standard_normal((count, 200)), shift, spread))
    outside = sum(leaves(test, band, own) for own in ranks)
    assert stats.binomtest(outside, count, 0.05).pvalue > 0.001 if is_right else outside > 0.8 * count
