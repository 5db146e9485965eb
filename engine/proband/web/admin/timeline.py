"""Describes a participant's events in sentences, for their page in the admin."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from proband.core.position import Position
from proband.store import codec
from proband.store.event_rules import RULES
from proband.store.events import Cause, Event, EventKind, ValueSource
from proband.web.admin.filters import place, stored

_SENTENCES = {
    EventKind.JOINED: "Joined",
    EventKind.SEATED: "Took seat {seat} in {room}",
    EventKind.SPOKE: "Changed to the language {language}",
    EventKind.ARRIVED: "Came to {at}",
    EventKind.LOADED: "Waited {seconds} seconds for the pictures of {at}",
    EventKind.QUEUED: "Began to wait at {at}",
    EventKind.HELD: "Was held before {at}",
    EventKind.WENT_BACK: "Went back from {at}",
    EventKind.PAID: "Got {points} points",
    EventKind.RECORDED: "Recorded {name}",
    EventKind.GONE: "Counted as gone",
    EventKind.RETURNED: "Came back",
    EventKind.UNJUDGED: "Sent answers that could not be checked",
    EventKind.PARKED: "Stopped by an error at {at}",
    EventKind.RESUMED: "Tried again",
    EventKind.ENDED: "Ended as {status}",
    EventKind.MESSAGED: "Got the message: {text}",
    EventKind.READ: "Confirmed the message",
    EventKind.CORRECTED: "Corrected at {at}",
    EventKind.ADJUSTED: "Payment changed by {amount}",
    EventKind.SENT: "Sent a request to {model}",
    EventKind.PROMPTED: "Asked {model}: {outcome}",
    EventKind.INTERVENED: "Intervention: {deed}",
    EventKind.FLAGGED: "Raised the signal {flag} at {at}",
    EventKind.ERASED: "Their data were erased",
    EventKind.RESTED: "Began to wait for {at}",
    EventKind.BEGAN: "Began {at}",
    EventKind.WAVE_ENDED: "Ended {at} as {status}",
    EventKind.MAILED: "Was mailed the invitation to {at}",
    EventKind.MAIL_CHOSEN: "Stopped the mails",
    EventKind.CLAIMED: "Got item {item} of {collection}",
    EventKind.FREED: "Lost the reservation at {at}",
    EventKind.CONTRIBUTED: "Added item {item} to {collection}",
}
_SETS = {
    ValueSource.SUBMITTED: "Answered",
    ValueSource.AGENT: "Answered",
    ValueSource.DRAFT: "Unsent answers were kept",
    ValueSource.DEFAULT: "Defaults were used",
    ValueSource.ADMIN: "Answered by the experimenter",
    ValueSource.CODE: "The study's code set",
    ValueSource.ASSIGNED: "Was assigned",
    ValueSource.TRIES: "Tries at a question",
}
_LONGEST = 2_000


@dataclass(frozen=True)
class TimelineRow:
    """Holds one event, its sentence, and the values to list beneath it."""

    event: Event
    text: str
    details: list[tuple[str, str]]

    @property
    def by_admin(self) -> bool:
        return self.event.cause == Cause.ADMIN


class _Blanks(dict[str, object]):
    """Fills a sentence's placeholders. One whose key an erasure has removed stays empty."""

    def __missing__(self, key: str) -> str:
        return ""


def entries(
    events: Iterable[Event], withheld: Collection[str], personal: bool
) -> Iterator[TimelineRow]:
    """Yield a row for each event that a researcher would look for. The log's export has all."""
    for event in events:
        payload, at = event.payload, place(Position(event.step, event.scope))
        sentence = _SENTENCES.get(EventKind(event.kind))
        if event.kind == EventKind.SET:
            sentence = _SETS.get(payload.get("source", ""))
        elif event.erased and event.kind == EventKind.SEATED:
            sentence = "Took a seat"
        elif event.kind == EventKind.LEFT and payload["timed_out"]:
            sentence = "Time ran out on {at}"
        elif event.kind == EventKind.HOLD_SET and payload["page"] is not None:
            sentence = "Will be held before " + ("{page}" if payload["page"] else "the next page")
        elif event.kind == EventKind.MAILED and payload["reminder"]:
            sentence = "Was mailed reminder {reminder} of {at}"
        elif event.kind == EventKind.MAIL_CHOSEN and payload["wanted"]:
            sentence = "Asked for the mails again"
        if sentence:
            hide = event.personal and not personal
            details = [
                (name, "(personal)" if hide or name in withheld else text[:_LONGEST])
                for name, text in _details(event)
            ]
            details += [("erased", ", ".join(payload["erased"]))] if payload.get("erased") else []
            yield TimelineRow(event, sentence.format_map(_Blanks(payload, at=at)), details)


def _details(event: Event) -> Iterator[tuple[str, str]]:
    payload = event.payload
    for part in RULES[event.kind].values:
        values = codec.decode(payload.get(part, {}), plain=True)
        yield from ((name, stored(codec.to_text(value))) for name, value in values.items())
    yield from (
        (name, payload[name])
        for name in ("reason", "error", "code", "reply", "problem")
        if payload.get(name)
    )
