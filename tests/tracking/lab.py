"""Servers, and participants who speak to the API without a browser."""

import re
import secrets
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import httpx
import pandas as pd
from fastapi import FastAPI

from racefit.tracking.export import export
from racefit.tracking.server import create_app, listen, web_server
from racefit.tracking.settings import Settings
from racefit.tracking.store import Store

PATIENCE = 90
RACEFIT = [sys.executable, "-m", "racefit"]
QUALITY = {
    "restarts": 0,
    "dropped_frames": 0,
    "longest_frame": 0.017,
    "refresh_rate": 60,
    "focus_lost": 0,
    "pixel_ratio": 1,
}


def settings_with(**tables):
    return Settings.model_validate(tables)


def trials_of(count, load=1, **tables):
    """Settings for one block of `count` trials."""
    design = {"loads": [load], "blocks_per_load": 1, "trials_per_block": count, "practice_trials": 0}
    return settings_with(**tables | {"design": design | tables.get("design", {})})


@contextmanager
def serving(db, settings, path=""):
    """Run the real server in a thread, and give its address."""
    with listen("127.0.0.1", 0) as listener, closing(Store(db, create=True)) as store:
        app = create_app(store, settings)
        if path:
            app, experiment = FastAPI(), app
            app.mount(path, experiment)
        server = web_server(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}{path}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command_serving(*arguments):
    """Run `racefit task ...` as its own process, and give the process and its address. It ends by being killed."""
    command = [*RACEFIT, "task", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            first_line = process.stdout.readline()
            assert first_line.startswith("Open "), first_line + process.stdout.read()
            yield process, re.search(r"http://\S+/", first_line)[0]
        finally:
            process.kill()


def client_of(address):
    # Without TLS to verify, a client is made in a millisecond instead of fifty.
    return httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False, verify=False)


class Person:
    def __init__(self, client, participant, group=None):
        self.client = client
        self.key = secrets.token_hex(32)
        self.enrolment = {"participant": participant, "group": group, "hand": "right"}

    def ask(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        return self.client.request(method, f"api/{path}", headers=headers, **options)

    def enrol(self):
        self.record = self.ask("PUT", "record", json=self.enrolment).raise_for_status().json()
        return self

    def result(self, number, **changes):
        """A valid trial: "target" to dots 0 to 4, with RTs that tell trials and probes apart."""
        decisions = [
            {"dot": dot, "x": 0, "y": 0, "response": "target", "rt": round(0.3 + number / 100 + dot / 1000, 3)}
            for dot in range(5)
        ]
        signals = [{"onset": 2.5, "rt": 0.4}, {"onset": 5.5, "rt": None}]
        seed = self.record["plan"][number - 1]["seed"]
        valid = {"seed": seed, "decisions": decisions, "signals": signals, "false_alarms": [9.0], "quality": QUALITY}
        return valid | changes

    def send(self, number, **changes):
        return self.ask("PUT", f"trials/{number}", json=self.result(number, **changes))

    def do_trials(self, count):
        for number in range(1, count + 1):
            self.send(number).raise_for_status()
        return self


def exported(db, table):
    folder = db.parent / "export"
    export(db, folder)
    return pd.read_csv(folder / f"{table}.csv", dtype={"subject": str, "participant": str})
