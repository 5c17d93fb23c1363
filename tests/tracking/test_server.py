"""What the API accepts, and from whom."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from racefit.errors import InputError
from racefit.tracking import server
from racefit.tracking.limits import RateLimit
from tests.tracking.lab import QUALITY, Person, client_of, command_serving, exported, trials_of


def test_each_trial_is_stored_once_in_order_and_never_replaced(connect, db):
    person = Person(connect(trials_of(3)), "p1").enrol()
    assert [person.send(number).status_code for number in (2, 1, 1, 3, 2)] == [409, 200, 200, 409, 200]
    assert person.send(1, false_alarms=[]).status_code == 409
    assert exported(db, "trials")[["trial", "false_alarms"]].to_numpy().tolist() == [[1, 1], [2, 1]]


def test_knowing_an_id_gives_no_access_to_its_record(connect, db):
    client = connect(trials_of(2))
    owner = Person(client, "p1").enrol().do_trials(1)
    other = Person(client, "p1")
    assert other.ask("GET", "record").status_code == 403
    assert other.ask("PUT", "trials/2", json=owner.result(2)).status_code == 403
    assert client.put("api/trials/2", json=owner.result(2)).status_code == 422

    # The reply does not even tell that the ID was in use.
    assert other.enrol().record | {"plan": None} == owner.record | {"plan": None}
    assert other.ask("PUT", "trials/2", json=owner.result(2)).status_code == 422
    other.do_trials(2)
    assert owner.ask("GET", "record").json()["done"] == 1
    assert owner.key.encode() not in db.read_bytes()


def test_no_address_serves_data(connect, db):
    client = connect(trials_of(1))
    for path in ("docs", "openapi.json", db.name, "api/records", "%2e%2e/server.py"):
        assert client.get(path).status_code == 404
    person = Person(client, "p1").enrol().do_trials(1)
    assert person.ask("GET", "trials/1").status_code == 404
    assert '"rt"' not in person.ask("GET", "record").text


def test_the_completion_code_must_be_earned(connect):
    study = {"completion_code": "C0DE", "completion_url": "https://example.org/done?C0DE&who={participant}"}
    client = connect(trials_of(2, study=study))
    person = Person(client, "a+b").enrol().do_trials(1)
    assert "C0DE" not in client.get("api/study").text + person.ask("GET", "record").text
    person.send(2)
    completion = person.ask("GET", "record").json()["completion"]
    assert completion == {"code": "C0DE", "url": "https://example.org/done?C0DE&who=a%2Bb"}


def test_invalid_trials_are_refused(connect, db):
    person = Person(connect(trials_of(1)), "p1").enrol()
    first, *rest = person.result(1)["decisions"]
    changes = [
        {"seed": person.result(1)["seed"] ^ 1},
        {"decisions": rest},
        {"decisions": []},
        *({"decisions": [first | change, *rest]} for change in [{"dot": 1}, {"dot": 10}, {"response": "maybe"}]),
        *({"decisions": [first | {"rt": rt}, *rest]} for rt in (-1, "0.5", None, float("nan"), float("inf"))),
        {"signals": [{"onset": 3, "rt": 2.1}]},
        {"quality": QUALITY | {"restarts": 1}},
        {"note": "hello"},
    ]
    for body in [*(json.dumps(person.result(1, **change)) for change in changes), "{", "[]", ""]:
        assert person.ask("PUT", "trials/1", content=body).status_code == 422, body
    for number in (0, -1, 2, 10**30, "x"):
        assert person.ask("PUT", f"trials/{number}", json=person.result(1)).status_code == 422
    assert exported(db, "trials").empty


def test_invalid_enrolments_are_refused(connect):
    client = connect(trials_of(1, study={"groups": ["a"], "max_participants": 1}))

    def status(participant, group="a"):
        person = Person(client, participant, group)
        return person.ask("PUT", "record", content=json.dumps(person.enrolment)).status_code

    for participant in ("", " ", "x" * 65, "{{%PROLIFIC_PID%}}", "p1~2", "'=1", "a\nb", "\x1b[2J", "\ud800", 7):
        assert status(participant) == 422, participant
    assert [status("p1", "b"), status("p1", None), status("p1"), status("p2")] == [422, 422, 200, 403]


def test_large_requests_are_refused_and_the_largest_trial_is_not(connect):
    person = Person(connect(trials_of(1, dots={"count": 50}, design={"probes": 50})), "p1").enrol()
    padded = json.dumps(person.result(1)).encode() + b" " * server.MAX_BODY_BYTES
    assert person.ask("PUT", "trials/1", content=padded).status_code == 413
    assert person.ask("PUT", "trials/1", content=iter([padded])).status_code == 413
    decisions = [{"dot": dot, "x": -999.99, "y": -999.99, "response": "nontarget", "rt": 1.2345} for dot in range(50)]
    signals = [{"onset": 119.1234, "rt": 0.1234}] * 400
    assert person.send(1, decisions=decisions, signals=signals, false_alarms=[119.1234] * 3000).status_code == 200


def test_a_flood_slows_only_its_sender(connect, monkeypatch):
    for name, value in {"RECORD_BURST": 3, "RECORD_RATE": 0, "NEWCOMER_BURST": 4, "NEWCOMER_RATE": 0}.items():
        monkeypatch.setattr(server, name, value)
    client = connect(trials_of(1))
    noisy, quiet, stranger = Person(client, "noisy").enrol(), Person(client, "quiet").enrol(), Person(client, "x")
    assert [noisy.send(1).status_code for _ in range(4)] == [200, 200, 200, 429]
    assert [stranger.ask("GET", "record").status_code for _ in range(3)] == [403, 403, 429]
    assert stranger.ask("PUT", "record", json=stranger.enrolment).status_code == 429
    assert quiet.send(1).status_code == 200


def test_a_rate_limit_refills_up_to_its_burst():
    times = iter([0, 0, 0, 0.4, 0.6, 100, 100, 100])
    limit = RateLimit(burst=2, per_second=2, clock=times.__next__)
    assert [limit.allows("p1") for _ in range(8)] == [True, True, False, False, True, True, True, False]


def test_200_people_at_one_address_post_at_once_and_no_address_is_kept(db):
    people, trials = 200, 2
    together = threading.Barrier(people)

    def take_part(number):
        with client_of(url) as client:
            client.headers["X-Forwarded-For"] = "203.0.113.9"
            together.wait()
            person = Person(client, f"p{number}").enrol()
            for trial in range(1, trials + 1):
                person.send(trial, false_alarms=[number / 100]).raise_for_status()

    with command_serving("serve", "--db", db, "--port", 0) as (process, url), ThreadPoolExecutor(people) as pool:
        assert url.startswith("http://127.0.0.1:")
        list(pool.map(take_part, range(people)))
        process.kill()
        assert process.stdout.read() == f"Trials are stored in {db}. Stop with Ctrl+C.\n"

    rows = exported(db, "false_alarms")[["subject", "trial", "time"]].to_numpy().tolist()
    assert sorted(rows) == sorted([f"p{n}", trial, n / 100] for n in range(people) for trial in range(1, trials + 1))
    assert len(exported(db, "decisions")) == 5 * people * trials
    assert b"203.0.113.9" not in db.read_bytes()
    assert b"127.0.0.1" not in db.read_bytes()


def test_a_port_in_use_is_explained():
    with server.listen("127.0.0.1", 0) as taken, pytest.raises(InputError, match="another --port"):
        server.listen(*taken.getsockname())
