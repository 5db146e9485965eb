"""Notes signs of careless or machine-made answers, such as pasted text or a very fast page.

The page's script counts keys, clicks and more, which `browser_counts` reads. `Visit` keeps the
counts in the draft, and `PageAnswers` uses a `PageSignals` when the player leaves. That asks
`similar_answers` about written answers. The flags are only logged for the researcher to see:
nothing acts on them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from proband.core.field_kinds import Trait, has_trait
from proband.core.position import Position
from proband.core.signals import DEVICE, SEVERAL_DEVICES, SIMILAR_TO
from proband.core.similar_texts import long_texts
from proband.runtime.context import NOWHERE, SessionContext
from proband.runtime.pages.browser_counts import INPUT, BrowserCounts
from proband.runtime.pages.similar_answers import twins
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.study.fields.base import Field
from proband.study.forms.view import FormData
from proband.study.text.renderer import UNSET

_SECONDS_PER_ANSWER = 1
_FEWEST_ANSWERS = 3
_FEWEST_CHARS = 30
_CHARS_PER_KEY = 4
"""From this many characters for each key, text counts as not typed.

A phone's suggestions and swipes usually give fewer.
"""
_SWITCHES = 3
_FEWEST_ROWS = 5
_FEWEST_POINTS = 3

FLAGS = {
    "fast": f"Less than {_SECONDS_PER_ANSWER} s an answer on a page with {_FEWEST_ANSWERS} or more",
    "pasted": f"{_FEWEST_CHARS} or more characters pasted on a page",
    "untyped": "Text that was neither typed nor pasted. Dictation looks the same",
    "switched": f"{_SWITCHES} or more switches to another tab or window on a page",
    "failed": "A wrong answer to a check",
    "no_script": "A page was sent without its script having run",
    "automated": "The browser says that a program controls it",
    "straight_lined": f"The same answer in all {_FEWEST_ROWS} or more answered rows of a grid",
    "repeated_text": "Two of their own written answers are nearly the same",
    "similar_text": "A written answer is nearly the same as another participant's",
}


def collects_signals(ctx: SessionContext, player: PlayerState) -> bool:
    return ctx.plan_of(player.number).study.signals and player.human


def inputs_to_keep(
    ctx: SessionContext, player: PlayerState, typed: FormData
) -> dict[str, list[str]]:
    """Return the script's counts among a form's inputs, if this player's signals are collected."""
    is_kept = collects_signals(ctx, player) and BrowserCounts.read(typed)
    return {INPUT: [typed[INPUT][0]]} if is_kept else {}


def note_wrong_answer(ctx: SessionContext, player: PlayerState) -> None:
    if collects_signals(ctx, player):
        _raise_flag(ctx, player.number, player.position, "failed")


class PageSignals:
    """Works out the signals of a page that a player is leaving."""

    def __init__(
        self,
        ctx: SessionContext,
        player: PlayerState,
        answers: Mapping[str, Any],
        notes: Mapping[str, Any],
    ) -> None:
        """Take the player's own answers, and the notes that say which rows are only defaults."""
        self._ctx, self._player, self._answers = ctx, player, answers
        self._page = ctx.plan_of(player.number).pages[player.position.step]
        about = {**answers, **notes}
        self._given = {
            field: _entered_rows(field, about)
            for field in self._page.fields
            if answers.get(field.name) is not None and not has_trait(field.kind, Trait.FROM_SCRIPT)
        }
        self.compared = [field.name for field in self._given if self._is_compared(field)]
        """The names of the fields whose texts are compared with others."""

    def note(self, source: ValueSource, seconds: float) -> dict[str, Any]:
        """Raise the flags, and return the page's counts as variables.

        The answers must have been logged by now.
        """
        ctx, player = self._ctx, self._player
        counts = BrowserCounts.read(ctx.tx.drafts.get(player))
        for flag in self._flags(counts, seconds, source is ValueSource.SUBMITTED):
            _raise_flag(ctx, player.number, player.position, flag)
        if counts and counts.device:
            self._note_device(counts.device)
        return (counts.variables(self._page.name) if counts else {}) | self._note_twins()

    def _flags(self, counts: BrowserCounts | None, seconds: float, sent: bool) -> Iterator[str]:
        """Yield the flags that need no other page. `sent` is False if its time ran out."""
        count = sum(map(len, self._given.values()))
        if sent and count >= _FEWEST_ANSWERS and seconds < count * _SECONDS_PER_ANSWER:
            yield "fast"
        if counts:
            yield from self._flags_of_browser(counts)
        elif sent:
            yield "no_script"
        if any(_is_straight_lined(field, rows) for field, rows in self._given.items()):
            yield "straight_lined"

    def _flags_of_browser(self, counts: BrowserCounts) -> Iterator[str]:
        chars = sum(
            len(text)
            for field, rows in self._given.items()
            # Someone who edits a default has not typed the rest of it.
            if has_trait(field.kind, Trait.SENTENCES)
            and f"{field.name}__untouched" not in self._answers
            for text in rows
        )
        if counts.pasted >= _FEWEST_CHARS:
            yield "pasted"
        if chars - counts.pasted >= max(_FEWEST_CHARS, counts.keys * _CHARS_PER_KEY):
            yield "untyped"
        if counts.switches >= _SWITCHES:
            yield "switched"
        if counts.automated:
            yield "automated"

    def _is_compared(self, field: Field) -> bool:
        """Return True if a field has long texts, all of them the player's own words."""
        if field.personal or field.correct is not UNSET:
            return False
        texts = has_trait(field.kind, Trait.SENTENCES) and long_texts(self._answers[field.name])
        return bool(texts and set(texts) <= set(self._given[field]))

    def _note_twins(self) -> dict[str, int]:
        """Flag both authors of texts that are alike, and return the other one as a variable."""
        ctx, player, others = self._ctx, self._player, []
        answers = {name: self._answers[name] for name in self.compared}
        for twin in twins(ctx, player, self._page, answers):
            is_own = twin.number == player.number
            flag = "repeated_text" if is_own else "similar_text"
            _raise_flag(ctx, player.number, player.position, flag)
            if not is_own:
                _raise_flag(ctx, twin.number, twin.at, flag)
                others.append(twin.number)
        return {f"{self._page.name}__{SIMILAR_TO}": others[0]} if others else {}

    def _note_device(self, device: str) -> None:
        player = self._player
        stored = next(self._ctx.tx.variables.newest(player.session, player.key, DEVICE), None)
        before = stored and codec.from_text(stored.text)
        if before not in (device, SEVERAL_DEVICES):
            # It belongs to no page or pass, so that it has a single column.
            values = {DEVICE: SEVERAL_DEVICES if before else device}
            self._ctx.set(player.key, NOWHERE, values, ValueSource.FLOW)


def _entered_rows(field: Field, values: Mapping[str, Any]) -> list[Any]:
    """Return the field's answer in each row, without blanks, opt-outs and defaults."""
    answer = values[field.name]
    rows = dict(answer) if field.each is not None else {None: answer}
    for suffix in ("defaulted", "untouched"):
        marked = values.get(f"{field.name}__{suffix}") or ()
        if marked and (marked is True or field.each is None):
            return []
        for key in marked:
            if not isinstance(marked, Mapping) or marked[key]:
                rows.pop(key, None)
    return [row for row in rows.values() if row is not None]


def _is_straight_lined(field: Field, rows: list[Any]) -> bool:
    """Return True if a grid of ratings has one answer throughout, and nothing calls for that.

    A list of yes-or-no questions, or an amount that is split evenly, often is the same throughout.
    """
    if len(rows) < _FEWEST_ROWS or any(row != rows[0] for row in rows):
        return False
    if field.correct is not UNSET or getattr(field, "total", None) is not None:
        return False
    has_points = len(next(field.variables()).options or ()) >= _FEWEST_POINTS
    return field.kind == "slider" or (field.kind in ("likert", "choice") and has_points)


def _raise_flag(ctx: SessionContext, number: int, at: Position, flag: str) -> None:
    player = ctx.player(number)
    if flag not in player.flags.split():
        ctx.emit(EventKind.FLAGGED, player.key, at, payloads.Flagged(flag=flag))
