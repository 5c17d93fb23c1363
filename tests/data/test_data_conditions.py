import numpy as np

from racefit.data.read import read_trials
from racefit.data.settings import Columns, DataSettings
from racefit.data.trials import Needs
from tests.data.samples import experiment


def test_only_within_subject_conditions_are_kept_unasked():
    data = experiment()
    data = data.assign(
        diagnosis=np.where(data.subject == "3", "patient", "control"),
        hit=data.stimulus == data.response,
        side=data.stimulus.str.upper(),
        onset_ms=np.arange(len(data)),
    )
    trials = read_trials(data, Columns(), DataSettings(screen=False), Needs())
    assert list(trials.factors) == ["cue"]
    assert list(trials.factors["cue"]) == list(data.cue)
