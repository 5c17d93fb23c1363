import numpy as np
import pytest
from arviz_stats.base import array_stats

from racefit.inference.convergence import assess
from racefit.inference.diagnostics import bulk_ess_and_r_hat, tail_ess
from racefit.inference.sampler import as_chains, as_sweeps


def autoregressive(rng, draws, correlations):
    chains = rng.standard_normal((4, draws, len(correlations)))
    for step in range(1, draws):
        chains[:, step] = correlations * chains[:, step - 1] + np.sqrt(1 - correlations**2) * chains[:, step]
    return chains


@pytest.mark.parametrize("draws", [40, 301, 1000])
def test_diagnostics_equal_those_of_arviz(draws):
    chains = autoregressive(np.random.default_rng(draws), draws, np.array([-0.6, 0, 0.3, 0.8, 0.99, 0.5, 0.5, 0.5]))
    chains[..., 5] = chains[..., 5].round(1)
    chains[0, :, 6] += 1
    chains[1, :, 7] *= 3
    ess, r_hat = bulk_ess_and_r_hat(chains)
    axes = {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(ess, array_stats.ess(chains, method="bulk", **axes), rtol=1e-8)
    np.testing.assert_allclose(r_hat, array_stats.rhat(chains, **axes), rtol=1e-8)
    np.testing.assert_allclose(
        tail_ess(chains), array_stats.ess(chains, method="tail", prob=(0.05, 0.95), **axes), rtol=1e-8
    )


def test_the_stopping_rule_finds_each_kind_of_failure():
    good, nobody = np.random.default_rng(0).standard_normal((4, 1000, 5)), np.zeros(0, int)
    assert assess(good, 2, nobody)[0] <= 1
    for quantity in (0, 4):
        shifted, stuck, slow = good.copy(), good.copy(), good.copy()
        shifted[0, :, quantity] += 0.7
        stuck[..., quantity] = 1.0
        slow[..., quantity] = autoregressive(np.random.default_rng(1), 1000, np.array([0.9]))[..., 0]
        for bad in (shifted, stuck, slow):
            shortfall, suspects, _ = assess(bad, 2, nobody)
            assert shortfall > 1
            assert list(suspects) == [quantity]


def test_a_drift_shared_by_every_ensemble_is_seen():
    steady, nobody = np.random.default_rng(0).standard_normal((4, 40, 30, 1)), np.zeros(0, int)
    drifting = steady + np.linspace(0, 1, 40)[:, None, None]
    assert assess(as_chains([steady]), 1, nobody, members=30)[0] <= 1
    assert assess(as_chains([drifting[:, :10], drifting[:, 10:]]), 1, nobody, members=30)[0] > 1
    np.testing.assert_array_equal(as_sweeps(as_chains([drifting]), 30), drifting)
