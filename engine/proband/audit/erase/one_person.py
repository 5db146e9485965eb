"""Works out how each event changes when one participant is erased."""

from collections.abc import Callable, Iterable, Iterator

from proband.agents.llm import logged_tries
from proband.audit.erase.redaction import (
    PROMPTS,
    Change,
    Payload,
    Redaction,
    change,
    emptied,
    masked,
)
from proband.audit.erase.text_search import Mask, TextMasks, texts_in
from proband.core.ids import SESSION, field_of, group_key, is_group, number_of, player_key
from proband.core.position import Scope
from proband.store.event_rules import RULES
from proband.store.events import Event, EventKind, ValueSource
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction
from proband.study.chats.conversation import ReplyProblem

_FLOW_SOURCES = (ValueSource.FLOW, ValueSource.DECISION, ValueSource.ASSIGNED)


class OnePerson(Redaction):
    """Removes what one participant entered, and any copies of it that can be recognised."""

    def __init__(self, tx: Transaction, session: SessionState, number: int) -> None:
        super().__init__(tx, session)
        self._number, self._unit = number, player_key(number)
        self._met_at = {self._unit: 0}
        """Maps the participant, their groups and their partners to the event where they met."""
        self._scores = {v.name for v in self.codebook.variables if v.kind == "score"}
        self._claimed = {v.name for v in self.codebook.variables if v.kind == "claimed"}
        self._copies: set[tuple[str, str, Scope]] = set()
        """The players who have claimed an item of theirs, each with the step and scope."""
        self._all_models: set[str] = set()
        self._models: set[int] = set()
        for seat in tx.groups.seats(session.name, number):
            self._met_at[group_key(seat.group)] = seat.seq
            for other in tx.groups.members(session.name, seat.group):
                self._met_at.setdefault(player_key(other.number), seat.seq)
                if tx.state.player(session.name, other.number).kind == "llm":
                    self._models.add(other.number)
        self._texts: set[str] = set()
        self._others_texts: set[str] = set()
        self._wrote_to_session = False
        self._calls: dict[tuple[str, float], bool] = {}
        """Maps each Call whose prompt is erased, as (step, time), to whether it quoted them."""

    def changes(self, events: Callable[[], Iterable[Event]]) -> Iterator[Change]:
        """Return the events that must change, each with its new payload.

        `events` is called three times: to collect the participant's texts, to find those that
        others typed too, and to redact. Later events may be passed in a second call.
        """
        for event in events():
            self.note_joining(event)
            self._note_claim(event)
            if event.owner == self._number:
                self._texts.update(self.texts(event))
                self._wrote_to_session |= event.subject == SESSION
        all_theirs = TextMasks(self.author_texts, 0)
        for text in self._texts:
            all_theirs.add(text)
        for event in events():
            if event.owner != self._number:
                self._others_texts.update(t for t in self.texts(event) if all_theirs.mask(t) != t)
        # A text that someone else has typed as well is not theirs alone, so it is not masked.
        for text in self._texts - self._others_texts:
            self.masks.add(text)
        return filter(None, (change(event, self._redacted(event)) for event in events()))

    def _note_claim(self, event: Event) -> None:
        """Note a player who gets a copy of the participant's item, and so has met them."""
        if event.kind == EventKind.JOINED and event.payload["kind"] == "llm":
            self._all_models.add(event.subject)
        if event.kind == EventKind.CLAIMED and event.payload["author"] == self._number:
            self._copies.add((event.subject, event.step, event.scope))
            self._met_at.setdefault(event.subject, event.seq)
            if event.subject in self._all_models:
                self._models.add(number_of(event.subject))

    def _redacted(self, event: Event) -> Payload:
        """Return the event's payload as it must be after the erasure."""
        payload = event.payload
        own = event.owner == self._number and not payload.get("shared")
        if event.kind in PROMPTS:
            return logged_tries.without_texts(payload) if self._may_quote(event) else payload
        # A group's records also belong to its other members: a trade that they were paid for must
        # stay.
        if own and not (event.kind == EventKind.RECORDED and event.subject != self._unit):
            return self._emptied(event)
        if event.kind == EventKind.ENDED and event.subject == self._unit:
            return payload | {"code": None}
        if event.kind == EventKind.SET and (event.subject, event.step, event.scope) in self._copies:
            values = payload["values"].items()
            return payload | {"values": {n: v for n, v in values if n not in self._claimed}}
        if event.kind == EventKind.PARKED and self._has_met(event):
            return emptied(event)  # An error may quote any piece of any answer.
        if own or self._is_by_model(event):
            payload = masked(event.kind, payload, self._mask_free_text)
        mask = self._mask(event)
        return masked(event.kind, payload, mask, keys=mask, typed=self.typed(event))

    def _has_met(self, event: Event) -> bool:
        """Return True if the event's subject had met the participant by the time of the event."""
        return event.seq >= self._met_at.get(event.subject, event.seq + 1)

    def _is_by_model(self, event: Event) -> bool:
        """Return True if the event comes from a model that may have read the participant's text.

        Such a model can repeat it in other words, which a search would not find.
        """
        if event.kind == EventKind.SET and not (event.run or event.call):
            quoted = self._calls.get((event.step, event.time))
            if quoted or (quoted is not None and is_group(event.subject)):
                return True
        if event.payload.get("by_model"):
            return self._has_met(event)
        return (
            event.owner in self._models and self._has_met(event) and "shared" not in event.payload
        )

    def _mask_free_text(self, text: str) -> str:
        """Mask a whole text, unless it is the author's own or has no letters."""
        is_ours = text in set(ReplyProblem)
        is_kept = is_ours or self.author_texts.has(text) or not any(map(str.isalpha, text))
        return text if is_kept else self.masks.replacement(text)

    def _mask(self, event: Event) -> Mask:
        """Return the function that masks the participant's texts in this event.

        Short texts are masked inside longer ones only where they could have been copied: in the
        session's events, in those of units that met the participant, or anywhere if the participant
        wrote to the session's data.
        """
        is_close = (
            self._wrote_to_session or event.subject == SESSION or event.subject in self._met_at
        )
        short = None if is_close else ()
        return lambda t: t if t.strip() in self._others_texts else self.masks.mask(t, short)

    def _may_quote(self, event: Event) -> bool:
        """Return True if a model's prompt or reply may hold the participant's text.

        This also notes the Call or the model, so that what follows from its reply is masked too.
        """
        mask = self._mask(event)
        texts = (event.payload.get(name) or "" for name in RULES[event.kind].texts)
        quotes = any(mask(text) != text for text in texts)
        if event.payload.get("in_call"):
            if is_erased := quotes or self._has_met(event):
                call = event.step, event.time
                self._calls[call] = quotes or self._calls.get(call, False)
            return is_erased
        if quotes and not self._has_met(event):
            self._met_at[event.subject] = event.seq
            self._models.add(event.owner or 0)
        return self._has_met(event)

    def _emptied(self, event: Event) -> Payload:
        """Return the payload of one of the participant's own events without their data.

        Values that the flow has set, such as arms, stay if all their texts are the author's. A
        score does not, because it is made of their answers.
        """
        payload = event.payload
        if event.kind == EventKind.SET and payload["source"] in _FLOW_SOURCES:
            values = [
                (n, v) for n, v in payload["values"].items() if field_of(n) not in self._scores
            ]
            kept = {
                n: value for n, value in values if all(map(self.author_texts.has, texts_in(value)))
            }
            return payload | {"values": kept}
        return {} if event.kind in (EventKind.IDENTIFIED, EventKind.SEATED) else emptied(event)
