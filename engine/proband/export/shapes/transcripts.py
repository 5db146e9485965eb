"""Builds the shape `transcripts`: a row for each call to a model, with its whole prompt."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any

from proband.agents.chats.prompt import logged_messages
from proband.agents.llm import memory
from proband.agents.llm.outcomes import Outcome
from proband.core.position import scope_text
from proband.export.snapshot import Sheet, Snapshot, moment
from proband.store.events import Event, EventKind
from proband.store.queries.state import PlayerState

_WHERE = ["session", "participant", "agent", "page", "scope", "try", "time"]
_CALL = ["model", "answered_by", "endpoint", "parameters"]
_RESULT = ["reply", "reasons", "thinking", "outcome"]
_USE = ["tokens_in", "tokens_out", "cost", "seconds", "cached"]
_NO_RESULT = {
    **dict.fromkeys(["reply", "thinking", "problem", "cost", "seconds"]),
    "outcome": Outcome.UNANSWERED.value,
    "tokens": [None, None],
    "cached": False,
}


def tries(snapshot: Snapshot, player: PlayerState) -> Iterator[tuple[Event, list[dict[str, str]]]]:
    """Yield the event of each model call made for a player, with the messages that were sent.

    A call's event lists the earlier events that its prompt included, so the prompt is put together
    again here. A request whose result is not in the log has the outcome "unanswered".
    """
    events = snapshot.tx.log.of_kinds(
        player.session, player.key, EventKind.SHOWN, EventKind.SENT, EventKind.PROMPTED
    )
    by_seq = {event.seq: event for event in events}
    calls: dict[int, Event] = {}
    for event in events:
        if event.kind == EventKind.SENT:
            calls[event.seq] = event._replace(payload=event.payload | _NO_RESULT)
        elif event.kind == EventKind.PROMPTED and event.payload:
            calls[event.payload.get("sent", event.seq)] = event  # It takes its request's place.
    event_of = cache(snapshot.tx.log.event)
    for event in calls.values():
        p = event.payload
        if "chat" in p:
            yield event, logged_messages(p, event_of)
        else:
            yield event, memory.messages(p, [by_seq[seq] for seq in p["memory"]])


def transcripts(snapshot: Snapshot) -> Sheet:
    def rows() -> Iterator[list[Any]]:
        for player in snapshot.throttle.through(snapshot.tx.state.players(snapshot.session.name)):
            for event, prompt in tries(snapshot, player):
                p = event.payload
                problem = "\n".join(filter(None, [p.get("problem"), p.get("note")])) or None
                yield [
                    *(player.session, player.number, player.agent, event.step),
                    *(scope_text(event.scope), p["try"], moment(p["at"]), *map(p.get, _CALL)),
                    *(prompt, *map(p.get, _RESULT), problem, *p["tokens"]),
                    *(p["cost"] and Decimal(p["cost"]), p["seconds"], p["cached"]),
                ]

    return Sheet([*_WHERE, *_CALL, "prompt", *_RESULT, "problem", *_USE], rows())
