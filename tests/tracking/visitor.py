"""A scripted participant in a real browser."""

from pathlib import Path

from tests.tracking.lab import trials_of

WATCHER = Path(__file__).with_name("watcher.js")
RIGHT_HAND = {"nontarget": "KeyO", "target": "KeyP", "detect": "KeyT"}
LEFT_HAND = {"nontarget": "KeyW", "target": "KeyQ", "detect": "KeyY"}


def quick_trials(count, **tables):
    """Settings for trials of a fifth of a second and two probes, without detection."""
    quick = {"timing": {"encoding": 0.1, "tracking": 0.1}, "detection": {"enabled": False}, "design": {"probes": 2}}
    return trials_of(count, **quick | tables)


class Visitor:
    def __init__(self, profile, url):
        self.page = profile.new_page()
        self.page.add_init_script(path=WATCHER)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.devtools = profile.new_cdp_session(self.page)
        self.keys = RIGHT_HAND
        self.page.goto(url)

    def until(self, condition):
        return self.page.wait_for_function(f"() => {condition}", polling=10).json_value()

    def reach(self, *phases):
        """Wait for one of `phases`, and return it."""
        return self.until(f"{list(phases)}.find((phase) => phase === document.body?.dataset.phase)")

    def text(self):
        return self.page.inner_text("main")

    def click(self, label):
        self.page.get_by_role("button", name=label).dispatch_event("click")

    def press(self, code, at=None, **event):
        """Press a physical key. `at` is the event's own time on the page's clock; it is delivered some time later."""
        if at is not None:
            origin = self.until(f"performance.now() > {at} && performance.timeOrigin")
            event["timestamp"] = (origin + at) / 1000
        event = {"code": code, "key": code.removeprefix("Key").lower()} | event
        self.devtools.send("Input.dispatchKeyEvent", {"type": "keyDown"} | event)
        self.devtools.send("Input.dispatchKeyEvent", {"type": "keyUp", "code": code})

    def begin(self, hand="Right"):
        self.reach("welcome")
        self.click(hand)
        self.keys = RIGHT_HAND if hand == "Right" else LEFT_HAND
        return self.find_keys()

    def carry_on(self):
        self.reach("resume")
        self.click("Carry on")
        return self.find_keys()

    def find_keys(self):
        self.reach("keys")
        for code in self.keys.values():
            self.press(code)
        return self

    def start_trial(self):
        """Press the space bar until a trial starts."""
        waiting = ["instructions", "block", "feedback"]
        while self.reach(*waiting, "encoding", "tracking", "probe") in waiting:
            self.page.evaluate("window.before = document.querySelector('main').firstChild")
            self.press("Space")
            self.until("document.querySelector('main').firstChild !== before")

    def probe(self, number):
        """Wait for this trial's probe `number`, counted from 0, and return when and where it appeared."""
        return self.until(f"seen.probes[{number}]")

    def do_trial(self, *responses):
        self.start_trial()
        self.answer(*responses)

    def answer(self, *responses):
        for number, response in enumerate(responses):
            self.press(self.keys[response], at=self.probe(number)["time"] + 30)
        # A server that refuses the trial ends the feedback too soon for it to be seen.
        self.reach("feedback", "halted")

    def finish(self):
        self.press("Space")
        self.reach("complete")
        return self.page.inner_text(".code")
