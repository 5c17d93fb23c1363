"""Fits whose draws are made by hand, so that what follows from them is known and nothing has to be sampled."""

from dataclasses import replace

import numpy as np

import racefit


def fit_with_draws(model, data, make, draws=500):
    """`make(level, subject, coefficient)` gives a number, or 4 x `draws` of them, on the sampler's scale."""
    prior = racefit.fit(model, data, prior_only=True, progress=False)
    rows = prior.quantities[["level", "subject", "coefficient"]].itertuples(index=False)
    table = np.stack([np.broadcast_to(make(*row), 4 * draws) for row in rows], axis=-1).reshape(4, draws, -1)
    diagnostics = np.tile([[4.0 * draws], [4.0 * draws], [1.0]], table.shape[-1])
    settings = replace(prior.run.settings, prior_only=False)
    return replace(prior, run=replace(prior.run, draws=table.astype(float), diagnostics=diagnostics, settings=settings))
