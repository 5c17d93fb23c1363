"""The page's rules of motion, timing and detection, run in Chromium on a clock of our own."""

import json

import numpy as np
import pytest
from scipy import stats

from racefit.tracking.replay import trajectories
from racefit.tracking.settings import Procedure
from tests.tracking.lab import serving, settings_with

LIMIT = 150 - 7
MODULES = """async () => {
    for (const name of ["motion", "random", "detection", "trial"]) Object.assign(window, await import(`./${name}.js`));
}"""


@pytest.fixture(scope="module")
def run(browser, tmp_path_factory):
    """Run a function of the procedure in a page that has the modules' exports as globals."""
    with serving(tmp_path_factory.mktemp("rules") / "study.db", settings_with()) as url, browser.new_page() as page:
        page.goto(url)
        page.evaluate(MODULES)
        yield lambda function, **tables: page.evaluate(function, Procedure.model_validate(tables).model_dump())


def paths_of(run, seed, **tables):
    """Positions as complex numbers, dot by frame."""
    text = run(f"(p) => JSON.stringify(drawPaths(seeded({seed}), p).map((d) => d.map(({{x, y}}) => [x, y])))", **tables)
    return np.array(json.loads(text)) @ [1, 1j]


def test_dots_keep_their_speed_and_turn_limit_and_stay_inside(run):
    paths = paths_of(run, 7, dots={"count": 50})
    assert paths.shape == (50, 18 * 15)
    assert LIMIT - 0.1 < np.abs(paths).max() <= LIMIT + 1e-9
    steps = np.diff(paths)
    clear = np.abs(paths[:, :-1]) < LIMIT - 3
    assert np.abs(steps[clear]) == pytest.approx(3)
    assert np.abs(steps).max() <= 3 + 1e-9
    turns = np.angle(steps[:, 1:] / steps[:, :-1], deg=True)[clear[:, 1:] & clear[:, :-1]]
    assert np.abs(turns).max() <= 15
    assert stats.kstest(turns, stats.uniform(-15, 30).cdf).pvalue > 0.001
    assert stats.kstest(turns, stats.uniform(-14, 28).cdf).pvalue < 0.001


def test_dots_reflect_like_light(run):
    head_on, slanted = run("() => [travel({x: 8, y: 0, heading: 0}, 5, 10), travel({x: 5, y: 6, heading: 0}, 8, 10)]")
    assert (head_on["x"], head_on["y"]) == pytest.approx((7, 0))
    # It meets the edge at (8, 6), where the normal is (0.8, 0.6), and leaves along (−0.28, −0.96) for 5 more.
    assert (slanted["x"], slanted["y"]) == pytest.approx((6.6, 1.2))

    # Mirror reflection in a circle keeps a straight path's distance from the centre, bounce after bounce.
    paths = paths_of(run, 3, dots={"max_turn": 0, "step": 20})
    steps = np.diff(paths)
    offsets = np.where(np.isclose(np.abs(steps), 20, rtol=1e-12), (paths[:, :-1].conj() * steps).imag / 20, np.nan)
    assert np.isnan(offsets).sum() > 100
    assert np.nanstd(offsets, axis=1).max() < 1e-6


@pytest.mark.parametrize("seed", [0, 123456789, 2**32 - 1])
def test_a_seed_replays_the_browsers_trajectories(run, seed):
    replayed = trajectories(seed, Procedure()).sort_values(["dot", "frame"])
    assert np.abs((replayed["x"] + 1j * replayed["y"]).to_numpy() - paths_of(run, seed).ravel()).max() < 1e-6


def test_the_meaning_of_stored_seeds_never_changes():
    last = trajectories(1, Procedure()).iloc[-1]
    assert (last.x, last.y) == pytest.approx((-1.8401, 36.7495), abs=1e-4)


def test_probes_are_different_dots_and_any_dot_is_as_likely(run):
    draws = "() => Array.from({length: 1000}, (_, seed) => drawProbes(seeded(seed), 10, 5, %s).join('')).join('')"
    probes, repeating = (np.array(list(run(draws % flag)), int).reshape(-1, 5) for flag in ("false", "true"))
    assert all(len(set(row)) == 5 for row in probes)
    assert not all(len(set(row)) == 5 for row in repeating)
    assert all(stats.chisquare(np.bincount(column, minlength=10)).pvalue > 0.001 for column in probes.T)


@pytest.mark.parametrize(("hertz", "dropped"), [(60, 0), (144, 0), (5, 179)])
def test_motion_follows_the_clock_at_any_refresh_rate(run, hertz, dropped):
    onsets, end, quality = run(f"""async (procedure) => {{
        let now = 0;
        performance.now = () => now;
        window.requestAnimationFrame = (callback) => callback((now += 1000 / {hertz}));
        const onsets = {{}};
        const paths = drawPaths(seeded(1), procedure);
        const quality = await animate(procedure, paths, 0, (frame) => (onsets[frame] ??= now));
        return [onsets, now, quality];
    }}""")
    lags = np.array([time / 1000 - int(frame) / 15 for frame, time in onsets.items()])
    assert np.abs(lags).max() < min(1 / hertz, 1 / 15)
    assert end / 1000 == pytest.approx(18, abs=1.001 / hertz)
    assert (quality["refresh_rate"], quality["dropped_frames"]) == (hertz, dropped)


def detection_trials(run, presses, **detection):
    """A hundred trials at 100 Hz, with presses at the given delays after each onset."""
    return run(
        f"""(procedure) => Array.from({{length: 100}}, (_, seed) => {{
            const task = new DetectionTask(procedure, seeded(seed));
            let shown = 0;
            for (let tick = -300; tick < 1500; tick++) {{
                const since = tick - Math.round(100 * task.signals.at(-1)?.onset);
                if ({presses}.includes(since)) task.press(tick / 100);
                shown += task.showing(tick / 100) / 100;
            }}
            return {{onsets: task.signals.map((s) => s.onset), rts: task.signals.map((s) => s.rt), shown,
                     false_alarms: task.falseAlarms.length}};
        }})""",
        detection=detection,
    )


def test_unanswered_frames_come_every_two_to_four_seconds_and_stay_for_one(run):
    trials = detection_trials(run, [])
    intervals = np.concatenate([np.diff([0, *trial["onsets"]])[:3] for trial in trials])
    assert stats.kstest(intervals, stats.uniform(2, 2).cdf).pvalue > 0.001
    assert stats.kstest(intervals, stats.uniform(2, 3).cdf).pvalue < 0.001
    for trial in trials:
        assert trial["onsets"][-1] <= 15 - 2
        assert set(trial["rts"]) == {None}
        assert trial["shown"] / len(trial["onsets"]) == pytest.approx(1, abs=0.011)


@pytest.mark.parametrize(
    ("presses", "rt", "shown", "false_alarms"), [([40, 60], 0.4, 0.4, 1), ([120], 1.2, 1, 0), ([145], None, 1, 1)]
)
def test_a_press_is_a_hit_only_once_and_before_the_deadline(run, presses, rt, shown, false_alarms):
    for trial in detection_trials(run, presses, deadline=1.4):
        count = len(trial["onsets"])
        assert trial["rts"] == pytest.approx([rt] * count)
        assert trial["shown"] / count == pytest.approx(shown, abs=0.011)
        after_tracking = trial["onsets"][-1] + presses[-1] / 100 >= 15
        assert trial["false_alarms"] == false_alarms * (count - after_tracking)


def test_intervals_can_run_from_the_frames_offset(run):
    for trial in detection_trials(run, [40], interval=[2, 2], interval_from="offset"):
        assert np.diff(trial["onsets"]) == pytest.approx(2.4, abs=0.011)
