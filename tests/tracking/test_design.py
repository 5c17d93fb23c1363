"""Settings and the order of blocks."""

import tomllib
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats

from racefit.errors import InputError
from racefit.tracking.plan import draw_plan
from racefit.tracking.settings import Design, Settings, read_settings
from tests.tracking.lab import Person, client_of, command_serving


def test_the_default_plan_is_the_papers():
    plan = draw_plan(Design(), Random(1))
    assert [(trial.block, trial.load) for trial in plan[:3]] == [(0, 2)] * 3
    assert [trial.block for trial in plan[3:]] == np.repeat(range(1, 10), 10).tolist()
    assert len({(trial.block, trial.load) for trial in plan[3:]}) == 9
    assert Counter(trial.load for trial in plan[3:]) == {0: 30, 1: 30, 4: 30}
    assert len({trial.seed for trial in plan}) == 93


def test_each_load_is_as_likely_in_each_place():
    design, random = Design(practice_trials=0, trials_per_block=1), Random(2)
    orders = np.array([[trial.load for trial in draw_plan(design, random)] for _ in range(900)])

    def evenness(orders):
        return min(stats.chisquare([(place == load).sum() for load in (0, 1, 4)]).pvalue for place in orders.T)

    assert evenness(orders) > 0.001
    assert evenness(orders[orders[:, 0] <= orders[:, 1]]) < 0.001


def test_people_get_their_own_orders_and_seeds(connect):
    client = connect(Settings())
    plans = [Person(client, f"p{number}").enrol().record["plan"] for number in range(6)]
    assert len({tuple(trial["load"] for trial in plan) for plan in plans}) > 1
    assert len({plan[0]["seed"] for plan in plans}) == 6


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('[dots]\nstep = 4\n[keys]\nleft = {target = "a", nontarget = "s", detect = "l"}')
    expected = Settings().model_dump()
    expected["dots"]["step"] = 4
    expected["keys"]["left"] = {"target": "A", "nontarget": "S", "detect": "L"}
    assert read_settings(path).model_dump() == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[dots]\nspeed = 3", "dots.speed: there is no such setting.*'step'"),
        ("[timeing]", "timeing: there is no such setting.*'timing'"),
        ("[timing]\ntracking = 15000", "timing.tracking.*120"),
        ("[timing]\ntracking = nan", "timing.tracking"),
        ("[timing]\ntracking = 3", "no detection frame would fit"),
        ("[design]\nloads = [1, 11]", "cannot exceed dots.count"),
        ("[design]\nloads = [1, 1]", "repeats a load"),
        ("[design]\nprobes = 11", "design.probes"),
        ("[dots]\nstep = 200", "dots.area_radius"),
        ("[detection]\ndeadline = 2.5", "deadline ≤ shortest interval"),
        ('[keys]\nleft = {target = "a", nontarget = "A", detect = "l"}', "must differ"),
        ('[study]\ncompletion_url = "javascript:go()"', "study.completion_url"),
        ("[dots", "cannot be read"),
    ],
)
def test_bad_settings_are_refused(tmp_path, text, complaint):
    path = tmp_path / "study.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"study.toml.*{complaint}"):
        read_settings(path)


def test_the_preview_shows_every_load_within_a_minute():
    preview = Settings().for_preview()
    plan = draw_plan(preview.design, Random(1))
    assert sorted(trial.load for trial in plan) == [0, 1, 4]
    assert len(plan) * (preview.timing.encoding + preview.timing.tracking + preview.design.probes) < 60
    assert preview.timing.tracking > preview.detection.interval[1] + preview.detection.deadline


def test_the_manual_lists_the_defaults():
    manual = (Path(__file__).parents[2] / "docs" / "tracking.md").read_text(encoding="utf-8")
    assert tomllib.loads(manual.split("```toml")[1].split("```")[0]) == Settings().model_dump(exclude_none=True)


def test_the_preview_command_serves_the_researchers_settings_shortened(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path = tmp_path / "study.toml"
    path.write_text("[design]\nloads = [3, 5]")
    with command_serving("preview", "--settings", path) as (_, url), client_of(url) as client:
        assert sorted(trial["load"] for trial in Person(client, "me").enrol().record["plan"]) == [3, 5]
