"""Joins, submits, closed tabs, deadlines and restarts, in any order."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import proband as p
from proband.runtime import jobs
from proband.runtime.pages import submissions
from proband.runtime.pages.visit import Visit
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.ticker import Ticker
from support import Site, assert_rebuilds

IDLE = 30


def stock(group):
    group.record("runs", fn="stock")
    group["book"] = [{"offer": [group.number, group["round"], n]} for n in range(2)]


def accept(player, item):
    player.group["book"].remove(item)
    player.group.record("deals", offer=str(item["offer"]))


def settle(group):
    group.record("runs", fn="settle")
    for player in group.players:
        player.pay(sum(other["x"] for other in group.players))


def robot(player, page):
    return {"x": 1} if page.name == "ask" else {} if page.name != "market" else None


def study(dropout, how, fill):
    market = p.Page(
        "market",
        p.Action("accept", accept, each=lambda player: player.group["book"]),
        per="group",
        timeout=20,
        until=lambda group: not group["book"],
        button=None,
    )
    return p.Study(
        "Interleaved",
        p.Page("rules"),
        p.Match(4, name="cohort", timeout=40, fill=fill, dropout=dropout),
        p.Repeat(
            2,
            p.Match(2, how=how, within=["cohort"], dropout=dropout, fill=fill),
            p.Do(stock, per="group"),
            market,
            p.Page("ask", p.Integer("x")),
            p.If(lambda player: player["x"] == 0, p.End("quit")),
            p.Wait(settle),
        ),
        agents={"robot": p.Scripted(robot, delay=1)},
        idle=IDLE,
    )


people = st.integers(0, 7)


class Game(RuleBasedStateMachine):
    site = None

    @initialize(
        dropout=st.sampled_from(["end", "continue", "robot"]),
        how=st.sampled_from(["arrival", "random", "perfect_stranger"]),
        fill=st.sampled_from([None, "robot"]),
        early=st.integers(2, 8),
    )
    def open(self, dropout, how, fill, early):
        self.folder = Path(tempfile.mkdtemp())
        self.site = Site(self.folder, study(dropout, how, fill))
        self.tokens, self.closed, self.stale = [], set(), []
        for person in range(early):
            self.join()
            self.move(person, 1)

    @rule()
    def join(self):
        self.tokens.append(self.site.engine.join("s", JoinRequest()))

    @rule(person=people, x=st.integers(0, 9))
    def move(self, person, x):
        token = self.tokens[person % len(self.tokens)]
        self.closed.discard(token)
        self.play(token, x)

    @rule(x=st.integers(1, 9))
    def all_move(self, x):
        for token in self.tokens:
            if token not in self.closed:
                self.play(token, x)

    @rule(which=st.integers(1, 6))
    def send_a_request_late_or_again(self, which):
        if self.stale:
            token, sent = self.stale[-min(which, len(self.stale))]
            self.closed.discard(token)
            self.site.engine.submit(token, sent)

    @rule(person=people)
    def close_tab(self, person):
        token = self.tokens[person % len(self.tokens)]
        self.closed.add(token)
        self.site.engine.leave(token)

    @rule(seconds=st.sampled_from([1, 4, 20, 32]))
    def wait(self, seconds):
        engine, ticker = self.site.engine, Ticker(self.site.engine)
        for step in [4] * (seconds // 4) or [1]:
            self.site.now += step
            for token in self.tokens:
                if token not in self.closed:
                    engine.poll(token, True, lambda state: False)
            ticker.heartbeat()
            while ticker.tick():
                pass
            for job in jobs.claim(engine, 99):
                self.site.tasks.do(job)

    @rule(down=st.sampled_from([0, 100]))
    def restart(self, down):
        jobs.claim(self.site.engine, 1)  # It dies with a job in hand.
        self.site.now += down
        self.site.restart()

    def play(self, token, x):
        engine = self.site.engine
        view = engine.show(token).view
        with engine.read_as_player(token) as (ctx, number):
            if view is None:
                return
            visit = Visit.of(ctx, number)
            items = view.actions["accept"].items if view.actions else []
            wishes = [p.Act("accept", item=item) for item in items] or [
                dict.fromkeys(view.fields, x)
            ]
            requests = [submissions.from_answers(visit, wish) for wish in wishes]
        self.stale += [(token, sent) for sent in requests]
        engine.submit(token, requests[0])

    @invariant()
    def nothing_happens_twice(self):
        if self.site is None:
            return
        assert self.site.errors == []
        with self.site.db.read() as tx:
            seats = tx._sql.all("SELECT number, step, scope FROM members")
            runs = [(r.unit, r.text) for r in tx.variables.all_records("s", "runs")]
            deals = [record.text for record in tx.variables.all_records("s", "deals")]
        for things in (seats, runs, deals):
            assert [thing for thing, times in Counter(things).items() if times > 1] == []

    def teardown(self):
        """Nobody waits for ever: all who are still there come to an end."""
        if self.site is None:
            return
        with self.site.db.write() as tx:
            lifecycle.close_session(tx, "s", self.site.now)
        there = [token for token in self.tokens if token not in self.closed]
        for _ in range(60):
            if not any(self.site.engine.show(token).player.active for token in there):
                break
            self.all_move(1)
            self.wait(8)
        assert [t for t in there if self.site.engine.show(t).player.active] == []
        self.nothing_happens_twice()
        assert_rebuilds(self.site.db, "s", self.site.plan)
        assert self.site.table("long") and self.site.table("wide")
        self.site.db.close()
        shutil.rmtree(self.folder)


@pytest.mark.slow
def test_any_order_of_events_ends_well(backend):
    examples = 16 if backend.name == "sqlite" else 2
    run_state_machine_as_test(
        Game, settings=settings(max_examples=examples, stateful_step_count=25)
    )
