"""Smaller groups, chats while waiting, and the functions for leavers and for ticks."""

import pytest

from proband import Action, Chat, Do, End, If, Match, Page, Study, StudyError, Wait, YesNo
from support import Site, assert_rebuilds, box_of, replayed


def assert_verifies(site):
    differences, findings = replayed(site.db, "s", site.plan)
    assert differences == [] and findings.runs
    assert_rebuilds(site.db, "s")


def sizes(site):
    groups = [row["group"] for row in site.table() if row["group"]]
    return sorted(map(groups.count, set(groups)))


@pytest.mark.parametrize("how", ["arrival", "random"])
@pytest.mark.parametrize(("count", "expected"), [(11, [3, 4, 4]), (9, [4, 4]), (8, [4, 4])])
def test_those_left_over_form_a_smaller_group(tmp_path, how, count, expected):
    site = Site(tmp_path, Study("T", Match(4, min_size=2, how=how), Page("a")), size=count)
    for _ in range(count):
        site.join()
    assert sizes(site) == expected
    assert_verifies(site)


def test_a_smaller_group_is_formed_when_the_time_is_up(tmp_path):
    match = Match(3, min_size=2, roles=["a", "b", "c"], timeout=20)
    site = Site(tmp_path, Study("T", match, Page("a")))
    site.join(), site.join()
    assert [row.get("role") for row in site.table()] == [None, None]
    site.wait(25)
    assert [row["role"] for row in site.table()] == ["a", "b"]


def test_a_rule_may_return_groups_of_different_sizes(tmp_path):
    match = Match(3, min_size=1, how=lambda people: [people[:1], people[1:3], people[3:]])
    site = Site(tmp_path, Study("T", match, Page("a")), size=6)
    for _ in range(6):
        site.join()
    assert sizes(site) == [1, 2, 3]
    assert_verifies(site)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Match(2, min_size=3),
        lambda: Match(3, min_size=2, fill="bot"),
        lambda: Match(2, within="arm", chat=Chat("talk")),
        lambda: Wait(chat="talk"),
        lambda: Page("a", every=1, on_tick=print, timeout=5),
        lambda: Page("a", every=1, timeout=5, per="group"),
        lambda: Page("a", every=0, on_tick=lambda group: None, timeout=5, per="group"),
    ],
)
def test_keywords_that_cannot_work_are_refused(make):
    with pytest.raises(StudyError):
        make()


def test_those_who_wait_can_chat_but_cannot_send_the_page(tmp_path):
    steps = Match(3, chat=Chat("lobby")), Page("a"), Wait(chat=Chat("talk")), Page("b")
    site = Site(tmp_path, Study("T", *steps))
    ann, bob = site.join(), site.join()
    state = bob.find(r'data-state="([^"]*)"')
    for _ in range(2):
        ann.post(_action="lobby", _key="aaaaaaaa", text="<b>Hello")
    assert ann.post(_action="lobby", _key="bbbbbbbb", text="").status_code == 422
    ann.post()
    news = site.client.get(f"{bob.path}/poll", query_string={"state": state}).text
    assert news.count("&lt;b&gt;Hello") == 1 and "still missing" in news
    cyd = site.join()
    for tab in (ann, bob):
        tab.reload()
        tab.post()
    ann.post(_action="talk", _key="cccccccc", text="Waiting")
    assert "Waiting" in bob.reload() and "Hello" not in bob.html
    cyd.post()
    bob.post(_action="talk", _key="dddddddd", text="Too late")
    assert bob.page == "b"
    assert [(row["group"], row["text"]) for row in site.table("records:talk")] == [(1, "Waiting")]
    assert_verifies(site)


def compensate(leaver):
    leaver.group.record("leavers", number=leaver.number)
    for other in leaver.others:
        other.pay(5)


@pytest.mark.parametrize("dropout", ["end", "continue"])
@pytest.mark.parametrize("way", ["silence", "removal", "ending"])
def test_on_leave_runs_once_and_before_the_policy(tmp_path, dropout, way):
    study = Study(
        "T",
        Match(2, dropout=dropout, on_leave=compensate),
        Page("a", YesNo("quits", "Quit?", required=False)),
        If(lambda p: p["quits"], End("quit")),
        Wait(),
        Page("b"),
        Wait(),
        idle=60,
    )
    site = Site(tmp_path, study)
    ann, bob = site.join(), site.join()
    ann.reload()
    ann.post()
    if way == "removal":
        site.intervene(2, "remove", reason="Test")
    elif way == "ending":
        bob.post(quits=bob.find(r'name="quits" value="(\w+)"'))
    for _ in range(4):
        site.wait(25)
        ann.reload()
    ann.post() if ann.page else None
    assert [row["number"] for row in site.table("records:leavers")] == [2]
    first = site.table()[0]
    assert (first["payoff"], first["status"]) == (
        5,
        "partner_left" if dropout == "end" else "finished",
    )
    assert_verifies(site)


def test_a_failing_on_leave_stops_the_others_and_runs_when_they_go_on(tmp_path):
    broken = [True]

    def on_leave(leaver):
        compensate(leaver)
        assert not broken

    site = Site(tmp_path, Study("T", Match(2, on_leave=on_leave), Page("a"), Wait(), Page("b")))
    ann, _ = site.join(), site.join()
    site.intervene(2, "remove", reason="Test")
    assert "went wrong" in ann.reload() and site.table("records:leavers") == []
    broken.clear()
    site.intervene(1, "retry")
    assert len(site.table("records:leavers")) == 1


def ticking(per="group", **keywords):
    def choose(player):
        player["high"] = True

    def earn(unit):
        unit.record("ticks", draw=unit.random.random())
        for player in unit.players:
            player.pay(2 if player.get("high") else 1)

    keywords = {"every": 0.7, "on_tick": earn, "timeout": 7, "per": per, **keywords}
    return Study("T", Match(2), Page("a", Action("choose", choose), **keywords), Page("b"))


@pytest.mark.parametrize("per", ["group", "session"])
def test_ticks_come_at_their_times_and_stand_still_in_a_pause(tmp_path, per):
    site = Site(tmp_path, ticking(per))
    ann, _ = site.join(), site.join()
    ann.reload()
    site.wait(3)
    ann.post(_action="choose", _key="aaaaaaaa")
    site.change(paused=True)
    site.wait(30)
    assert len(site.table("records:ticks")) == 4
    site.change(paused=False)
    site.restart()
    site.wait(20)
    assert [row["payoff"] for row in site.table()] == [16, 10]
    assert len({row["draw"] for row in site.table("records:ticks")}) == 10
    assert_verifies(site)


def test_a_request_that_comes_before_the_ticker_loses_no_tick(tmp_path):
    site = Site(tmp_path, ticking(timeout=2.1))
    ann, _ = site.join(), site.join()
    site.now += 4
    assert 'data-page="b"' in ann.reload()
    assert site.table()[0]["payoff"] == 3
    site.wait(1)
    assert len(site.table("records:ticks")) == 3


def test_ticks_stop_when_everyone_has_gone_on(tmp_path):
    site = Site(tmp_path, ticking())
    tabs = site.join(), site.join()
    site.wait(1)
    for tab in tabs:
        tab.reload()
        tab.post()
    site.wait(4)
    assert len(site.table("records:ticks")) == 1


def test_a_failing_tick_stops_those_on_the_page(tmp_path):
    site = Site(tmp_path, ticking(on_tick=lambda group: 1 / 0))
    ann, _ = site.join(), site.join()
    for _ in range(5):
        site.wait(4)
    assert "went wrong" in ann.reload() and "ZeroDivisionError" in str(site.errors[0])


@pytest.mark.parametrize("per", ["group", "session"])
def test_ticks_rest_while_all_are_stopped_and_go_on_with_them(tmp_path, per):
    broken = [True]

    def earn(unit):
        unit.record("ticks", n=1)
        assert not broken

    site = Site(tmp_path, ticking(per, on_tick=earn))
    site.join(), site.join()
    site.wait(2)
    events = len(site.table("log"))
    site.wait(4)
    assert len(site.table("log")) == events
    broken.clear()
    site.intervene(1, "retry")
    site.wait(1.5)
    assert len(site.table("records:ticks")) == 2


def test_a_test_can_write_in_a_waiting_chat():
    ann = box_of(Do(lambda p: None), Match(2, chat=Chat("lobby")), Page("a")).join()
    ann.act("lobby", text="Anyone?")
    assert [row["text"] for row in ann.player.session.records("lobby")] == ["Anyone?"]
