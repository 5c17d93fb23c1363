"""Public data sets and labs' own exports, against the counts and means that their README gives."""

import numpy as np
import pytest

from racefit.data.starter.propose import propose
from racefit.errors import InputError
from tests.data.samples import assert_same, fitted_by, read, reasons

EXPORTS = {
    "psychopy_posner.csv": (1, 50, 0.3647),
    "eprime_antisaccade.txt": (1, 131, 0.5481),
    "jspsych_colour.json": (1, 10, 0.5168),
    "jspsych_flanker.csv": (1, 4, 0.58125),
    "excel_simon.xlsx": (4, 2013, 0.4777),
    "semicolon_stroop.csv": (40, 5760, 0.7413),
}
STUDIES = {
    "forstmann.csv": (19, 15818),
    "wagenmakers.csv": (17, 31522),
    "pratte2010_stroop.csv": (38, 19152),
    "cnp_taskswitch.csv": (266, 25536),
    "rahnev2013.csv": (12, 50400),
    "kantner2012.csv": (41, 7872),
    "fallow.csv": (143, 27456),
    "adler2018_expt1.csv": (11, 47520),
    "shao2022.csv": (32, 3456),
}
DATABASE = {"subject": "Subj_idx", "rt": "RT_decConf"}
LEXICAL = {"subject": "id", "stimulus": "stim_cat"}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_through_their_starter_models(real_data, name):
    path = real_data / "exports" / name
    trials = fitted_by(propose(path).replace("# screen", "screen"), path)
    assert (len(trials.subjects), len(trials), trials.rt.mean()) == pytest.approx(EXPORTS[name], abs=5e-5)


@pytest.mark.parametrize("name", STUDIES)
def test_studies_through_their_starter_models(real_data, name):
    trials = fitted_by(propose(real_data / name), real_data / name)
    assert (len(trials.subjects), len(trials) + trials.excluded["count"].sum()) == STUDIES[name]


def test_data_without_errors_say_so(real_data):
    with pytest.raises(InputError, match="'Acc' has no errors"):
        read(real_data / "exports/spss_phrases.sav", {"subject": ["Exp", "SsNum"], "correct": "Acc"})


def test_the_r_workspace_equals_its_csv(real_data):
    sources = real_data / "exports/speed_acc.RData", real_data / "wagenmakers.csv"
    workspace, text = (read(path, LEXICAL, factors=["frequency"], keep={"censor": False}) for path in sources)
    assert_same(workspace, text)
    assert reasons(workspace) == {"not kept by censor": 171}


def test_the_raw_rating_gives_the_recorded_response_and_confidence(real_data):
    path, scale = real_data / "fallow.csv", {1: [4, 5, 6], 2: [3, 2, 1]}
    rated = read(path, DATABASE | {"rating": "Resp_raw"}, confidence=True, rating=scale)
    assert_same(rated, read(path, DATABASE, confidence=True))


@pytest.mark.parametrize(("name", "columns"), [("adler2018_expt1.csv", DATABASE), ("wagenmakers.csv", LEXICAL)])
def test_what_screening_removes_is_at_chance(real_data, name, columns):
    every, kept = (read(real_data / name, columns, drop={"response": "error"}, screen=on) for on in (False, True))
    right = [np.sum(trials.response == trials.stimulus) for trials in (every, kept)]
    removed = len(every) - len(kept)
    margin = 3 * 0.5 / np.sqrt(removed)
    assert abs((right[0] - right[1]) / removed - 0.5) < margin < right[1] / len(kept) - 0.5
