"""Does what participants ask for: joining, seeing their page, and sending it.

The routes in `web.participant.routes` call `Engine`, and so does the `Sandbox` in tests. To follow
a submission, read `Engine.submit`, `_send`, `_write` and `_apply`, and go on to `Visit.submit` in
`pages.visit`. To follow a page load, read `Engine.show` and go on to `pages.screen`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from proband.core.errors import StudyError
from proband.core.ids import player_key
from proband.runtime.context import SessionContext
from proband.runtime.flow import deadlines, recovery
from proband.runtime.flow.parking import Resume, park
from proband.runtime.pages import actions, pictures, script_actions, script_rows
from proband.runtime.pages.screen import Screen, SubmissionResult, screen
from proband.runtime.pages.updates import CrowdCache, PollState, poll_state
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.sessions import joining, lifecycle, presence
from proband.runtime.sessions.joining import JoinRequest
from proband.runtime.sessions.lifecycle import NotFound
from proband.runtime.settle import settle
from proband.runtime.transactions import SessionHost, retry_with_wider_lock
from proband.runtime.waves import letters, progress
from proband.runtime.waves.zones import note_zone
from proband.store.events import Cause, EventKind
from proband.store.lock_scope import LockScope
from proband.store.locking import locked
from proband.store.queries.state import PlayerState, SessionState
from proband.store.queries.tokens import is_masked
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.text.language import Language
from proband.study.text.renderer import StoredFile

T = TypeVar("T")


PageHandler = Callable[[Visit, Submission], Mapping[str, str] | None]
"""Applies a submission to the page that it is for, and returns any error messages by field."""


@dataclass(frozen=True)
class JoinInfo:
    """Describes what a visitor finds at a session's public link."""

    plan: Plan
    session: SessionState
    language: Language
    refusal: str | None
    """The key of the message that says why they cannot join, or None if they can."""


class Engine(SessionHost):
    """Has one method for each thing that a participant can do.

    A method that writes does so in one transaction, and returns only after its commit. A
    participant is named by the secret token in their page's address, and an unknown token raises
    `NotFound`.
    """

    @cached_property
    def _crowds(self) -> CrowdCache:
        return CrowdCache()

    @cached_property
    def _just_written(self) -> dict[str, PlayerState]:
        """By token, a player whose page is about to be read. It saves round trips to PostgreSQL."""
        return {}

    def join_info(self, name: str, join_request: JoinRequest) -> JoinInfo:
        """Say whether a visitor could join a session. This creates no participant."""
        with self.db.read() as tx:
            ctx, refusal = self.context(tx, name), None
            try:
                joining.recognise(ctx, join_request)
            except joining.NotAdmitted as error:
                refusal = error.notice
            return JoinInfo(ctx.plan, ctx.session, join_request.language(ctx.plan), refusal)

    @retry_with_wider_lock(LockScope.COUNTERS)
    def join(self, lock_scope: LockScope, name: str, join_request: JoinRequest) -> str:
        """Create a participant, or recognise one who returns. Return their token."""
        with self.transaction() as unlocked:
            lifecycle.require_session(unlocked, name)
            with locked(unlocked, name, None, lock_scope) as tx:
                ctx = self._context_to_write(tx, name, Cause.PARTICIPANT)
                token = joining.enter(ctx, join_request)
                settle(ctx)
        self.report_errors(ctx)
        return token

    def submit(self, token: str, submission: Submission) -> Screen:
        """Handle a press of Next or of an action's button, and return what to show next."""
        handler = actions.act if submission.action else Visit.submit
        errors = self._send(token, submission, handler)
        return self.show(token, SubmissionResult(submission, errors))

    def save_draft(self, token: str, submission: Submission) -> Screen:
        """Keep what a participant has typed so far, without checking it."""
        self._send(token, submission, Visit.save)
        return self.show(token, SubmissionResult(submission, {}))

    def go_back(self, token: str, submission: Submission) -> Screen:
        """Handle a press of Back, and return what to show next."""
        self._send(token, submission, Visit.go_back)
        return self.show(token)

    def begin_wave(self, token: str, submission: Submission) -> Screen:
        """Handle a press of Start on the page between two waves, and return what to show next."""

        def begin(ctx: SessionContext, number: int) -> None:
            note_zone(ctx, number, submission.typed.get("_zone", [""])[0])
            if ctx.player(number).visit == submission.visit:
                progress.begin(ctx, number)

        self._write(token, self.clock(), begin)
        return self.show(token)

    def choose_mails(self, token: str, wanted: bool) -> None:
        """Stop a person's mails, or send them again. This is no sign that they are taking part."""
        with self.read_as_player(token, present=False) as (ctx, number):
            name = ctx.session.name
        with self.writing(name) as ctx:
            letters.choose(ctx, number, wanted)

    def save_rows(self, token: str, batch: script_rows.RowBatch) -> list[str]:
        """Store rows that a script has recorded, and return a message for each refused one."""
        return self._write(token, self.clock(), partial(script_rows.store, batch=batch))

    def act_for_script(
        self, token: str, call: script_actions.ScriptCall
    ) -> script_actions.ScriptReply:
        """Perform an action that a page's script asks for, and return the reply to it."""
        return self._write(token, self.clock(), partial(script_actions.act, call=call))

    def hold_clock(self, token: str, visit: int) -> float | None:
        """Give a timed page the time to load its pictures, as it is about to go to a browser.

        Return None if its clock is running. Otherwise return how many of the seconds that were left
        before this call are only there for the pictures.
        """
        with self.read_as_player(token, present=False) as (ctx, number):
            current = Visit.of(ctx, number, visit)
            if current is None:
                return None
            if not pictures.can_hold_clock(current):
                return pictures.held_seconds(current)
        self._write_timing(token, visit, pictures.hold_clock)
        return 0

    def note_loaded(self, token: str, visit: int, waited: float) -> None:
        """Note that the browser shows a page, after `waited` seconds of loading its pictures."""
        self._write_timing(token, visit, lambda current: pictures.note_loaded(current, waited))

    @retry_with_wider_lock(LockScope.OWN_GROUP)
    def _write_timing(
        self, lock_scope: LockScope, token: str, visit: int, write: Callable[[Visit], None]
    ) -> None:
        """Call `write` if the player is still on that visit. It must not move anyone."""
        with self.transaction() as unlocked:
            name, number = _require_token_holder(unlocked, token)
            with locked(unlocked, name, number, lock_scope) as tx:
                ctx = self._context_to_write(tx, name, Cause.PARTICIPANT)
                if current := Visit.of(ctx, number, visit):
                    write(current)

    def _send(self, token: str, submission: Submission, handler: PageHandler) -> Mapping[str, str]:
        """Apply a page's form in a transaction, and return any error messages by field."""
        apply = partial(_apply, submission=submission, handler=handler, masked=is_masked(token))
        return self._write(token, self.clock(), apply)

    @retry_with_wider_lock(LockScope.OWN_GROUP)
    def _write(
        self,
        lock_scope: LockScope,
        token: str,
        received: float,
        apply: Callable[[SessionContext, int], T],
    ) -> T:
        """Load the session, catch up, call `apply` with the player's number, settle, and commit.

        Return what `apply` returns. The decorator supplies `lock_scope`. A request is in time if
        it was `received` before its deadline, however long it waits for the lock.
        """
        with self.transaction(priority=self._is_awaited(token)) as unlocked:
            name, number = _require_token_holder(unlocked, token)
            with locked(unlocked, name, number, lock_scope) as tx:
                ctx = self._context_to_write(tx, name, Cause.PARTICIPANT)
                ctx.cutoff, ctx.delay = self.stalls.cutoff(ctx.now, received), ctx.now - received
                self._catch_up(ctx, number, present=True)
                result = apply(ctx, number)
                settle(ctx)
                if self.db.shared:
                    self._just_written[token] = ctx.player(number)
        self.report_errors(ctx)
        return result

    def _catch_up(self, ctx: SessionContext, number: int, present: bool) -> None:
        """Log what is overdue for a player: their return, a removed step, or a passed deadline."""
        if present:
            self._note_seen(ctx, number)
            presence.mark_present(ctx, number)
        recovery.park_if_stranded(ctx, number)
        # A deadline that has passed comes first, whether or not a tick has seen it yet.
        deadlines.catch_up(ctx, number)

    def _is_awaited(self, token: str) -> bool:
        """Return True if the player's page is the last before a `Wait`.

        Such a submission goes ahead in SQLite's write queue, because a whole group waits for it.
        """
        if self.db.shared or not any(plan.pages_before_wait for plan in self.plans.values()):
            return False
        with self.read_as_player(token) as (ctx, number):
            return ctx.player(number).position.step in ctx.plan_of(number).pages_before_wait

    def show(
        self, token: str, result: SubmissionResult | None = None, present: bool = True
    ) -> Screen:
        """Return what the player sees now.

        This usually only reads. But it first commits what is overdue, such as a timeout.
        Pass `present=False` if the call is no sign that they have their page open.
        """

        def read(ctx: SessionContext, number: int, state: PollState) -> Screen:
            return screen(ctx, number, state, result, is_masked(token))

        return self._read_current(token, present, read)

    def poll(
        self, token: str, present: bool, is_news: Callable[[PollState], bool]
    ) -> tuple[str, PollState, Screen | None]:
        """Return the name of the player's session, and what their open page must watch for.

        If `is_news` says so of that state, also return their screen, from the same read.
        """

        def read(
            ctx: SessionContext, number: int, state: PollState
        ) -> tuple[str, PollState, Screen | None]:
            shown = screen(ctx, number, state, None, is_masked(token)) if is_news(state) else None
            return ctx.session.name, state, shown

        return self._read_current(token, present, read, polling=True)

    def _read_current(
        self,
        token: str,
        present: bool,
        read: Callable[[SessionContext, int, PollState], T],
        polling: bool = False,
    ) -> T:
        """Call `read` on a snapshot in which nothing about the player is overdue.

        Usually the first snapshot will do. If a deadline has passed, the player has come back or
        their page raises an error, that is written first and the read is tried again.
        """
        while True:
            failure, returned = None, False
            with self.read_as_player(token, present) as (ctx, number):
                player = ctx.player(number)
                try:
                    returned = present and presence.has_come_back(ctx, player, polling)
                    stale = returned or recovery.is_stranded(ctx, player)
                    if not (stale or deadlines.is_behind(ctx, player)):
                        return read(ctx, number, poll_state(ctx, player, self._crowds))
                except StudyError as error:
                    failure = error
            self._write_overdue(player, returned, failure)

    @retry_with_wider_lock(LockScope.OWN_GROUP)
    def _write_overdue(
        self, lock_scope: LockScope, seen: PlayerState, present: bool, failure: StudyError | None
    ) -> None:
        """Catch a player up. Park them if they are still on the page that raised `failure`."""
        with (
            self.transaction() as unlocked,
            locked(unlocked, seen.session, seen.number, lock_scope) as tx,
        ):
            ctx = self._context_to_write(tx, seen.session, Cause.PARTICIPANT)
            self._catch_up(ctx, seen.number, present)
            now = ctx.player(seen.number)
            if failure and now.active and not now.parked and now.visit == seen.visit:
                park(ctx, seen.number, seen.position, Resume.SHOW, failure)
            settle(ctx)
        self.report_errors(ctx)

    @retry_with_wider_lock(LockScope.OWN_GROUP)
    def write_for_clock(
        self, lock_scope: LockScope, name: str, number: int, write: Callable[[SessionContext], None]
    ) -> None:
        """Call `write` for a player whose time is up, and lock no more than that needs."""
        with self.transaction() as unlocked, locked(unlocked, name, number, lock_scope) as tx:
            write(ctx := self._context_to_write(tx, name, Cause.CLOCK))
            settle(ctx)
        self.report_errors(ctx)

    def ping(self, token: str) -> None:
        """Note that the player has their page open."""
        with self.read_as_player(token):
            pass

    def leave(self, token: str) -> None:
        """Note that the player has closed their page."""
        with self.db.write(exclusive=False) as tx:
            ctx, number = self._context_of(tx, token, present=True)
            tx.presence.mark_away(ctx.session.name, number, ctx.now)

    def upload(self, token: str, id: str) -> tuple[StoredFile, bytes]:
        """Return the description and the content of a file that this player has uploaded.

        A masked token gets no file of a personal field.
        """
        with self.read_as_player(token) as (ctx, number):
            key = ctx.session.name, number, id
            if file := ctx.tx.uploads.describe(*key):
                field = ctx.plan_of(number).declared.get(ctx.tx.uploads.field(*key))
                if not is_masked(token) or (field and not field.personal):
                    return file, ctx.tx.uploads.content(*key)
        raise NotFound("There is no such file.")

    def plan_of(self, token: str) -> Plan:
        with self.read_as_player(token, present=False) as (ctx, number):
            return ctx.plan_of(number)

    @contextmanager
    def read_as_player(
        self, token: str, present: bool = True
    ) -> Iterator[tuple[SessionContext, int]]:
        """Open a read-only transaction, and yield its context and the number of the player.

        With `present`, the call also counts as a sign that they have their page open.
        """
        with self.db.read() as tx:
            ctx, number = self._context_of(tx, token, present)
            yield ctx, number
            self.stalls.note(ctx.now, self.clock())
        self.report_errors(ctx)

    def _context_of(self, tx: Transaction, token: str, present: bool) -> tuple[SessionContext, int]:
        if player := self._just_written.pop(token, None):
            tx.read_ahead(player)
        name, number = _require_token_holder(tx, token)
        tx.expect(lambda: tx.state.player(name, number))
        ctx = self.context(tx, name)
        if present:
            self._note_seen(ctx, number)
        return ctx, number

    def _note_seen(self, ctx: SessionContext, number: int) -> None:
        """Remember that the player was heard from. `Ticker.save_presence` writes it later."""
        if ctx.plan.study.idle is not None:
            self.expiries[ctx.session.name, number] = ctx.now + ctx.plan.study.idle


def _require_token_holder(tx: Transaction, token: str) -> tuple[str, int]:
    """Return the session's name and the player's number for a token, or raise `NotFound`."""
    holder = tx.tokens.holder(token) if token.isascii() and token.isalnum() else None
    if holder is None:
        raise NotFound("There is no such participant.")
    return holder


def _apply(
    ctx: SessionContext, number: int, submission: Submission, handler: PageHandler, masked: bool
) -> Mapping[str, str]:
    """Apply a submission to the player's page, and return any error messages by field.

    `masked` is True if the sender may not see the personal answers. While the session is paused,
    the submission is only kept as a draft. If study code fails, the player is parked.
    """
    if submission.read and submission.read == ctx.player(number).message:
        ctx.emit(EventKind.READ, player_key(number))
    if "_zone" in submission.typed:
        note_zone(ctx, number, submission.typed["_zone"][0])
    visit = Visit.of(ctx, number, submission.visit)
    if visit is None and handler is actions.act:
        visit = Visit.of_waiting(ctx, number, submission.visit)
    if visit is None:
        return {}  # It is for a page that they have left, as after a double click.
    if masked:
        submission = visit.with_personal_kept(submission)
    if ctx.paused:
        visit.save(submission)
        return {}
    try:
        return handler(visit, submission) or {}
    except StudyError as error:
        park(ctx, number, ctx.player(number).position, Resume.SHOW, error)
        return {}
