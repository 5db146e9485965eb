"""What is particular to PostgreSQL: locks, several servers, and getting data in and out."""

import http.client
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from operator import setitem
from pathlib import Path

import pytest
from benchmarks import meter
from benchmarks.client import Client

import backends
import cluster
import proband as p
from proband.runtime.engine import Engine
from proband.runtime.pages.visit import Submission
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.ticker import Ticker
from proband.store import schema
from proband.store.database import open_database
from proband.store.postgres import statements
from proband.store.sql import Unavailable
from proband.study.loading.loader import load
from proband.testing import bots
from proband.testing.server import served
from support import ROOT, assert_rebuilds, exported, run, write_study

pytestmark = [pytest.mark.own_database, backends.needs_postgres]
on_postgres = pytest.mark.parametrize("backend", ["postgres"], indirect=True)
SAMPLE = Path(__file__).parent.parent / "formats" / str(schema.FORMAT) / "sample.sqlite"


def contents(location):
    with closing(open_database(str(location))) as db, db.read() as tx:
        return {table: Counter(tx.dump.rows(table)) for table in schema.tables()}


def test_a_database_is_copied_there_and_back_whole(schemas, tmp_path):
    source, url, back = tmp_path / "a.db", schemas.location(), tmp_path / "b.db"
    source.write_bytes(SAMPLE.read_bytes())
    before = contents(source)
    run("copy", source, url)
    assert contents(url) == before != contents(source)  # The source has recorded the copy.
    run("copy", url, back)
    assert contents(back) == before and before["uploads"]
    for shape in ("wide", "long", "answers", "transcripts", "payments", "log"):
        assert exported(url, "s", shape) == exported(source, "s", shape)
    assert "holds data already" in run("copy", source, url, code=1).output
    run("session", "close", "s", "--db", url)  # Its next event gets a new number.
    run("archive", "s", "--run-stored-source", "-o", tmp_path / "s.zip", "--db", url)
    run("erase", "s", 1, "--yes", "--db", url)
    run("verify", "s", "--run-stored-source", "--db", url)
    assert "p0@example" in repr(contents(source)) and "p0@example" not in repr(contents(url))


def test_a_foreign_or_newer_database_is_refused_and_no_password_is_shown(schemas):
    def refusal(url):
        said = run("session", "new", "starter", "--db", url, code=1).output
        assert "hunter2" not in said
        return said

    url = schemas.location(which="foreign").replace("@", ":hunter2@")
    assert "is empty" in run("session", "list", "--db", url, code=1).output
    schemas.connection.execute("CREATE TABLE orders (id int)")
    assert "not a Proband database" in refusal(url)
    schemas.connection.execute("CREATE TABLE proband_format AS SELECT 99 AS version")
    assert "format 99" in refusal(url)
    assert "does not exist" in refusal(url.replace("/postgres?", "/nothing?"))
    assert "cannot start with mysql:" in refusal("mysql://me:hunter2@127.0.0.1/x")


@pytest.mark.parametrize("package", ["psycopg", "psycopg_pool"])
def test_a_missing_package_is_named(package, monkeypatch):
    for module in ("database", "connections"):
        monkeypatch.delitem(sys.modules, f"proband.store.postgres.{module}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    said = run("session", "list", "--db", backends.URL, code=1).output
    assert f"needs the package {package}.\n" in said and ".[postgres]" in said


@pytest.mark.skipif(not cluster.programs(), reason="needs PostgreSQL's own programs")
def test_an_outage_gives_one_error_with_its_reason_and_no_warnings_from_the_pool(caplog):
    def count():
        with db.read() as tx:
            return tx.dump.count("events")

    with closing(cluster.Cluster()) as server, closing(open_database(server.url)) as db:
        server.crash()
        with pytest.raises(Unavailable, match="cannot be used: connection"):
            count()
        server.start()
        assert count() == 0
    assert caplog.messages == []


@on_postgres
@pytest.mark.parametrize(
    "change", ["UPDATE events SET time = 0", "DELETE FROM events", "TRUNCATE events"]
)
def test_the_log_refuses_change(site_of, change):
    with pytest.raises(Exception, match="append-only"), site_of(p.Page("a")).db.write() as tx:
        tx._sql.run(change)


@on_postgres
def test_a_turn_that_is_stuck_holds_up_its_own_group_and_nobody_else(site_of):
    inside, go_on = threading.Event(), threading.Event()

    def slow(player):
        if player.number == 1:
            inside.set()
            assert go_on.wait(60)

    site = site_of(p.Match(2), p.Page("a"), p.Do(slow), p.Wait(), p.Page("b"), session={"size": 4})
    tabs = [site.join() for _ in range(4)]
    for tab in tabs:
        tab.reload()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(tabs[0].post)
        assert inside.wait(60)
        partner = pool.submit(tabs[1].post)
        try:
            tabs[2].post(), tabs[3].post()
            assert tabs[3].page == "b" and not partner.done()
        finally:
            go_on.set()
        assert stuck.result().status_code == partner.result().status_code == 200
    assert tabs[1].page == "b"


@on_postgres
def test_a_turn_that_is_stuck_holds_up_neither_the_lobby_nor_another_group_s_timeout(site_of):
    inside, go_on = threading.Event(), threading.Event()

    def slow(player):
        if player.number == 1:
            inside.set()
            assert go_on.wait(60)

    site = site_of(p.Match(2), p.Page("a"), p.Do(slow), p.Page("b", timeout=5), p.Page("c"))
    first, _ = site.join(), site.join()
    first.reload()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(first.post)
        assert inside.wait(60)
        try:
            site.join()
            site.join().post()
            site.now += 4.5
            with site.db.write(exclusive=False) as tx:
                tx.deployments.save_heartbeat(site.plan.name, site.now)
            site.now += 1
            Ticker(site.engine).tick()
            with site.db.read() as tx:
                assert (tx.state.player("s", 4).position.step, stuck.done()) == ("c", False)
        finally:
            go_on.set()
    assert_rebuilds(site.db, "s")


@on_postgres
def test_a_page_turn_takes_six_round_trips(site_of, monkeypatch):
    site = site_of(p.Page("a", p.Text("word"), p.Integer("n")), p.Page("b", p.Text("more")))
    tab, trips, exchange = site.join(), [], statements.exchange
    monkeypatch.setattr(statements, "exchange", lambda *sent: trips.append(1) or exchange(*sent))
    tab.post(word="x", n=1)
    assert (tab.page, len(trips)) == ("b", 6)


@on_postgres
def test_turns_at_the_same_time_give_what_one_after_the_other_would(site_of):
    def count(player):
        player.session["count"] = player.session.get("count", 0) + 1

    def settle(group):
        group["total"] = group.get("total", 0) + sum(player["x"] for player in group.players)
        for player in group.players:
            player.pay(group["total"])

    site = site_of(
        p.Do(lambda session: setitem(session, "count", 0), per="session"),
        *(p.Page("rules"), p.Assign("arm", ["a", "b"]), p.Match(4, name="cohort")),
        p.Repeat(
            2,
            p.Match(2, how="random", within=["cohort"]),
            *(
                p.Page("ask", p.Integer("x", min=0, max=9)),
                p.Wait(settle),
                p.Page("see"),
                p.Do(count),
            ),
        ),
        p.Wait(per="session"),
        session={"size": 8},
    )

    def play(seed):
        with closing(open_database(site.path)) as db:
            engine, rng = Engine(db, [site.plan], lambda: site.now), random.Random(seed)
            token, give_up = engine.join("s", JoinRequest()), time.monotonic() + 120
            while engine.show(token).player.active and time.monotonic() < give_up:
                if move := bots.choose(engine, token, rng):
                    engine.submit(token, move.submission)
                else:
                    time.sleep(0.05)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(play, range(8)))
    rows = site.table()
    assert {(row["status"], row["session__count"]) for row in rows} == {("finished", 16)}
    assert Counter(row["arm"] for row in rows) == {"a": 4, "b": 4}
    assert_rebuilds(site.db, "s", site.plan)


GAME = """
def settle(group):
    group.record("settled")
    for player in group.players:
        player.pay(sum(other["give"] for other in group.players))

study = Study(
    "Two servers", Match(2),
    Repeat(
        4,
        Page("give", "Round {{ player.round }}", Integer("give"), timeout=3,
             on_timeout={"give": 0}),
        Wait(settle),
    ),
)
"""


@pytest.mark.skipif(not cluster.programs(), reason="needs PostgreSQL's own programs")
def test_games_across_two_servers_outlive_one_of_them_and_a_crash_of_the_database(tmp_path):
    folder, confirmed = write_study(tmp_path / "game", GAME), []

    def take_part(number, path):
        """Those with an even number sleep through rounds 2 and 3."""
        url, give_up = urls[number % 2], time.monotonic() + 120
        while time.monotonic() < give_up:
            try:
                with closing(Client(url)) as client:
                    client.path = path
                    client.reload()
                    while "data-state" in client.html and "data-status" not in client.html:
                        round = client.find(r"Round (\d)") if client.page else None
                        if round and not (number % 2 == 0 and round in "23"):
                            if client.submit({"give": number}) != 200:
                                break
                            confirmed.append((number, round))
                        elif client.poll(45 if client.waits else 0) == 503:
                            break
                        else:
                            time.sleep(0.05)
                    if "data-status" in client.html:
                        return
            except (OSError, http.client.HTTPException):
                url = urls[0]
            time.sleep(0.1)

    def until(count):
        give_up = time.monotonic() + 60
        while len(confirmed) < count:
            assert time.monotonic() < give_up
            time.sleep(0.01)

    with ExitStack() as stack:
        database = stack.enter_context(closing(cluster.Cluster()))
        servers = [stack.enter_context(served([folder, "--db", database.url])) for _ in "12"]
        urls, paths = [server.url for server in servers], []
        for url in urls:
            with closing(Client(url)) as client:
                client.request("GET", "/healthz", None, {})
        for number in range(1, 7):
            with closing(Client(urls[number % 2])) as client:
                client.join("game")
                paths.append(client.path)
        with ThreadPoolExecutor(6) as pool:
            players = pool.map(take_part, range(1, 7), paths)
            until(12)  # The first deadlines have fired, with both servers looking.
            for process in meter.processes(servers[1]):
                process.kill()
            database.crash()
            meter.processes(servers[0])[1].kill()  # Its successor finds no database.
            time.sleep(1.5)
            database.start()
            list(players)

        long, log = (exported(database.url, "game", shape) for shape in ("long", "log"))
        given = {(int(row["participant"]), row["round"]): row["give"] for row in long}
        left = (row for row in log if row["kind"] == "left" and "true" in row["payload"])
        timed_out = Counter((row["subject"], row["scope"]) for row in left)
        assert {row["status"] for row in long} == {"finished"} and len(long) == 24
        for number, round in confirmed:
            assert given[number, round] == str(number) or timed_out[f"p{number}", f"round={round}"]
        assert sum(given[number, round] == str(number) for number, round in confirmed) >= 12
        assert {timed_out[f"p{n}", f"round={round}"] for n in (2, 4, 6) for round in "23"} == {1}
        assert len(exported(database.url, "game", "records:settled")) == 12
        run("verify", "game", "--db", database.url)


def test_a_waiting_page_hears_from_another_process_without_asking_again(schemas, tmp_path):
    source = 'study = Study("T", Match(2), Page("a"), Wait(), Page("b"))'
    folder, url = write_study(tmp_path / "s", source), schemas.location()
    with served([folder, "--db", url]) as server, closing(open_database(url)) as db:
        ann, other = Client(server.url), Engine(db, [load(folder)])
        ann.join("s")
        token = other.join("s", JoinRequest())
        ann.reload(), ann.submit({})
        ann.poll(0.2)
        waiting = threading.Thread(target=ann.poll)
        waiting.start()
        time.sleep(0.2)
        other.submit(token, Submission(other.show(token).player.visit))
        waiting.join()
        assert ann.page == "b"  # A poll that runs out gives no page.


def test_the_manuals_procfile_serves(schemas, tmp_path):
    (line,) = re.findall(r"web: (.*)", (ROOT / "docs/reference/containers.md").read_text())
    run("new", tmp_path / "coffee")
    url = schemas.location().replace("postgresql://", "postgres://").replace("@", ":hunter2@")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    setting = os.environ | {"DATABASE_URL": url, "PORT": "0", "PATH": path, "PYTHONUNBUFFERED": "1"}
    command = ["sh", "-c", line.replace("0.0.0.0", "127.0.0.1")]
    with subprocess.Popen(
        command, cwd=tmp_path, env=setting, stdout=subprocess.PIPE, text=True
    ) as web:
        try:
            ann = Client(web.stdout.readline().partition("/join/")[0])
            ann.join("coffee")
        finally:
            web.terminate()
        assert "hunter2" not in web.stdout.read()
    assert web.returncode == 0 and ann.page and len(exported(url, "coffee")) == 1
