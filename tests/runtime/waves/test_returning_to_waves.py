"""What happens between two waves on a server: links, outages, edits and the admin."""

import csv
import io
import re
from datetime import UTC, datetime, time

import icalendar
import pytest

from proband import Assign, Page, Repeat, Study, Text, Wave
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.deploy import UnsafeEdit
from proband.study.loading import checks
from proband.study.loading.loader import load
from support import assert_rebuilds, run, write_study

DAY = 86_400
ANN = "a" * 24
PROLIFIC = "https://app.prolific.com/submissions/complete?cc={code}&s={SESSION_ID}"


def waves(*more):
    return [
        Wave("first", Assign("arm", ["a", "b"]), Page("a"), code="W1", redirect=PROLIFIC),
        *more,
        Wave("second", Page("b"), after=7 * DAY, window=DAY, code="W2", redirect=PROLIFIC),
    ]


def rested(site, label=ANN):
    tab = site.join(f"PROLIFIC_PID={label}&STUDY_ID=one&SESSION_ID=sub1")
    tab.post()
    return tab


def test_each_wave_keeps_its_own_ids_from_prolific(site_of):
    site = site_of(waves())
    assert "cc=W1&amp;s=sub1" in rested(site).html
    site.wait(7 * DAY)
    tab = site.join(f"PROLIFIC_PID={ANN}&STUDY_ID=two&SESSION_ID=sub2")
    assert tab.page == "b"
    site.join(f"PROLIFIC_PID={ANN}&STUDY_ID=one&SESSION_ID=sub1")  # The old tab is reloaded.
    tab.post()
    assert "cc=W2&amp;s=sub2" in tab.html
    (row,) = site.table()
    assert {name: value for name, value in row.items() if "_ID" in name} == {
        "params__STUDY_ID": "one",
        "params__SESSION_ID": "sub1",
        "first__params__STUDY_ID": "one",
        "first__params__SESSION_ID": "sub1",
        "second__params__STUDY_ID": "two",
        "second__params__SESSION_ID": "sub2",
    }
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.parametrize("whom", [[1], ["--personal"]])
def test_an_erasure_removes_the_ids_of_every_wave(site_of, whom):
    site = site_of(waves())
    rested(site)
    site.wait(7 * DAY)
    site.join(f"PROLIFIC_PID={ANN}&STUDY_ID=two&SESSION_ID=submission2").post()
    run("erase", "s", *whom, "--yes", "--db", site.path)
    everything = str([site.table("log", personal=True), site.table()])
    assert ANN not in everything and "submission2" not in everything
    assert_rebuilds(site.db, "s", site.plan)


def test_someone_who_comes_too_early_is_told_when_and_a_look_begins_nothing(site_of):
    site = site_of(waves(), session={"size": 1})
    rested(site)
    tab = site.join(f"PROLIFIC_PID={ANN}")
    assert "The next part opens on" in tab.html and "_begin" not in tab.html
    tab.post(_do="begin", _visit=site.api("GET", "participants/1")["visit"])
    site.wait(7 * DAY)
    assert "open now" in tab.reload() and "W1" not in tab.html
    assert site.table()[0]["second__began"] is None
    for _ in "12":
        tab.post(_do="begin")
    assert tab.page == "b"


def test_resting_is_not_gone_and_the_opening_writes_nothing(site_of):
    site = site_of(waves())
    rested(site)
    events = len(site.table("log"))
    site.wait(7.5 * DAY)
    assert len(site.table("log")) == events
    assert site.api("GET", "participants/1")["gone"] is False


def test_an_open_page_notices_the_opening(site_of):
    site = site_of(waves())
    tab = rested(site)

    def poll():
        reply = site.client.get(f"{tab.path}/poll?state={tab.find('data-state=.([0-9.]+)')}")
        tab.html = reply.text or tab.html
        return reply.status_code, float(tab.find(r'data-poll="(.*?)"'))

    assert poll() == (204, 600)
    site.wait(7 * DAY - 10)
    assert poll() == (200, 5)
    site.wait(10.5)
    assert poll()[0] == 200 and "_begin" in tab.html


def test_the_calendar_file_has_the_opening_and_the_link(tmp_path, site_of):
    site = site_of(waves())
    site.plan.study.title = "Sleep; part, two\nEND:VEVENT"
    tab = rested(site)
    reply = site.client.get(f"{tab.path}/calendar.ics")
    (entry,) = icalendar.Calendar.from_ical(reply.data).walk("VEVENT")
    assert reply.mimetype == "text/calendar"
    assert entry.start.timestamp() == int(site.now + 7 * DAY)
    assert entry["url"].endswith(tab.path) and entry["summary"] == site.plan.study.title


def test_calendar_times_do_not_move_while_the_server_is_down(site_of):
    site = site_of(Repeat(5, Wave("diary", Page("a"), at=time(20), window=3600)))
    site.now = datetime(2030, 3, 1, 12, tzinfo=UTC).timestamp()
    tab = site.join()
    site.now += 3 * DAY + 8.5 * 3600
    site.restart()
    assert "open now" in tab.reload()
    days = [(row["diary__opened"].day, row["diary__status"]) for row in site.table("long")]
    assert days == [(1, "missed"), (2, "missed"), (3, "missed"), (4, None)]
    assert_rebuilds(site.db, "s", site.plan)


def test_a_traveller_gets_the_new_zone_but_not_the_same_evening_twice(site_of):
    site = site_of(Repeat(2, Wave("diary", Page("a"), at=time(20), window=3600)))
    site.now = datetime(2030, 3, 1, 12, tzinfo=UTC).timestamp()
    tab = site.join(_zone="Europe/London")
    site.wait(8 * 3600)
    tab.reload()
    tab.post(_do="begin")
    tab.post(_zone="America/New_York")
    assert re.search(r"Saturday, March 2, 2030, 8:00.PM \(Eastern Standard Time\)", tab.html)


def test_a_page_counts_down_only_when_its_wave_is_nearly_over(site_of):
    site = site_of(Wave("only", Page("a"), window=DAY, grace=0), idle=None)
    tab = site.join()
    assert 'id="clock"' not in tab.html
    site.wait(DAY - 300)
    assert ">5:00<" in tab.reload()


def edited(folder, *steps):
    return write_study(folder / "panel", f"study = Study('T', {', '.join(steps)})")


def test_an_edit_that_would_harm_someone_who_rests_is_refused(site_of, tmp_path):
    first, second = 'Wave("first", Page("a"))', 'Wave("second", Page("b"), after=7 * 86400)'
    site = site_of(edited(tmp_path, first, second))
    tab = rested(site)
    site.wait(DAY)
    for steps, harm in [
        ([first, second.replace("second", "again")], "removed or renamed"),
        ([second, first], 'would get the wave "wave_first" a second time'),
    ]:
        with pytest.raises(UnsafeEdit, match=harm):
            site.restart(edited(tmp_path, *steps))
    site.restart(edited(tmp_path, first, 'Wave("second", Page("new"), Page("b"), after=60)'))
    site.wait(6 * DAY - 1)
    assert "The next part opens on" in tab.reload()
    site.wait(2)
    tab.reload(), tab.post(_do="begin")
    assert tab.page == "new"


def test_an_error_in_a_waves_code_parks_them_until_it_is_mended(site_of, tmp_path):
    wave = 'Wave("first", Page("a"), code=lambda p: {}, fee=1, window=3600)'
    site = site_of(edited(tmp_path, wave.format("1 / 0")))
    tab = site.join()
    tab.post()
    assert "went wrong" in tab.html
    site.restart(edited(tmp_path, wave.format("'W1'")))
    assert "W1" in tab.reload() and site.table("payments")[0]["payment"] == 1


def test_the_admin_shows_retention_by_arm_and_who_is_due(site_of):
    site = site_of(waves())
    for label in "abc":
        rested(site, label * 24)
        site.wait(DAY / 4)
    site.join()
    site.wait(6.5 * DAY)
    admin = site.admin()
    html = admin.get("sessions/s/waves")
    due, coming = re.findall(r"<textarea[^>]*>(.*?)</textarea>", html, re.DOTALL)
    assert (due.split(), coming.split()) == ([ANN, "b" * 24], ["c" * 24])
    assert sorted(re.findall(r"\((\d+)%\)", html)) == ["0", "0", "100", "50"]
    assert 'id="count-resting">3<' in admin.get("sessions/s")
    assert "Open it now" in admin.get("sessions/s/participants/3")
    site.intervene(3, "open_wave")
    assert site.join(f"PROLIFIC_PID={'c' * 24}").page == "b"
    site.intervene(1, "open_wave", status=409)
    site.intervene(1, "advance", status=409)
    assert_rebuilds(site.db, "s", site.plan)


def test_only_dev_can_jump(site_of):
    site = site_of(waves(), session={"test": True})
    tab = rested(site)
    assert site.client.post(f"{tab.path}/jump").status_code == 404


def test_every_format_exports_the_waves(site_of, tmp_path):
    site = site_of(waves(), Wave("third", Page("c"), fee=1))
    rested(site)
    for ending in ("csv", "xlsx", "dta", "sav", "jsonl"):
        run("export", "s", "-o", tmp_path / f"out.{ending}", "--db", site.path)
    (row,) = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert (row["first__status"], row["second__status"], row["third__fee"]) == ("done", "", "")
    assert all(entry["label"] for entry in site.table("codebook"))


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("steps", "options", "warning"),
    [
        ([Wave("w", Page("a", Text("t")), remind=[60])], {}, "does not know where to send"),
        ([Wave("w", Page("a", Text("t")))], {"contact": "t"}, "would be in every export"),
        ([Wave("w", Page("a"), window=60), Page("b"), Wave("v", Page("c"))], {}, "would stay at"),
        (
            [Wave("w", Page("a", Text("t")), window=60), Wave("v", Page("c", "{{ player.t }}"))],
            {},
            'they may miss Wave "w"',
        ),
    ],
)
def test_check_warns(steps, options, warning):
    (found,) = checks.warnings(load(Study("T", *steps, **options)))
    assert warning in str(found)


def other_session(site, name, **options):
    with site.db.write() as tx:
        lifecycle.open_session(tx, site.plan, site.now, lifecycle.SessionOptions(name, **options))


@pytest.mark.parametrize("part", ["sessions", "studies"])
def test_a_session_turns_away_those_who_took_part_elsewhere(site_of, part):
    site = site_of(Page("a"), show_up_fee=2, session={"size": 2})
    other_session(site, "pilot"), other_session(site, "trial", test=True)
    site.client.post(f"/join/pilot?PROLIFIC_PID={ANN}")
    site.client.post("/join/trial?label=bob")
    excludes = {part: ["pilot" if part == "sessions" else site.plan.name]}
    changed = site.change(excludes=excludes, endings={"took_part": {"code": "AGAIN"}})
    assert changed["excludes"] == excludes
    for _ in "12":
        tab = site.join(f"PROLIFIC_PID={ANN.upper()}")
        assert "already taken part" in tab.html and "AGAIN" in tab.html
    assert [site.join(query).page for query in ("label=bob", "")] == ["a", "a"]
    dues = [(due["status"], due["payment"]) for due in site.table("payments")]
    assert dues == [("took_part", 0), ("active", 2), ("active", 2)]
    assert_rebuilds(site.db, "s", site.plan)


def test_the_admin_chooses_whom_to_turn_away(site_of):
    site = site_of(Page("a"))
    other_session(site, "pilot")
    admin = site.admin()
    assert "code.took_part" not in admin.get("sessions/s/setup")
    assert "Did you mean" in admin.post("sessions/s/excludes", 422, sessions="pilto")
    admin.post("sessions/s/excludes", sessions="pilot")
    html = admin.get("sessions/s/setup")
    assert 'value="pilot" checked' in html and "code.took_part" in html
