"""Drives a chaos run: bots misbehave against a real server, which is killed now and then.

The same seed gives the same run. One thread makes every decision, and waits until the server is
idle before the next one. Requests that are sent together are alike, so their order does not matter.
"""

import http.client
import random
import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proband.agents.bots import BotMove, refused
from proband.core.errors import ProbandError, StudyError
from proband.runtime.engine import Engine
from proband.runtime.groups import deadlocks
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.runtime.ticker import Ticker
from proband.services import sessions
from proband.store.database import open_database
from proband.store.queries.state import PlayerState
from proband.study.loading.plan import Plan
from proband.testing import bots
from proband.testing.bots import Report
from proband.testing.chaos.log_checks import check_log
from proband.testing.chaos.requests import (
    TIMEOUT_SECONDS,
    HttpReply,
    HttpRequest,
    form_request,
    join_request,
    page_request,
    send,
    send_all,
)
from proband.testing.chaos.server import ChaosServer

_FAULT_WEIGHTS = {
    "double submits": 8,
    "old forms": 5,
    "reloads": 8,
    "Backs": 8,
    "stalls": 3,
    "": 68,
}
_SHARE_WHO_LEAVE = 0.15
_LARGEST_BURST = 12
_OUTAGE_SECONDS = 45
_MAX_REFUSALS = 20
_IDLE_ROUNDS = 60
_FORM_KEY = re.compile(r'name="_key" value="\w+"')


class _RunAborted(ProbandError):
    """Ends the run because the server has failed, hangs or has given a wrong reply."""


@dataclass
class _Bot:
    """Holds the state of one bot's imaginary browser."""

    number: int
    token: str
    moves_left: float
    """The number of moves before the bot leaves. It is infinite for a bot that stays."""
    shown_visit: int = 0
    """The visit that the bot's screen shows, which may be behind the server's."""
    wakes_at: float = 0
    reads_until: float = 0
    """When the minimum time of the bot's page is over."""
    away: bool = False
    last_request: HttpRequest | None = None


def run_with_faults(
    plan: Plan, count: int, seed: int, settings: Mapping[str, Any], location: str
) -> Report:
    """Let `count` misbehaving bots play the study, check the log, and return the report.

    The session is stored in the database at `location`.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_database(location)) as db,
        closing(ChaosServer(plan, location, Path(folder, "server.log"))) as server,
    ):
        options = SessionOptions(plan.name, settings, seed, count, stand_ins=True)
        name = sessions.open_test_session(db, plan, server.now(), options)
        engine = Engine(db, [plan], server.now, lambda error: None)
        run = _ChaosRun(server, engine, name, count, random.Random(seed))
        try:
            run.play()
        except _RunAborted as error:
            run.report.add_problem(
                f"{error}\n{server.log.read_text(errors='replace')[-3000:]}".strip()
            )
        server.kill()
        check_log(engine, name, run.confirmed, run.report)
        return run.report.conclude(engine, name)


class _ChaosRun:
    """Makes the bots' moves, injects the faults, and moves the server's clock."""

    def __init__(
        self, server: ChaosServer, engine: Engine, name: str, count: int, rng: random.Random
    ) -> None:
        self.report = Report()
        self._server, self._engine, self._name, self._rng = server, engine, name, rng
        (self._plan,) = engine.plans.values()
        self._count, self._not_joined = count, count
        self._bots: list[_Bot] = []
        self._next_kill = rng.randint(1, count)
        self.confirmed: list[BotMove] = []
        self._reloaded: set[str] = set()

    def play(self) -> None:
        self._server.start()
        self._send(HttpRequest("/healthz"))
        idle = 0
        for _ in range(bots.MAX_PAGES):
            before = (
                len(self.report.moves),
                self._not_joined,
                [bot.shown_visit for bot in self._bots],
            )
            if self._not_joined:
                self._join_burst()
            order = self._rng.sample(self._bots, len(self._bots))
            done = [bot for bot in order if not self._step(bot)]
            self._bots = [bot for bot in self._bots if bot not in done]
            if not (self._bots or self._not_joined):
                return
            moved = before != (
                len(self.report.moves),
                self._not_joined,
                [b.shown_visit for b in self._bots],
            )
            is_reading = any(bot.reads_until > self._server.now() for bot in self._bots)
            idle = 0 if moved or is_reading else idle + 1
            if idle > _IDLE_ROUNDS and (
                hang := deadlocks.describe_deadlock(self._engine, self._name)
            ):
                self.report.add_problem(hang)
                return
            self._pass_time(waiting=not moved)
        self.report.add_problem(
            bots.endless_error(self._plan, self._player(self._bots[0]).position)
        )

    def _join_burst(self) -> None:
        """Let several bots join at the same moment. Each presses Start twice."""
        size, rng = self._rng.randint(1, min(self._not_joined, _LARGEST_BURST)), self._rng
        language = rng.choice(list(self._plan.languages))
        first, self._not_joined = self._count - self._not_joined + 1, self._not_joined - size
        presses = [
            join_request(self._name, f"{rng.getrandbits(96):024x}", label=f"bot{n}", lang=language)
            for n in range(first, first + size)
        ]
        tokens = {reply.location.rpartition("/")[2] for reply in self._send(*presses, *presses)}
        with self._engine.db.read() as tx:
            holders = {token: tx.tokens.holder(token) for token in tokens}
        if len(tokens) != size or None in holders.values():
            raise _RunAborted(f"{size} bots pressed Start twice each, and got {len(tokens)} links.")
        for number, token in sorted((held[1], token) for token, held in holders.items() if held):
            pages = max(2, min(round(self._plan.root.weight), 1000))
            leaves = rng.random() < _SHARE_WHO_LEAVE
            self._bots.append(_Bot(number, token, rng.randrange(pages) if leaves else float("inf")))
        self.report.faults["bursts"] += 1

    def _step(self, bot: _Bot) -> bool:
        """Let the bot make a move if it can. Return False if it will never move again."""
        if bot.wakes_at > self._server.now():
            return True
        if bot.away or self._player(bot).visit != bot.shown_visit:
            self._send(page_request(bot.token))
        player = self._player(bot)
        bot.shown_visit, bot.away = player.visit, False
        if player.parked or not player.active:
            return False
        if player.position.step in self._plan.waves:
            self._rest(bot, player)
            return True
        if bot.moves_left <= 0:
            return self._leave(bot)
        try:
            for _ in range(_MAX_REFUSALS):
                move = bots.choose(self._engine, bot.token, self._rng)
                if move is None:
                    self._wait_for_minimum(bot)
                if move is None or self._make_move(bot, move):
                    return True
            assert move
            raise refused(self._plan, move.at, move.answers, {"the server": "It refuses them."})
        except StudyError as error:
            self.report.add_problem(error)
            return False

    def _rest(self, bot: _Bot, player: PlayerState) -> None:
        """Let the bot sleep until its wave opens, and then press Start twice or miss the wave."""
        with self._engine.db.read() as tx:
            wave, now = tx.waves.last(self._name, bot.number), self._server.now()
        assert wave
        if not wave.is_open(now):
            bot.wakes_at, bot.away = wave.opens, True
        elif wave.closes and self._rng.random() < _SHARE_WHO_LEAVE:
            bot.wakes_at, bot.away = wave.closes, True
            self.report.faults["missed waves"] += 1
        else:
            self._send(*[form_request(bot.token, Submission(player.visit), "begin")] * 2)

    def _wait_for_minimum(self, bot: _Bot) -> None:
        """Note when the minimum time of the bot's page is over, if some of it is left."""
        with self._engine.read_as_player(bot.token, present=False) as (ctx, number):
            if (visit := Visit.of(ctx, number)) and (wait := visit.wait_left()):
                bot.reads_until = ctx.now + wait

    def _leave(self, bot: _Bot) -> bool:
        """Let the bot stop answering, and return True if it will come back.

        Some come back only after they have counted as gone. If the study has `idle=None`, nobody
        ever counts as gone, so every bot comes back.
        """
        idle = self._plan.study.idle
        self._keep_present([bot], self._server.now())
        if self._rng.random() < 0.5:
            self._send(HttpRequest(f"/p/{bot.token}/leave", b""))
        bot.away, bot.moves_left = True, float("inf")
        bot.wakes_at = self._server.now() + (idle or 300) * self._rng.uniform(0.5, 2)
        returns = idle is None or self._rng.random() < 0.4
        self.report.faults["absences" if returns else "dropouts"] += 1
        return returns

    def _make_move(self, bot: _Bot, move: BotMove) -> bool:
        """Send a move, perhaps with or replaced by a fault. Return False if it is refused."""
        (fault,) = self._rng.choices(list(_FAULT_WEIGHTS), list(_FAULT_WEIGHTS.values()))
        request, draft = (
            form_request(bot.token, move.submission),
            form_request(bot.token, move.submission, "draft"),
        )
        if (fault == "old forms" and not bot.last_request) or (
            fault == "Backs" and not self._player(bot).back
        ):
            fault = ""
        if not fault and move.at.step not in self._reloaded:
            fault = "reloads"
        self.report.faults.update([fault] if fault else [])
        if fault == "Backs":
            self._send(form_request(bot.token, move.submission, "back"))
            return True
        if fault == "stalls":
            self._send(draft)
            left = self._seconds_left(bot)
            bot.wakes_at = self._server.now() + (left or 60) * self._rng.uniform(0.5, 1.5)
            return True
        if fault == "reloads":
            self._send(draft)
            self._reload(bot, move)
        if fault == "old forms" and bot.last_request:
            self._send(bot.last_request)
        if len(self.report.moves) >= self._next_kill:
            self._kill_during(request)
        replies = self._send(*[request] * (2 if fault == "double submits" else 1))
        if all(reply.status == 200 for reply in replies):
            bot.last_request = request
            self.confirmed.append(move)
        elif not move.submission.action:
            return False
        bot.moves_left -= 1
        self.report.moves.append(move)
        return True

    def _reload(self, bot: _Bot, move: BotMove) -> None:
        """Load the page twice, and report a problem if the two copies differ."""
        first, second = (
            _FORM_KEY.sub("", self._send(page_request(bot.token))[0].text) for _ in "12"
        )
        self._reloaded.add(move.at.step)
        if first != second:
            page = self._plan.pages[move.at.step]
            self.report.add_problem(
                page.error(
                    f"{page} looks different after a reload.\n"
                    "Use player.random for random draws and session.now for the time, or work "
                    "the value out in a Do before the page."
                )
            )

    def _kill_during(self, request: HttpRequest) -> None:
        """Kill the server while it handles the request, and start it again.

        The request may or may not have been stored. The caller sends it again either way.
        """
        with closing(send(self._server.port, request)):
            time.sleep(self._rng.uniform(0.001, 0.008))
            self._server.kill()
        self._server.move_clock(self._server.now() + _OUTAGE_SECONDS)
        self._server.start()
        self._send(HttpRequest("/healthz"))
        self._next_kill = 3 * self._next_kill + self._count
        self.report.faults["kills of the server"] += 1

    def _send(self, *requests: HttpRequest) -> list[HttpReply]:
        """Send the requests together, wait until the server is idle, and return the replies."""
        try:
            replies = send_all(self._server.port, requests)
        except (OSError, http.client.HTTPException) as error:
            raise _RunAborted(f"The server did not answer: {error}.") from None
        for reply in replies:
            if reply.status not in (200, 204, 303, 422):
                raise _RunAborted(f"The server answered with the status {reply.status}.")
        self._wait_until_idle()
        return replies

    def _wait_until_idle(self) -> None:
        """Wait until the server has handled every deadline, job and absence that is due."""
        runners, now = self._engine.runners, self._server.now()
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while True:
            with self._engine.db.read() as tx:
                due = tx.state.next_deadlines(runners, 1, now) or tx.jobs.is_busy(runners, now)
                if not (due or tx.presence.next_expiries(runners, 1, now)):
                    return
            if time.monotonic() > give_up or not self._server.is_alive:
                raise _RunAborted(
                    "The server never finishes its work. Check for a Call that takes too long, "
                    "or an agent that keeps moving without any pause."
                )
            time.sleep(0.002)

    def _pass_time(self, waiting: bool) -> None:
        """Advance the clock by a few seconds, but not so far that a page times out.

        With `waiting`, no bot can move, so advance it to the next event. That is by a minute at
        most, unless the study has waves.
        """
        now = self._server.now()
        times = [at for bot in self._bots for at in (bot.wakes_at, bot.reads_until) if at > now]
        latest = min(times) if waiting and times and self._plan.waves else now + 60
        self._keep_present([bot for bot in self._bots if not bot.away], latest)
        due = Ticker(self._engine).next_due() or float("inf")
        if waiting:
            target = min(latest, due, *times)
        else:
            target = now + min(self._rng.uniform(1, 8), max((due - now) / 2, 0.05))
        with self._engine.db.write() as tx:
            tx.deployments.save_heartbeat(self._plan.name, target)
        self._server.move_clock(target)
        self._wait_until_idle()

    def _keep_present(self, present: list[_Bot], until: float) -> None:
        """Mark the bots as present until that time, as the polling of their open pages would."""
        if idle := self._plan.study.idle:
            with self._engine.db.write() as tx:
                tx.presence.extend({(self._name, bot.number): until + idle for bot in present})

    def _player(self, bot: _Bot) -> PlayerState:
        with self._engine.db.read() as tx:
            return tx.state.player(self._name, bot.number)

    def _seconds_left(self, bot: _Bot) -> float | None:
        with self._engine.db.read() as tx:
            deadlines = tx.state.deadlines(self._name, self._player(bot).key)
        deadlines = [one for one in deadlines if one.position.step not in self._plan.claims]
        return deadlines[0].due - self._server.now() if deadlines else None
