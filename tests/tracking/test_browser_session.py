"""A whole shortened experiment in Chromium, checked against what an onlooker saw and what was pressed."""

import numpy as np
import pandas as pd
import pytest

from racefit.tracking.replay import trajectories
from tests.tracking.lab import exported, serving, settings_with
from tests.tracking.visitor import Visitor, quick_trials

RT_TOLERANCE = 0.02
SHORT = settings_with(
    design={"blocks_per_load": 1, "trials_per_block": 1, "practice_trials": 1},
    timing={"encoding": 0.1, "tracking": 1.4},
    detection={"interval": [0.3, 0.35], "duration": 0.25, "deadline": 0.3},
)


def detect(visitor, random):
    """Answer every other frame, and press once more after the first. Returns every frame's RT."""
    rts = []
    while frame := visitor.until(f"seen.frames[{len(rts)}] ?? (seen.probes.length && 'over')"):
        if frame == "over":
            return rts
        assert frame["phase"] == "tracking"
        rts.append(random.uniform(0.1, 0.25) if len(rts) % 2 == 0 else np.nan)
        if len(rts) % 2:
            visitor.press("KeyT", at=frame["time"] + 1000 * rts[-1])
        if len(rts) == 1:
            visitor.press("KeyT", at=frame["time"] + 1000 * rts[-1] + 20)


def test_the_export_holds_what_was_pressed(db, new_profile):
    random = np.random.default_rng(1)
    pressed, detected, marked, scores, requests, complaints = [], [], [], [], [], []
    with serving(db, SHORT, path="/lab/tracking") as url:
        profile = new_profile()
        profile.on("request", lambda request: requests.append(request.url))
        profile.on("console", lambda message: complaints.append(message.text))
        visitor = Visitor(profile, f"{url}?PROLIFIC_PID=5f3a&group=pilots&STUDY_ID=x").begin()
        for _ in range(4):
            visitor.start_trial()
            detected.append(detect(visitor, random))
            for number in range(5):
                probe = visitor.probe(number)
                response, rt = random.choice(["target", "nontarget"]), random.uniform(0.03, 0.12)
                visitor.press(visitor.keys[response], at=probe["time"] + 1000 * rt)
                pressed.append(probe | {"response": response, "rt": rt})
            visitor.reach("feedback")
            scores.append(visitor.page.inner_text("h1"))
            marked.append(visitor.page.evaluate("[...seen.marked].sort()"))
        code = visitor.finish()

    pressed, decisions, trials = pd.DataFrame(pressed), exported(db, "decisions"), exported(db, "trials")
    assert decisions["response"].tolist() == pressed["response"].tolist()
    assert decisions["rt"].tolist() == pytest.approx(pressed["rt"].tolist(), abs=RT_TOLERANCE)
    assert decisions["probe"].tolist() == [1, 2, 3, 4, 5] * 4
    assert decisions.groupby("trial")["dot"].nunique().eq(5).all()
    assert set(zip(decisions["subject"], decisions["group"], strict=True)) == {("5f3a", "pilots")}
    assert trials["phase"].tolist() == ["practice", "test", "test", "test"]
    assert [trials["load"][0], *sorted(trials["load"][1:])] == [2, 0, 1, 4]
    assert scores == [f"{correct} of 5 correct" for correct in decisions.groupby("trial")["correct"].sum()]
    assert exported(db, "participants")["completion_code"].tolist() == [code]

    # The dots that were blue, in encoding only, are the targets; and the seed puts each probed dot where it was seen.
    assert marked == [[f"encoding {dot}" for dot in range(load)] for load in trials["load"]]
    for row, seen in zip(decisions.itertuples(), pressed.itertuples(), strict=True):
        assert (row.stimulus == "target") == (f"encoding {row.dot}" in marked[row.trial - 1])
        replayed = trajectories(int(trials["seed"][row.trial - 1]), SHORT).query(f"dot == {row.dot}").iloc[-1]
        assert [replayed.x, replayed.y, row.x, row.y] == pytest.approx([seen.x, seen.y] * 2, abs=0.01)

    expected = np.concatenate(detected)
    assert np.isnan(expected).any()
    assert exported(db, "detections")["rt"].to_numpy() == pytest.approx(expected, abs=RT_TOLERANCE, nan_ok=True)
    assert trials["misses"].tolist() == [np.isnan(rts).sum() for rts in detected]
    assert trials["false_alarms"].tolist() == [min(1, len(rts)) for rts in detected]

    assert all(request.startswith(url) for request in requests)
    assert not [text for text in complaints if "Content Security Policy" in text]


def test_held_keys_early_presses_and_other_layouts_do_no_harm(db, new_profile):
    with serving(db, quick_trials(1)) as url:
        visitor = Visitor(new_profile(), f"{url}?participant=azerty")
        visitor.reach("welcome")
        visitor.click("Left")
        visitor.reach("keys")
        visitor.press("KeyZ", key="w")
        visitor.press("KeyW", key="z")
        visitor.press("KeyQ", key="a")
        visitor.reach("instructions")
        assert "Press A if it was a target and Z if it was not" in visitor.text()

        visitor.start_trial()
        onset = visitor.probe(0)["time"]
        visitor.press("KeyW", key="z", at=onset - 50)  # Made before the probe, and delivered after it.
        visitor.press("KeyW", key="z", autoRepeat=True)
        visitor.press("KeyZ", key="w")
        visitor.press("KeyW", key="z", modifiers=1)
        visitor.press("KeyQ", key="a", at=onset + 100)
        onset = visitor.probe(1)["time"]
        visitor.press("KeyQ", key="a", autoRepeat=True)
        visitor.until(f"performance.now() > {onset + 300}")
        visitor.press("KeyW", key="Z", at=onset + 60)  # With Caps Lock, and delivered at least 240 ms late.
        visitor.reach("feedback")
        visitor.finish()

    decisions = exported(db, "decisions")
    assert decisions["response"].tolist() == ["target", "nontarget"]
    assert decisions["rt"].tolist() == pytest.approx([0.1, 0.06], abs=RT_TOLERANCE)


def test_stalls_and_lost_focus_are_recorded(db, new_profile):
    with serving(db, quick_trials(2, timing={"encoding": 0.1, "tracking": 0.6})) as url:
        visitor = Visitor(new_profile(), f"{url}?participant=busy").begin()
        visitor.do_trial("target", "target")
        visitor.page.evaluate("""() => new MutationObserver((_, observer) => {
            observer.disconnect();
            dispatchEvent(new Event("blur"));
            for (const end = performance.now() + 400; performance.now() < end; );
        }).observe(document.body, {attributeFilter: ["data-phase"]})""")
        visitor.do_trial("target", "target")
        visitor.finish()

    trials = exported(db, "trials")
    assert trials["focus_lost"].tolist() == [0, 1]
    assert trials["dropped_frames"][1] >= 5
    assert trials["longest_frame"][1] >= 0.4


def test_the_researchers_words_stay_text_and_a_bad_link_is_explained(db, new_profile):
    study = {"title": "<i>Dots</i>", "welcome": "<script>alert(1)</script>", "groups": ["pilots"]}
    with serving(db, quick_trials(1, study=study)) as url:
        profile = new_profile()
        for link, complaint in [("participant=<b>x</b>&group=pilots", "letters"), ("id=p1&group=pilot", "groups")]:
            visitor = Visitor(profile, f"{url}?{link}")
            visitor.reach("welcome")
            assert "<i>Dots</i>\n\n<script>alert(1)</script>" in visitor.text()
            assert visitor.page.locator("main :is(i, b, script)").count() == 0
            visitor.click("Right")
            visitor.reach("halted")
            assert complaint in visitor.text()
