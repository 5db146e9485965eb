"""Writes a page's answers to the log, with how long the page took and what was tried before.

`Visit` calls this after it has checked the form, and before it moves the player on.
"""

from collections.abc import Collection, Mapping
from typing import Any

from proband.core import limits
from proband.core.ids import field_of
from proband.runtime.chats import turns
from proband.runtime.context import SessionContext
from proband.runtime.pages import signals
from proband.runtime.variables.lookup import Lookup
from proband.runtime.variables.values import carried_depths
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.study.forms.form import FormResult
from proband.study.text.renderer import UNSET


class PageAnswers:
    """Stores what one player has answered on the page that they are on."""

    def __init__(self, ctx: SessionContext, player: PlayerState) -> None:
        self._ctx, self._player, self._at = ctx, player, player.position
        self._page = ctx.plan_of(player.number).pages[self._at.step]

    def store(
        self,
        checked: FormResult,
        source: ValueSource,
        timed_out: bool,
        by_admin: Collection[str] = (),
    ) -> None:
        """Log the answers, and that the player has left the page.

        `by_admin` names the fields that the admin has answered for them.
        """
        ctx, unit, at, name = self._ctx, self._player.key, self._at, self._page.name
        seconds = self.seconds()
        if self._player.rewound:
            ctx.emit(EventKind.WITHDRAWN, unit, at, payloads.Withdrawn(all=False))
        admin_answers = {n: v for n, v in checked.answers.items() if field_of(n) in by_admin}
        own_answers = {n: v for n, v in checked.answers.items() if n not in admin_answers}
        noted = None
        if signals.collects_signals(ctx, self._player):
            noted = signals.PageSignals(ctx, self._player, own_answers, checked.notes)
        self._set_answers(own_answers, source, noted.compared if noted else ())
        self._set_answers(admin_answers, ValueSource.ADMIN)
        self._set_answers(checked.defaults, ValueSource.DEFAULT)
        notes: dict[str, Any] = {f"{name}__seconds": seconds, f"{name}__timed_out": timed_out}
        if noted:
            notes |= noted.note(source, seconds)
        notes |= self.changed(checked.notes)
        for field in self._page.fields:
            if field.name in checked.answers:
                if field.correct is not UNSET and not self._stored(wrong := f"{field.name}__wrong"):
                    ctx.set(unit, at, {wrong: 0}, ValueSource.TRIES)
                for id in field.file_ids(checked.answers[field.name]):
                    ctx.tx.uploads.keep(self._player.session, self._player.number, id)
        if self._page.model_chats:
            turns.leave(ctx, self._player)
        ctx.set(unit, at, notes, ValueSource.FLOW)
        ctx.emit(EventKind.LEFT, unit, at, payloads.Left(timed_out=timed_out))

    def count_wrong(self, checked: FormResult) -> None:
        """Log each wrong answer to a field that has `correct=`.

        Each try stores the whole list of tries again, so only the first ones are listed.
        """
        if checked.wrong:
            signals.note_wrong_answer(self._ctx, self._player)
        for name, answer in checked.wrong.items():
            stored = self._stored(f"{name}__tried")
            tried = codec.from_text(stored) if stored else []
            count = max(len(tried), int(self._stored(f"{name}__wrong") or 0))
            # The same answer again is a repeated request, or a fix to another field.
            if (count == len(tried) and tried[-1:] == [answer]) or count >= limits.WRONG_TRIES:
                continue
            values: dict[str, Any] = {}
            if count < limits.WRONG_TRIES_LISTED and len(stored or "") < limits.WRONG_TRIES_CHARS:
                values[f"{name}__tried"] = [*tried, answer]
            values[f"{name}__wrong"] = count + 1
            self._ctx.set(self._player.key, self._at, values, ValueSource.TRIES)

    def seconds(self) -> float:
        """Return the time spent on this page, including earlier visits before a Back."""
        name = f"{self._page.name}__seconds"
        before = self._stored(name, hidden=True) if self._player.rewound else None
        left = self._ctx.clock_time - self._ctx.delay * (self._ctx.actor == self._player.number)
        return round(max(0, left - self._player.since) + float(before or 0), 3)

    def were_sent_before(self) -> bool:
        """Return True if the player had submitted this page once, and then came Back to it."""
        return self._stored(f"{self._page.name}__timed_out", hidden=True) is not None

    def changed(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of the values that differ from what is stored for this pass."""
        return {n: value for n, value in values.items() if self._stored(n) != codec.to_text(value)}

    def _set_answers(
        self, values: Mapping[str, Any], source: ValueSource, compared: Collection[str] = ()
    ) -> None:
        if not values:
            return
        unit, depths = self._player.key, None
        if self._at.scope:
            lookup = Lookup(self._ctx, unit, self._at)
            depths = carried_depths({name: lookup.find(unit, name) for name in values}, self._at)
        self._ctx.set(unit, self._at, values, source, depths, compared)

    def _stored(self, name: str, hidden: bool = False) -> str | None:
        """Return a value of this very pass in stored form. With `hidden`, one that Back hid."""
        player, scope = self._player, self._at.scope
        found = self._ctx.tx.variables.newest(player.session, player.key, name, scope, hidden)
        return next((stored.text for stored in found), None)
