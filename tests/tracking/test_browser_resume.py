"""Whatever interrupts a participant, each trial is stored once."""

from urllib.parse import urlsplit

import tomli_w
from typer.testing import CliRunner

from racefit.cli.task import app
from tests.tracking.lab import command_serving, exported, serving
from tests.tracking.visitor import Visitor, quick_trials

YES, NO = "target", "nontarget"
ALL_SENT = "!Object.keys(localStorage).some((name) => name.includes(' trial '))"


def answers(db):
    """Each subject's responses, as a list for each trial."""
    by_trial = exported(db, "decisions").groupby(["subject", "trial"])["response"].agg(list)
    return by_trial.groupby("subject").agg(list).to_dict()


def test_reloads_repeat_only_an_unfinished_trial_and_with_new_trajectories(db, new_profile):
    with serving(db, quick_trials(2)) as url:
        visitor = Visitor(new_profile(), f"{url}?participant=p1").begin()
        visitor.do_trial(YES, NO)
        visitor.page.reload()
        visitor.carry_on().start_trial()
        abandoned = visitor.probe(0)
        visitor.press("KeyP")
        visitor.probe(1)
        visitor.page.reload()
        visitor.carry_on().do_trial(NO, NO)
        assert visitor.probe(0)["x"] != abandoned["x"]
        code = visitor.finish()
        visitor.page.reload()
        visitor.reach("complete")
        assert code in visitor.text()

    assert answers(db) == {"p1": [[YES, NO], [NO, NO]]}
    assert exported(db, "trials")["restarts"].tolist() == [0, 1]


def test_trials_done_offline_arrive_later_and_the_code_waits_for_them(db, new_profile):
    with serving(db, quick_trials(3)) as url:
        profile = new_profile()
        visitor = Visitor(profile, f"{url}?participant=p1").begin()
        profile.set_offline(True)
        visitor.do_trial(YES, NO)
        visitor.do_trial(NO, YES)
        visitor.page.close()
        assert answers(db) == {}

        profile.set_offline(False)
        visitor = Visitor(profile, f"{url}?participant=p1").carry_on()
        profile.set_offline(True)
        visitor.do_trial(NO, NO)
        visitor.press("Space")
        visitor.reach("saving")
        assert answers(db) == {"p1": [[YES, NO], [NO, YES]]}
        profile.set_offline(False)
        visitor.reach("complete")

    assert answers(db) == {"p1": [[YES, NO], [NO, YES], [NO, NO]]}


def test_lost_replies_duplicate_nothing(db, new_profile):
    puts = []

    def lose_first_reply(route):
        request = route.request
        if request.method != "PUT":
            return route.continue_()
        reply = route.fetch()
        puts.append(request.url.removeprefix(url))
        return route.abort() if puts.count(puts[-1]) == 1 else route.fulfill(response=reply)

    with serving(db, quick_trials(1)) as url:
        profile = new_profile()
        profile.route("**/api/**", lose_first_reply)
        visitor = Visitor(profile, f"{url}?participant=p1").begin()
        visitor.do_trial(YES, NO)
        visitor.finish()

    assert puts == ["api/record", "api/record", "api/trials/1", "api/trials/1"]
    assert exported(db, "participants")["subject"].tolist() == ["p1"]
    assert answers(db) == {"p1": [[YES, NO]]}


def test_a_killed_server_loses_nothing_even_if_it_returns_with_other_settings(db, new_profile):
    settings = db.with_name("settings.toml")
    settings.write_text(tomli_w.dumps(quick_trials(3).model_dump(exclude_none=True)))
    with command_serving("serve", "--db", db, "--settings", settings, "--port", 0) as (_, url):
        visitor = Visitor(new_profile(), f"{url}?participant=p1").begin()
        visitor.do_trial(YES, NO)
        visitor.until(ALL_SENT)
    visitor.do_trial(NO, YES)
    assert answers(db) == {"p1": [[YES, NO]]}

    with command_serving("serve", "--db", db, "--port", urlsplit(url).port):
        visitor.until(ALL_SENT)
        visitor.page.reload()
        visitor.carry_on().do_trial(NO, NO)
        visitor.finish()

    assert answers(db) == {"p1": [[YES, NO], [NO, YES], [NO, NO]]}


def test_a_second_tab_takes_over(db, new_profile):
    with serving(db, quick_trials(2)) as url:
        profile = new_profile()
        first = Visitor(profile, f"{url}?participant=p1").begin()
        first.do_trial(YES, NO)
        first.start_trial()
        first.probe(0)
        second = Visitor(profile, f"{url}?participant=p1")
        first.reach("halted")
        first.press("KeyP")
        first.press("KeyP")
        second.carry_on().do_trial(NO, NO)
        second.finish()
        assert "another tab" in first.text()

    assert answers(db) == {"p1": [[YES, NO], [NO, NO]]}


def test_another_browser_needs_the_researchers_link(db, new_profile):
    with serving(db, quick_trials(2)) as url:
        first = Visitor(new_profile(), f"{url}?participant=p1").begin()
        first.do_trial(YES, NO)
        first.until(ALL_SENT)

        second = Visitor(new_profile(), f"{url}?participant=p1").begin()
        second.do_trial(YES, YES)
        second.until(ALL_SENT)
        second.page.goto(CliRunner().invoke(app, ["link", "p1", "--db", str(db), "--url", url]).stdout.strip())
        second.carry_on().do_trial(NO, NO)
        second.finish()
        assert "#" not in second.page.url

        first.do_trial(NO, YES)
        first.reach("halted")
        first.page.reload()
        first.reach("complete")

    assert answers(db) == {"p1": [[YES, NO], [NO, NO]], "p1~2": [[YES, YES]]}


def test_people_take_turns_at_one_computer(db, new_profile):
    def enter(participant):
        visitor.reach("id")
        visitor.page.fill("#id", participant)
        visitor.click("Go on")

    with serving(db, quick_trials(1)) as url:
        profile = new_profile()
        visitor = Visitor(profile, f"{url}?group=lab")
        enter("ana")
        visitor.begin()
        profile.set_offline(True)
        visitor.do_trial(YES, NO)
        visitor.page.close()
        profile.set_offline(False)

        visitor = Visitor(profile, f"{url}?group=lab")
        enter("Jörg")
        visitor.begin("Left").do_trial(NO, YES)
        visitor.finish()
        visitor.click("Clear for the next participant")
        visitor.reach("id")
        assert not visitor.page.evaluate("Object.keys(localStorage).filter((name) => name.includes('Jörg'))")
        enter("")
        visitor.begin()

    assert answers(db) == {"ana": [[YES, NO]], "Jörg": [[NO, YES]]}
    people = exported(db, "participants")
    assert people["hand"].tolist() == ["right", "left", "right"]
    assert set(people["group"]) == {"lab"}
    assert people["subject"][2] in visitor.page.url
