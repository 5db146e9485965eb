"""What an erasure makes of each event. Nothing here writes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from proband.agents import ledger
from proband.audit.quotes import LONG, Quotes, is_telling, study_wording, texts_in, with_texts
from proband.runtime.sessions import codebook_of
from proband.store.events import ANSWERS, ERASED, Event, Kind, Source
from proband.store.state import SessionState
from proband.store.transaction import Transaction
from proband.study.units import SESSION, group_key, player_key

Payload = dict[str, Any]
Change = tuple[Event, Payload]

_PROMPTS = (Kind.SHOWN, Kind.PROMPTED)
_NAMED = ("values", "row", "typed")
"""The parts of a payload that hold values by name."""
_WORDED = ("reason", "code", "error", "traceback", "text")
_PATH = (Source.FLOW, Source.DECISION, Source.ASSIGNED)
_PICKED = ("choice", "choices", "ranking", "likert")
_PANEL_IDS = ("PROLIFIC_PID", "SESSION_ID", "workerId", "assignmentId")
_SHORTEST_ID = 5


class OnePerson:
    """Takes out what one participant gave, and the copies of it that can be recognised."""

    def __init__(self, tx: Transaction, session: SessionState, number: int) -> None:
        self._number, self._unit = number, player_key(number)
        self._is_authors = study_wording(tx, session)
        self._picked = {v.name for v in codebook_of(tx, session).variables if v.kind in _PICKED}
        self._since = {self._unit: 0}
        """Their groups and those who were in them, each with the event at which they met."""
        self._models: set[int] = set()
        for seat in tx.groups.seats(session.name, number):
            self._since[group_key(seat.group)] = seat.seq
            for other in tx.groups.members(session.name, seat.group):
                self._since.setdefault(player_key(other.number), seat.seq)
                if tx.state.player(session.name, other.number).kind == "llm":
                    self._models.add(other.number)
        self._texts: set[str] = set()
        self._others_texts: set[str] = set()
        self._is_public = False
        self._near = self._far = Quotes(())

    def changes(self, events: Callable[[], Iterable[Event]]) -> Iterator[Change]:
        """It goes through the events three times. Later events may follow in a second call."""
        for event in events():
            if event.owner == self._number:
                self._texts.update(t.strip() for t in self._typed(event) if not self._is_authors(t))
                self._is_public |= event.subject == SESSION
        theirs = Quotes(self._texts)
        for event in events():
            if event.owner not in (None, self._number, *self._models):
                self._others_texts.update(t for t in self._typed(event) if theirs.mask(t) != t)
        # What someone else has typed as well is no more theirs than anyone's.
        self._near = Quotes(self._texts - self._others_texts)
        self._far = Quotes(text for text in self._near.texts if len(text) >= LONG)
        for event in events():
            if change := _change(event, self._redacted(event)):
                yield change

    def _typed(self, event: Event) -> Iterator[str]:
        """The owner's own words. An option that they picked was offered by code."""
        payload = event.payload
        if event.kind == Kind.IDENTIFIED:
            yield from texts_in([payload.get("label"), payload.get("params")])
        elif event.kind in (Kind.ACTED, Kind.UNJUDGED) or _is_answer(event):
            for name, value in {**payload.get("values", {}), **payload.get("typed", {})}.items():
                if name != "item" and name not in self._picked:
                    yield from texts_in(value)

    def _redacted(self, event: Event) -> Payload:
        payload = event.payload
        if event.kind in _PROMPTS:
            return ledger.without_texts(payload) if self._may_quote(event) else payload
        if event.owner == self._number and not payload.get("shared"):
            return self._emptied(event)
        if event.kind == Kind.ENDED and event.subject == self._unit:
            return payload | {"code": None}
        quotes, met = self._quotes(event), event.seq > self._since.get(event.subject, event.seq)
        if event.owner in self._models and met and not payload.get("shared"):
            # A model may repeat anything, in any words.
            payload = _masked(payload, lambda t: t if self._is_authors(t) else ERASED, keys=False)
        return _masked(payload, lambda t: t if t in self._others_texts else quotes.mask(t))

    def _quotes(self, event: Event) -> Quotes:
        close = self._is_public or event.subject == SESSION or event.subject in self._since
        return self._near if close else self._far

    def _may_quote(self, event: Event) -> bool:
        quotes, texts = self._quotes(event), (event.payload.get(n) or "" for n in ledger.TEXTS)
        if any(quotes.mask(text) != text for text in texts):
            self._since[event.subject] = min(self._since.get(event.subject, event.seq), event.seq)
            if not event.payload.get("in_call") and event.owner:
                self._models.add(event.owner)
        return event.seq >= self._since.get(event.subject, event.seq + 1)

    def _emptied(self, event: Event) -> Payload:
        payload = event.payload
        if event.kind == Kind.SET and payload["source"] in _PATH:
            values = payload["values"].items()
            kept = {n: value for n, value in values if all(map(self._is_authors, texts_in(value)))}
            return payload | {"values": kept}
        if event.kind in (Kind.IDENTIFIED, Kind.SEATED):
            return {}
        return _emptied(payload)


class Personal:
    """Takes out a session's labels and personal fields, and the copies that can be recognised."""

    def __init__(self, tx: Transaction, session: SessionState, all_params: bool = True) -> None:
        """Without `all_params`, only those of a link's parameters stay that the study names."""
        self.fields = {v.name for v in codebook_of(tx, session).variables if v.personal}
        self._is_authors, self._all_params = study_wording(tx, session), all_params
        self._texts = defaultdict[str, set[str]](set)
        """By unit, those that it may have come by."""
        self._everyones: set[str] = set()

    def changes(self, events: Callable[[], Iterable[Event]]) -> Iterator[Change]:
        return filter(None, (_change(event, self._redacted(event)) for event in events()))

    def redacted(self, event: Event) -> Event:
        """It must see the events in their order."""
        change = _change(event, self._redacted(event))
        return event._replace(payload=change[1]) if change else event

    def _redacted(self, event: Event) -> Payload:
        payload = event.payload
        if event.kind == Kind.IDENTIFIED:
            return self._anonymous(event)
        if event.kind == Kind.MATCHED:
            units = [event.subject, *(player_key(number) for number, _ in payload["seats"])]
            shared = {text for unit in units for text in self._texts.get(unit, ())}
            self._texts.update(dict.fromkeys(units, shared))
        if event.personal and event.kind not in (Kind.SET, Kind.CORRECTED):
            self._note(event, texts_in(payload.get("values")))
            return _emptied(payload)
        for part in {"values", "typed"} & payload.keys():
            values = payload[part]
            gone = [name for name in values if name.partition("__")[0] in self.fields]
            self._note(event, texts_in([values[name] for name in gone]))
            payload = payload | {part: {n: v for n, v in values.items() if n not in gone}}
        if event.kind == Kind.ACTED or _is_answer(event) or not self._everyones:
            return payload
        quotes = Quotes(self._texts.get(event.subject, ()))
        names = (*_WORDED, *ledger.TEXTS) if event.kind in _PROMPTS else _WORDED
        return _masked(payload, lambda t: ERASED if t in self._everyones else quotes.mask(t), names)

    def _anonymous(self, event: Event) -> Payload:
        payload = event.payload
        label, params = payload.get("label") or "", payload.get("params", {})
        kept = {
            name: value
            for name, value in params.items()
            if name not in (*payload.get("by", ()), *_PANEL_IDS)
            if len(label) < _SHORTEST_ID or label not in value
            if self._all_params
            or any(map(self._is_authors, (f'"{name}"', f"'{name}'", f"params.{name}")))
        }
        self._note(
            event,
            [
                label,
                *(
                    value
                    for name, value in params.items()
                    if name not in kept and len(value) >= LONG
                ),
            ],
        )
        return payload | {"label": None, "params": kept} if payload.keys() - {"erased"} else payload

    def _note(self, event: Event, texts: Iterable[str]) -> None:
        for text in texts:
            if is_telling(text) and not self._is_authors(text):
                self._texts[event.subject].add(text)
                self._everyones.add(text)


def _is_answer(event: Event) -> bool:
    return event.payload.get("source") in ANSWERS


def _emptied(payload: Payload) -> Payload:
    """Only what steers the flow, or makes a request count once, is left."""
    kept = {name: value for name, value in payload.items() if name != "row"}
    kept |= {name: {} for name in ("values", "typed") if name in payload}
    return kept | {name: ERASED for name in _WORDED if payload.get(name)}


def _masked(
    payload: Payload,
    mask: Callable[[str], str],
    worded: Collection[str] = _WORDED,
    keys: bool = True,
) -> Payload:
    changed = dict(payload)
    for part in payload.keys() & _NAMED:
        values = payload[part]
        if "$" in values:  # A record with a column of that name.
            changed[part] = with_texts(values, mask, keys)
        else:
            changed[part] = {name: with_texts(value, mask, keys) for name, value in values.items()}
    return changed | {name: mask(payload[name]) for name in worded if payload.get(name)}


def _change(event: Event, payload: Payload) -> Change | None:
    """The new payload names the variables that it has lost, or that are masked in it."""
    old = event.payload
    if {**payload, "erased": None} == {**old, "erased": None}:
        return None
    before, after = old.get("values", {}), payload.get("values", {})
    lost = {name for name, value in before.items() if name not in after or after[name] != value}
    return event, payload | {"erased": sorted(lost.union(old.get("erased", ())))}
