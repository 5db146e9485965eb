"""A wave opens and closes at its own times, and what is done is paid and kept."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from proband import (
    Assign,
    Block,
    Do,
    End,
    ForEach,
    If,
    Integer,
    Match,
    Page,
    Quota,
    Repeat,
    Scripted,
    Study,
    StudyError,
    Text,
    Wait,
    Wave,
    YesNo,
)
from proband.testing import Sandbox
from support import assert_rebuilds

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOON = datetime(2030, 3, 1, 12, tzinfo=UTC)


def panel(*steps, now=NOON, **options):
    return Sandbox(Study("Panel", *steps, **options), now=now)


def verify(box):
    assert_rebuilds(box._engine.db, box._session, box._plan)


def statuses(box, name="diary"):
    return [row[f"{name}__status"] for row in box.table("long")]


def two_waves(**second):
    return [
        Wave("first", Page("a", Integer("x")), code="W1", fee=1),
        Wave(
            "second",
            Page("b", "You said {{ player.x }}.", Integer("y")),
            Page("c", Integer("z")),
            **{"after": 7 * DAY, "window": 3 * DAY, "code": "W2", "fee": 2, **second},
        ),
    ]


def test_a_panel_is_one_participant_with_a_code_and_a_fee_for_each_wave():
    box = panel(two_waves(), Do(lambda p: p.pay(5)), show_up_fee="0.5", currency="EUR")
    ann = box.join(label="ann")
    ann.submit(x=3)
    assert "W1" in ann.text and "Friday, March 8, 2030, 12:00" in ann.text
    assert (ann.status, ann.player.payment) == ("active", Decimal("1.50"))
    box.advance(7 * DAY - timedelta(seconds=1))
    assert ann.view is None
    box.advance(1)
    assert "You said 3." in ann.text
    ann.submit(y=1)
    ann.submit(z=2)
    assert ann.status == "finished" and "W2" in ann.text
    (row,), (due,) = box.table(), box.table("payments")
    assert (row["first__status"], row["second__status"]) == ("done", "done")
    assert (row["first__code"], row["participant__code"]) == ("W1", "W2")
    assert row["second__opened"] == row["second__began"] == NOON + 7 * DAY
    assert (due["payment"], due["bonus"]) == (Decimal("8.50"), 5)
    assert box.table("bonuses") == [{"label": "ann", "bonus": 5}]
    verify(box)


def test_those_who_rest_keep_their_places():
    box = panel(
        Wave("first", Assign("arm", ["a", "b"], quota=10), Page("a")),
        Wave("second", Page("b"), after=7 * DAY),
    )
    for _ in range(2):
        for person in [box.join() for _ in range(20)]:
            if person.status == "active":
                person.submit()
            person.close_tab()
        box.advance(DAY)
    assert [row["status"] for row in box.table()] == ["active"] * 20 + ["full"] * 20


@pytest.mark.parametrize("how", ["misses", "leaves halfway", "is ended"])
def test_a_place_is_kept_for_good_once_a_wave_is_done(how):
    first = Wave("first", Page("a", YesNo("ok")), Quota("room", "ok", 1), Page("more"))
    second = Wave(
        "second", Page("b"), If(how == "is ended", End("out")), Page("c"), after=DAY, window=DAY
    )
    box = panel(first, second)
    ann = box.join()
    ann.submit(ok=True), ann.submit()
    box.advance(DAY)
    if how != "misses":
        ann.submit()
    ann.close_tab()
    for wait in (HOUR, 3 * DAY):
        box.advance(wait)
        late = box.join()
        late.submit(ok=True)
        assert late.status == "full"
    verify(box)


def test_someone_who_leaves_the_first_wave_gives_up_their_place():
    first = Wave("first", Assign("arm", ["a"], quota=1), Page("a"), window=HOUR)
    box = panel(first, Wave("second", Page("b"), after=DAY))
    box.join().close_tab()
    box.advance(5 * HOUR)
    assert box.join().page == "a"
    verify(box)


def test_the_window_is_for_beginning_and_the_grace_for_finishing():
    box = panel(two_waves(grace=timedelta(minutes=30)))
    done, partial, typing, looking, absent = people = [box.join() for _ in range(5)]
    for person in people:
        person.submit(x=1)
    box.advance(10 * DAY - timedelta(minutes=1))
    done.submit(y=1), partial.submit(y=2), typing.fill(y=3), looking.reload()
    box.advance(timedelta(minutes=30))
    done.submit(z=1)
    assert (absent.status, partial.status) == ("missed", "active")
    box.advance(timedelta(minutes=1))
    rows = box.table()
    assert [r["second__status"] for r in rows] == ["done", "partial", "partial", "missed", "missed"]
    assert [r["status"] for r in rows] == ["finished"] + ["missed"] * 4
    assert [r["y"] for r in rows] == [1, 2, 3, None, None]
    assert [due["payment"] for due in box.table("payments")] == [3, 1, 1, 1, 1]
    assert "W2" not in partial.text and "has run out" in partial.text
    verify(box)


def test_a_missed_wave_counts_from_its_end_and_the_study_goes_on():
    third = Wave("third", Page("d"), after=DAY)
    box = panel(two_waves(missed=Do(lambda p: p.pay(-1))), third)
    ann = box.join()
    ann.submit(x=1)
    box.advance(10 * DAY + HOUR)
    assert "has run out" in ann.text and "W1" not in ann.text
    box.advance(DAY)
    ann.submit()
    (row,) = box.table()
    assert (row["status"], row["payoff"], row["third__opened"]) == ("finished", -1, NOON + 11 * DAY)
    verify(box)


def test_code_after_the_last_wave_runs_but_its_pages_are_not_waited_for():
    own = End("missed", "We missed you.", code="GONE")
    box = panel(two_waves(), Do(lambda p: p.pay(4)), Page("debrief"), endings=[own])
    ann, bob = box.join(), box.join()
    ann.submit(x=1), bob.submit(x=1)
    box.advance(7 * DAY)
    ann.submit(y=1), ann.submit(z=1)
    box.advance(4 * DAY)
    assert (ann.page, bob.status, bob.player.payoff) == ("debrief", "missed", 4)
    assert bob.text == "We missed you.\nGONE"
    ann.submit()
    assert "W2" in ann.text


@pytest.mark.parametrize(
    ("status", "wave", "paid"), [("finished", "done", 2), ("out", "partial", 0)]
)
def test_an_end_inside_a_wave_completes_it_only_if_it_finishes_the_study(status, wave, paid):
    box = panel(Wave("only", Page("a"), End(status), code="W", fee=2))
    ann = box.join()
    ann.submit()
    assert (box.table()[0]["only__status"], ann.player.payment) == (wave, paid)
    assert ("W" in ann.text.split()) == bool(paid)
    verify(box)


def test_a_waves_code_is_shown_beside_that_of_an_ending():
    ann = panel(two_waves()[0], End("not_invited", code="END")).join()
    ann.submit(x=1)
    assert {"W1", "END"} <= set(ann.text.split())


def test_a_code_is_seen_before_a_wave_that_is_open_at_once():
    ann = panel(two_waves(after=None)).join()
    ann.submit(x=1)
    assert "W1" in ann.text and "open now" in ann.text
    ann.submit(y=1)
    assert ann.page == "c"


def test_nobody_goes_back_into_a_wave_that_is_over():
    ann = panel(Wave("first", Page("a")), Wave("second", Page("b", back=True))).join()
    ann.submit()
    ann.back()
    assert ann.page == "b"


def diary(days=3, **timing):
    return Repeat(
        days, Wave("diary", Page("today"), **{"at": time(20), "window": 4 * HOUR, **timing})
    )


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Berlin", date(2030, 3, 29)),
        ("America/New_York", date(2030, 11, 1)),
        ("Australia/Lord_Howe", date(2030, 4, 5)),
        ("Asia/Kathmandu", date(2030, 1, 1)),
    ],
)
@pytest.mark.parametrize("window", [4 * HOUR, DAY])
def test_a_diary_opens_each_day_at_the_local_time_also_when_the_clocks_change(zone, start, window):
    now = datetime.combine(start, time(9), ZoneInfo(zone))
    box = panel(diary(5, window=window), now=now)
    ann = box.join(_zone=zone)
    ann.close_tab()
    box.advance(7 * DAY)
    opened = [row["diary__opened"].astimezone(ZoneInfo(zone)) for row in box.table("long")]
    assert [at.replace(tzinfo=None) for at in opened] == [
        datetime.combine(start + n * DAY, time(20)) for n in range(5)
    ]
    assert (ann.status, box.table()[0]["participant__zone"]) == ("missed", zone)
    verify(box)


@pytest.mark.parametrize("zone", ["", "Mars/Olympus", "../../etc/passwd", "Europe"])
def test_without_a_real_zone_it_is_utc(zone):
    box = panel(diary())
    box.join(_zone=zone)
    assert box.table("long")[0]["diary__opened"] == NOON + 8 * HOUR


@pytest.mark.parametrize("window", [None, 4 * HOUR])
def test_a_time_of_day_does_not_open_again_at_once(window):
    box = panel(diary(window=window))
    ann = box.join()
    box.advance(8 * HOUR)
    ann.submit()
    assert ann.view is None and "Saturday, March 2" in ann.text


def test_an_entry_that_is_finished_in_the_next_window_costs_no_day():
    box = panel(diary(window=DAY))
    ann = box.join()
    box.advance(8 * HOUR + DAY - timedelta(minutes=1))
    ann.reload()
    box.advance(timedelta(minutes=10))
    ann.submit(), ann.submit()
    assert statuses(box) == ["done", "done", None]


def test_functions_give_each_person_random_beeps():
    beep = Wave(
        "beep", Page("now"), at=lambda p: time(p["hour"], p.random.randrange(60)), window=HOUR
    )
    box = panel(Repeat(2, ForEach("hour", [13, 14, 18], beep), name="day"))
    box.join(), box.join()
    box.advance(3 * DAY)
    opened = [row["beep__opened"] for row in box.table("long")]
    assert [(at.day, at.hour) for at in opened] == [
        (d, h) for d in (1, 2) for h in (13, 14, 18)
    ] * 2
    assert opened[:6] != opened[6:]
    verify(box)


def test_a_date_is_the_same_for_everyone_and_a_latecomer_misses_it():
    fixed = Wave("vote", Page("a"), at=datetime(2030, 3, 2, 9), window=datetime(2030, 3, 3))
    box = panel(fixed, Wave("later", Page("b"), at=datetime(2030, 4, 1, tzinfo=UTC)))
    box.join(_zone="Asia/Tokyo")
    box.advance(DAY)
    assert box.join().page == "a"
    box.advance(DAY)
    box.join()
    rows = box.table()
    assert rows[0]["vote__opened"] == datetime(2030, 3, 2, 0, tzinfo=UTC)
    assert rows[2]["vote__status"] == "missed"
    verify(box)


def test_a_group_plays_in_each_wave_also_with_an_agent():
    game = [Page("move", Integer("n")), Wait(lambda g: [p.pay(p.other["n"]) for p in g.players])]
    box = panel(
        Repeat(
            2,
            Wave("play", Match(2, agents={2: "bot"}, how="arrival"), game, after=DAY, window=HOUR),
        ),
        agents={"bot": Scripted(lambda p, page: {"n": 7})},
    )
    ann = box.join()
    for _ in range(2):
        box.advance(DAY)
        ann.submit(n=1)
    assert (ann.status, ann.player.payoff) == ("finished", 14)
    box.advance(2 * DAY)
    assert {row["status"] for row in box.table()} == {"finished"}
    verify(box)


def test_a_wave_runs_out_for_someone_in_a_lobby():
    box = panel(Wave("play", Page("a"), Match(2), Page("b"), window=HOUR), idle=None)
    ann = box.join()
    ann.submit()
    box.advance(3 * HOUR)
    assert (ann.status, box.table()[0]["play__status"]) == ("missed", "partial")
    verify(box)


PAGE = Page("p", Text("t"))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda: Wave("w"), "has no steps"),
        (lambda: Wave("w", PAGE, window=-HOUR), "ends before it opens"),
        (lambda: Wave("w", PAGE, window=0), "ends before it opens"),
        (lambda: Wave("w", PAGE, at=NOON, window=NOON - DAY), "ends before it opens"),
        (lambda: Wave("w", PAGE, after="7 days"), r"timedelta\(days=7\)"),
        (lambda: Wave("w", PAGE, after=float("nan")), r"timedelta\(days=7\)"),
        (lambda: Wave("w", PAGE, at=20), "Give a time of day"),
        (lambda: Wave("w", PAGE, at=datetime(30, 1, 1)), "four digits"),
        (lambda: Wave("w", PAGE, window=DAY, remind=[DAY]), "window has closed"),
        (lambda: Wave("w", PAGE, fee=-1), "amount of money"),
        (lambda: Wave("w", PAGE, missed=End("lost")), "cannot be missed"),
        (lambda: Wave("w", Wave("v", PAGE)), "meant for one sitting"),
        (lambda: Block(Wave("w", PAGE), timeout=60), "meant for one sitting"),
        (lambda: diary(window=25 * HOUR), "its own next round"),
        (lambda: diary(at=NOON), "its own next round"),
        (
            lambda: [Wave("w", PAGE, at=NOON, window=2 * DAY), Wave("v", Page("q"), at=NOON + DAY)],
            'when Wave "v" is to open',
        ),
        (
            lambda: [Wave("w", PAGE, at=NOON), Wave("v", Page("q"), at=NOON - DAY)],
            'when Wave "v" is to open',
        ),
        (
            lambda: Repeat(
                2,
                Wave("morning", PAGE, at=time(8), window=HOUR),
                Wave("evening", Page("q"), at=time(20), window=13 * HOUR),
            ),
            'when Wave "morning" is to open',
        ),
    ],
)
def test_a_mistake_is_refused_on_loading(steps, message):
    with pytest.raises(StudyError, match=message):
        panel(steps())


def test_contact_must_name_a_variable_of_a_study_with_waves():
    with pytest.raises(StudyError, match="no Wave"):
        panel(PAGE, contact="t")
    with pytest.raises(StudyError, match="nothing sets"):
        panel(Wave("w", PAGE), contact="email")
