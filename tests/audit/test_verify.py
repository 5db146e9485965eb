"""Replaying a session, with its own code and with changed code."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support import Site, play_bots, run, write_study

GAME = """
from dataclasses import dataclass

@dataclass
class Draw:
    number: int

def draw(player):
    player["draw"] = Draw(player.random.randint(1, 1000))

def settle(group):
    pot = sum(p["give"] for p in group.players)
    group.record("pots", pot=pot)
    for p in group.players:
        p.pay(10 - p["give"] + pot + p["draw"].number % 2)

def bid(player, amount):
    player.group["bids"] = player.group.get("bids", 0) + amount

def raffle(session):
    session.random.choice(session.players).pay(100)

study = Study(
    "Game",
    Assign("frame", ["gain", "loss"]),
    Do(draw),
    Match(2, how="random"),
    Repeat(2, Page("give", Integer("give", min=1, max=10)), Wait(settle)),
    If(lambda p: p["give"] > 0, Page("market", Action("bid", bid, Integer("amount", min=1)))),
    actions=[Action("raffle", raffle)],
)
"""


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    site = Site(folder, write_study(folder / "game", GAME), size=4)
    play_bots(site.engine, "s", 4)
    site.api("POST", "actions/raffle", {})
    site.db.close()
    return folder


def verify(played, tmp_path, old, new, code=1):
    assert old in GAME
    edited = write_study(tmp_path / "elsewhere", GAME.replace(old, new))
    return run("verify", "s", "--db", played / "test.db", "--study", edited, code=code).output


def test_a_session_verifies_from_the_folder_that_it_was_served_from(played):
    before = (played / "test.db").read_bytes()
    said = run("verify", "s", "--db", played / "test.db").output
    assert "No differences" in said and "Not checked" not in said and "Replayed 0" not in said
    assert (played / "test.db").read_bytes() == before


def test_an_edit_that_changes_nothing_is_no_difference_in_any_folder(played, tmp_path):
    assert "is version" in verify(played, tmp_path, "pot = sum(", "pot = 0 + sum(", code=0)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("10 - p", "11 - p", ["at wait_settle@round=1: the payoff was", "the total payoff was"]),
        ("1, 1000", "1001, 2000", ["at do_draw: \"draw\" was {'number': "]),
        ("pot=pot", "pot=pot + 1", ['Group 1 at wait_settle@round=1: the record "pots" was']),
        ("+ amount", "- amount", ['at market: "bids" was']),
        (".pay(100)", ".pay(99)", ["the payoff was 100, and is now 99"]),
        ('["gain", "loss"]', '["up", "down"]', ["what followed was the arm "]),
        ('p["give"] > 0', 'p["give"] < 0', ["was the page market, and is now the ending finished"]),
        ('how="random"', 'roles=["a", "b"], how="random"', ["what followed was the group "]),
        ("pot = sum(", "pot = 1 / 0 + sum(", ["ZeroDivisionError"]),
        ("    actions=", "    point_value=2, actions=", ["point_value was 1, and is now 2"]),
        ('Page("give"', 'Page("other"', ['has no step "give"']),
    ],
)
def test_changed_code_is_caught_with_the_old_and_the_new(played, tmp_path, old, new, expected):
    said = verify(played, tmp_path, old, new)
    assert [text for text in expected if text not in said] == [], said


def test_a_table_that_was_edited_by_hand_is_caught(played, tmp_path):
    db = shutil.copy(played / "test.db", tmp_path)
    with closing(sqlite3.connect(db)) as other, other:
        other.execute("UPDATE facts SET value = '77' WHERE name = 'give' AND unit = 'p2'")
        other.execute("DELETE FROM points WHERE unit = 'p3'")
    said = run("verify", "s", "--db", db, code=1).output
    assert "unit p2, name give" in said and "value was '77'" in said
    assert "this row was missing" in said


def test_stored_source_runs_only_on_request_and_then_each_version_for_its_own(tmp_path, site_of):
    marker = tmp_path / "ran"
    source = f"""
        open({str(marker)!r}, "w").close()
        study = Study("T", Page("a"), Do(lambda player: player.pay(%d), name="pay"))
    """
    site = site_of(folder := write_study(tmp_path / "s", source % 1))
    site.join().post()
    site.restart(write_study(folder, source % 2))
    site.join().post()
    assert "was 1, and is now 2" in run("verify", "s", "--db", site.path, code=1).output

    shutil.rmtree(folder)
    marker.unlink()
    assert "--run-stored-source" in run("verify", "s", "--db", site.path, code=1).output
    assert not marker.exists()
    assert "No differences" in run("verify", "s", "--db", site.path, "--run-stored-source").output
    assert marker.exists()


def test_neither_a_model_nor_a_call_is_run_again(tmp_path, site_of, endpoint):
    source = f"""
        def look_up(player):
            open({str(tmp_path / "calls")!r}, "a").write("x")
            return 4

        study = Study(
            "T", Call("rate", look_up), Match(2, agents={{2: "it"}}),
            Page("a", Integer("x", min=3, max=5)),
            Do(lambda player: player.pay(player["x"] * player.get("rate", 1))),
            agents={{"it": LLM()}},
        )
    """
    site = site_of(write_study(tmp_path / "s", source))
    tab = site.join()
    site.wait(0)
    tab.reload()
    tab.post(x=5)
    assert [row["payoff"] for row in site.table()] == [20, 3]
    run("verify", "s", "--db", site.path)
    assert len(endpoint.requests) == 1 and (tmp_path / "calls").read_text() == "x"


def test_a_run_that_failed_at_the_time_is_named(tmp_path, site_of):
    source = 'study = Study("T", Page("a"), Do(lambda player: player.pay(1 / %d), name="pay"))'
    site = site_of(folder := write_study(tmp_path / "s", source % 0))
    site.join().post()
    site.restart(write_study(folder, source % 1))
    said = run("verify", "s", "--db", site.path).output
    assert "code failed there" in said and "Participant 1: what ran at or after a" in said
