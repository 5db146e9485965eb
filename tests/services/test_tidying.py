"""Sessions are put away or deleted, rooms are run through the API, and backups are kept."""

import time

import pytest

import proband as p
from proband.services.backups import BackupPlan
from proband.testing.server import served
from proband.web.app import create_app
from support import assert_rebuilds, exported, run

pytestmark = pytest.mark.both_databases


@pytest.fixture
def site(site_of):
    site = site_of(
        p.Page("ask", p.Text("word"), timeout=60, on_timeout={"word": None}), p.Page("next")
    )
    site.join().post(word="kept")
    return site


def test_a_session_is_put_away_and_brought_back(site):
    admin = site.admin()
    admin.post("sessions/s/put_away")
    assert ('id="session-s"' in admin.get(""), 'id="session-s"' in admin.get("?away=1")) == (
        False,
        True,
    )
    assert "1 session is put away" in admin.get("")
    assert site.api("GET", "")["closed"] and site.table()[0]["word"] == "kept"
    assert site.change(put_away=False)["put_away"] is False
    assert 'id="session-s"' in admin.get("")
    assert_rebuilds(site.db, "s", site.plan)


def test_only_a_test_session_is_deleted_and_no_event_s_number_is_used_again(site):
    site.api("POST", "/sessions", {"study": site.plan.name, "name": "t", "test": True})
    page = site.client.post("/join/t").location.removeprefix("..")
    with site.db.read() as tx:
        last = tx.log.last()
    assert "no test session" in site.api("DELETE", "", status=409)["error"]
    site.admin().post("sessions/t/delete")
    site.wait(100)
    assert site.client.get(page).status_code == 404
    with site.db.read() as tx:
        assert (list(tx.log.events("t")), list(tx.state.players("t"))) == ([], [])
        assert tx.log.last() > last
    with pytest.raises(Exception, match="append-only"), site.db.write() as tx:
        tx.erasure.delete_test_session("s", site.now)
    assert site.api("POST", "/sessions", {"study": site.plan.name, "name": "t"})["statuses"] == {}
    assert_rebuilds(site.db, "s", site.plan)


def test_a_room_is_run_through_the_api(site):
    assistant = site.account("assistant")
    assert (
        '"seats": "A"'
        in site.api("POST", "/rooms", {"name": "lab", "seats": ["A", "A"]}, 422)["error"]
    )
    room = site.api("POST", "/rooms", {"name": "lab", "seats": ["A", "B", "C"]})
    assert site.client.get(room["seats"][0]["link"]).status_code == 200
    start = {"study": site.plan.name, "name": "day"}
    site.api("POST", "/rooms/lab/sessions", start | {"seats": ["A", "Z"]}, 422)
    room = assistant.api("POST", "rooms/lab/sessions", start | {"seats": ["A"]}, 201).json
    assert [(seat["participant"], bool(seat["link"])) for seat in room["seats"][:2]] == [
        (1, False),
        (None, True),
    ]
    site.api("POST", "/rooms/lab/seating", {"session": "day", "seat": "B"})
    room = site.api("POST", "/rooms/lab/seating", {"session": "day", "seat": "C", "participant": 1})
    assert [seat["participant"] for seat in room["seats"]] == [None, 2, 1]
    assert site.api("POST", "/rooms/lab/clear")["session"] is None
    assert site.api("GET", "/sessions/day")["statuses"] == {"removed": 2}
    assistant.api("DELETE", "rooms/lab", status=204)
    assert site.api("GET", "/rooms") == {"rooms": []}


def test_the_newest_backups_are_kept_and_a_failure_shows_in_the_admin(site, tmp_path):
    plan = BackupPlan(3600, tmp_path / "backups", keep=2)
    site.app = create_app(site.engine, backups=plan)
    plan.folder.mkdir()
    (plan.folder / "mine.db").touch()
    for _ in range(6):
        plan.make_if_due(site.db, lambda: site.now)
        site.now += 1800
    made = sorted({*plan.folder.iterdir()} - {plan.folder / "mine.db"})
    assert (len(made), len([*plan.folder.iterdir()])) == (2, 3)
    assert exported(made[-1], "s")[0]["word"] == "kept"
    BackupPlan(3600, plan.folder / "mine.db", keep=2).make_if_due(site.db, lambda: site.now)
    home = site.admin().get("")
    assert ("The last backup has failed" in home, made[-1].name in home) == (True, True)


def test_serve_makes_backups(tmp_path):
    options = "--backup-every=1s", "--backup-keep=1", "--backup-folder", tmp_path / "b"
    with served(["survey", "--db", tmp_path / "x.db", "--workers=2", *options]):
        give_up = time.monotonic() + 60
        while not (made := [*tmp_path.glob("b/*.db")]) and time.monotonic() < give_up:
            time.sleep(0.05)
        made[0].rename(tmp_path / "restored.db")
    assert "survey" in run("session", "list", "--db", tmp_path / "restored.db").output
    assert "30m, 6h or 1d" in run("serve", "--backup-every=often", code=2).output
