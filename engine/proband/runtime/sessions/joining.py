"""Admits a visitor as a new participant, or recognises one who returns.

`Engine.join` calls `enter`. For a new participant that goes on to `admit`, which starts a
`FlowRunner` at the top of the study. Rooms and the admin call `admit` directly.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from proband.core import limits
from proband.core.errors import ProbandError
from proband.core.ids import SESSION, player_key
from proband.core.statuses import TOOK_PART
from proband.runtime.context import SessionContext
from proband.runtime.flow import deadlines
from proband.runtime.flow.ending import end_player
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.sessions import presence
from proband.runtime.sessions.lifecycle import EntryPolicy, NotFound
from proband.runtime.waves import progress, resting
from proband.runtime.waves.zones import note_zone
from proband.store import payloads
from proband.store.events import EventKind
from proband.store.queries.rooms import RoomSeat
from proband.store.transaction import Transaction
from proband.study.loading.plan import Plan
from proband.study.text.language import Language

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
# What a panel leaves in the link when it has not put in an ID: {{%PROLIFIC_PID%}}, %SURVEY_CODE%.
_PLACEHOLDER = re.compile(r"\$?\{.*\}|%.*%|\[.*\]|<.*>|\$\{?e://.*")
PROLIFIC_ID = re.compile(r"[0-9a-fA-F]{24}")
_START_KEY = re.compile(r"[\w-]{16,64}", re.ASCII)


class NotAdmitted(ProbandError):
    """Raised when a session does not admit a visitor. `notice` is the key of their message."""

    def __init__(self, message: str, notice: str = "closed") -> None:
        super().__init__(message)
        self.notice = notice


class BadLink(ProbandError):
    """Raised when a link's parameters are too many, too long or not printable."""


@dataclass(frozen=True)
class JoinRequest:
    """Holds what a visitor brings along: their link's parameters, languages and keys."""

    params: Mapping[str, str] = field(default_factory=dict)
    languages: Sequence[str] = ()
    """The languages that their browser asks for, best first."""
    start_key: str | None = None
    """The key that the Start button sends. A second press with it is the same person."""
    invitation: str | None = None
    """The key in a personal link."""
    zone: str | None = None
    """The time zone that their browser names."""

    def __post_init__(self) -> None:
        if len(self.params) > limits.URL_PARAMS or any(
            len(name) > limits.URL_PARAM_CHARS
            or len(value) > limits.URL_VALUE_CHARS
            or _UNPRINTABLE.search(name + value)
            for name, value in self.params.items()
        ):
            raise BadLink(
                f"A link may have {limits.URL_PARAMS} parameters of {limits.URL_VALUE_CHARS:,} "
                "printable characters each."
            )

    def label(self, plan: Plan) -> str | None:
        """Return the first value of a parameter that `identify=` names, unless a placeholder."""
        labels = (self._param(name) for name in plan.study.identify)
        return next((text for text in labels if text and not _PLACEHOLDER.fullmatch(text)), None)

    def _param(self, name: str) -> str:
        """Return a parameter's value. Prolific's ID is given as Prolific writes it."""
        text = self.params.get(name, "").strip()
        if name != "PROLIFIC_PID":
            return text
        # A link that was put together by hand may have the name in small letters, or "?" for "&".
        given = [text, *(value for key, value in self.params.items() if key.upper() == name)]
        ids = (value.partition("?")[0].strip().lower() for value in given)
        return next(filter(PROLIFIC_ID.fullmatch, ids), text)

    def language(self, plan: Plan) -> Language:
        return plan.best_language([self.params.get("lang", ""), *self.languages])

    @property
    def key(self) -> str | None:
        """Return `start_key` if it is well-formed, and else None."""
        # A short key could be guessed, and would hand over someone else's link.
        return self.start_key if _START_KEY.fullmatch(self.start_key or "") else None


@dataclass(frozen=True)
class Visitor:
    """Says who a visitor is, as far as their request shows."""

    label: str | None
    number: int | None
    """Their participant number, if they have been here before."""
    proven: bool
    """True if they have shown a secret (a start key or an invitation), and not just a label."""


def find_labelled(tx: Transaction, session: str, label: str) -> int | None:
    """Return the number of the participant with this label. A Prolific ID matches in any case."""
    return next(filter(None, (tx.state.labelled(session, t) for t in _spellings(label))), None)


def _spellings(label: str) -> list[str]:
    """Return the ways in which a label may be stored, the exact one first."""
    cases = [label.lower(), label.upper()] if PROLIFIC_ID.fullmatch(label) else []
    return list(dict.fromkeys([label, *cases]))


def recognise(ctx: SessionContext, join_request: JoinRequest) -> Visitor:
    """Work out who a visitor is, without writing. Raise `NotAdmitted` if they may not come in."""
    tx, session, label = ctx.tx, ctx.session, join_request.label(ctx.plan)
    if label and len(label) > limits.URL_PARAM_CHARS:
        raise BadLink(f"A label may have {limits.URL_PARAM_CHARS} characters.")
    # Others wait to join meanwhile, so on PostgreSQL all of the following takes one round trip.
    for text in _spellings(label) if label else ():
        tx.expect(partial(tx.tokens.is_invited, session.name, text))
        tx.expect(partial(tx.state.labelled, session.name, text))
    if join_request.key and (number := tx.tokens.started_with(session.name, join_request.key)):
        return Visitor(label, number, proven=True)
    if join_request.invitation is not None:
        key = join_request.invitation
        label = tx.tokens.invitee(session.name, key) if key.isalnum() else None
        if label is None:
            raise NotFound("There is no such invitation.")
    elif (
        session.entry == EntryPolicy.INVITED
        or (session.entry in (EntryPolicy.LABELLED, EntryPolicy.ONCE) and label is None)
        or (label and any(tx.tokens.is_invited(session.name, text) for text in _spellings(label)))
    ):
        raise NotAdmitted(f'The session "{session.name}" needs another link.', "own_link")
    number = find_labelled(tx, session.name, label) if label else None
    if number is None and not session.admits:
        raise NotAdmitted(
            f'The session "{session.name}" is {"closed" if session.closed else "full"}.'
        )
    if number is None and ctx.paused:
        raise NotAdmitted(f'The session "{session.name}" is paused.', "unavailable")
    return Visitor(label, number, proven=join_request.invitation is not None)


def enter(ctx: SessionContext, join_request: JoinRequest) -> str:
    """Recognise a participant or create one, and return their token.

    One who returns with only a label gets a token under which personal answers are masked.
    """
    visitor = recognise(ctx, join_request)
    # The Start page is still shown to them, because only its key can prove who they are.
    if visitor.number and not visitor.proven and ctx.session.entry == EntryPolicy.ONCE:
        raise NotAdmitted(f'The session "{ctx.session.name}" takes each label once.', "label_used")
    masked = bool(visitor.number and not visitor.proven and ctx.plan_of(visitor.number).personal)
    if visitor.number and ctx.plan_of(visitor.number).waves:
        _come_back(ctx, visitor.number, join_request)
    number = visitor.number or admit(ctx, join_request, visitor.label, may_turn_away=True)
    return ctx.tx.tokens.of(ctx.session.name, number, masked)


def _come_back(ctx: SessionContext, number: int, join_request: JoinRequest) -> None:
    """Note the link of someone who returns. Their press of Start also begins an open wave."""
    presence.mark_present(ctx, number)
    note_zone(ctx, number, join_request.zone)
    deadlines.catch_up(ctx, number)
    progress.note_link(ctx, ctx.player(number), join_request.params)
    before = ctx.tx.waves.latest(ctx.session.name, number, 2)[1:]
    # Someone who has just done a wave comes back for its code, not for the next one.
    if not any(resting.is_same_sitting(ctx, wave) for wave in before):
        progress.begin(ctx, number)


def admit(
    ctx: SessionContext,
    join_request: JoinRequest,
    label: str | None = None,
    seat: RoomSeat | None = None,
    may_turn_away: bool = False,
) -> int:
    """Create a participant, take them to their first page, and return their number.

    With `may_turn_away`, someone who took part in a session that this one excludes ends at once.
    """
    plan, session = ctx.plan, ctx.session
    number = session.joined + 1
    unit = player_key(number)
    who = payloads.Joined(kind="human", agent=None, language=join_request.language(plan).code)
    ctx.emit(EventKind.JOINED, unit, payload=who)
    if join_request.params or label:
        identity = payloads.Identified(
            label=label, params=dict(join_request.params), by=plan.study.identify
        )
        ctx.emit(EventKind.IDENTIFIED, unit, payload=identity, owner=number)
    if seat:
        assign_seat(ctx, number, seat)
    ctx.tx.tokens.issue(session.name, number, join_request.key)
    spellings = _spellings(label) if label and may_turn_away and session.excludes else []
    if any(ctx.tx.state.has_taken_part(session, text) for text in spellings):
        if session.size is not None:  # They must not use up a place.
            ctx.emit(EventKind.CONFIGURED, SESSION, payload={"size": session.size + 1})
        end_player(ctx, number, plan.ending(TOOK_PART))
        return number
    presence.save(ctx, number)
    note_zone(ctx, number, join_request.zone)
    FlowRunner(ctx, number).enter(plan.root, ())
    return number


def assign_seat(ctx: SessionContext, number: int, seat: RoomSeat) -> None:
    """Log that a participant sits at a room's seat, and mark the seat as taken."""
    place = payloads.Seated(room=seat.room, seat=seat.name)
    ctx.emit(EventKind.SEATED, player_key(number), payload=place, owner=number)
    ctx.tx.rooms.occupy(seat, number, ctx.now)
