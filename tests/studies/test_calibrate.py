from dataclasses import replace

import racefit
from racefit.inference.run import sample
from racefit.studies import jobs
from tests.studies.examples import LNR, SMALL


def test_the_sampler_is_calibrated(tmp_path):
    study = racefit.calibrate(LNR, runs=30, **SMALL, workers=0, folder=tmp_path)
    assert (study.replicates["likelihood_error"] > 0).all(), "compression must be on"
    assert len(study.table) == 3 * 4 + 1
    assert study.table["p_adjusted"].min() > 0.001
    assert study.ranks.query("level == 'individual'").groupby("run")["subject"].nunique().eq(1).all()
    assert study.verdict() in (tmp_path / "report.html").read_text("utf-8")


def test_a_wrong_likelihood_falls_outside():
    study = racefit.calibrate(LNR.update(st0=0.3), fit_with=LNR, runs=6, **SMALL, workers=0)
    assert not study.passed
    assert study.table.set_index(["level", "coefficient"]).loc[("data", "log likelihood"), "p_adjusted"] < 0.001


def test_a_sampler_that_ignores_the_data_is_caught_by_the_likelihoods_rank(monkeypatch):
    def from_prior(design, trials, settings):
        return replace(sample(design, trials, replace(settings, prior_only=True)), state={"error": 0.0})

    monkeypatch.setattr(jobs, "sample", from_prior)
    table = racefit.calibrate(LNR, runs=10, **SMALL, workers=0).table
    assert table.loc[table["p_adjusted"] < 0.001, "coefficient"].tolist() == ["log likelihood"]
