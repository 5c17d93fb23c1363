"""Simulated participants, through the server and the export, to converged fits."""

import numpy as np
import pandas as pd
import pytest

import racefit
from racefit.tracking.export import export
from racefit.tracking.settings import Settings
from tests.tracking.lab import Person, client_of, serving

PEOPLE = 6
RESPONSES = ["nontarget", "target"]
# By load, of which 2 is practice.
CORRECT_RATE = {0: 3.6, 1: 3.2, 2: 2.6, 4: 2.0}
DETECTION_RATE = {0: 3.0, 1: 2.2, 2: 2.0, 4: 1.4}
ERROR_RATE, GAP, START_RANGE, T0 = 1.2, 1.2, 0.7, 0.2


def decide(random, load, dot, skill):
    """One race of the LBA, with rates drawn until they are positive."""
    means = np.where(np.arange(2) == (dot < load), CORRECT_RATE[load] + skill, ERROR_RATE)
    rates = [next(rate for rate in random.normal(mean, 1, 50) if rate > 0) for mean in means]
    times = (GAP + random.uniform(0, START_RANGE, 2)) / rates
    return {"dot": int(dot), "x": 0, "y": 0, "response": RESPONSES[times.argmin()], "rt": T0 + times.min()}


def detect(random, load, skill):
    rt = T0 + random.wald(1 / (DETECTION_RATE[load] * np.exp(skill / 2)), 1)
    return rt if rt <= 2 else None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(1)
    with serving(folder / "study.db", Settings()) as url, client_of(url) as client:
        for index in range(PEOPLE):
            person = Person(client, f"p{index}", group=["pilots", "students"][index % 2]).enrol()
            skill = random.normal(0, 0.2)
            # The server shuffles the blocks, so each load has its own stream, and the data are the same in every run.
            streams = dict(zip(CORRECT_RATE, random.spawn(4), strict=True))
            for number, trial in enumerate(person.record["plan"], start=1):
                load, stream = trial["load"], streams[trial["load"]]
                decisions = [decide(stream, load, dot, skill) for dot in stream.choice(10, 5, replace=False)]
                decisions[0]["rt"] += 0.5
                signals = [{"onset": onset, "rt": detect(stream, load, skill)} for onset in (3, 6, 9, 12)]
                person.send(number, decisions=decisions, signals=signals).raise_for_status()
    assert export(folder / "study.db", folder) == []
    return folder


def fit_of(folder, name):
    model = racefit.Model.from_toml(folder / f"{name}.toml")
    fit = racefit.fit(model, folder / f"{name}.csv", seed=1, progress=False)
    assert fit.converged
    return fit


def assert_recovers(rates, truth):
    """Each group's median rate at each test load is within four posterior SDs of the truth, and not of another's."""
    assert sorted(rates["load"]) == ["0", "0", "1", "1", "4", "4"]
    spread = (rates["q97.5"] - rates["q2.5"]) / 4
    errors = (rates["median"] - rates["load"].astype(int).map(truth)) / spread
    assert errors.abs().max() < 4
    assert ((rates["median"] - truth[0]) / spread).abs().max() > 4


def test_decisions_fit_with_the_papers_exclusions(folder):
    fit = fit_of(folder, "decisions")
    table = pd.read_csv(folder / "decisions.csv")
    assert len(fit.trials) == len(table.query("block > 0 and probe > 1 and rt <= 2")) < PEOPLE * 90 * 4
    assert_recovers(fit.cells().query("subject == '' and parameter == 'v' and match == 'yes'"), CORRECT_RATE)


def test_detections_fit_with_their_misses(folder):
    fit = fit_of(folder, "detections")
    assert len(fit.trials) == PEOPLE * 90 * 4
    assert np.isnan(fit.trials.rt).sum() == pd.read_csv(folder / "detection_summary.csv")["misses"].sum() > 0
    assert_recovers(fit.cells().query("subject == '' and parameter == 'v'"), DETECTION_RATE)
