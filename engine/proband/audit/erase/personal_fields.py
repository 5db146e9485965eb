"""Works out how each event changes when all labels and personal fields are erased."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from proband.audit.erase.redaction import (
    Change,
    Payload,
    Redaction,
    change,
    emptied,
    masked,
)
from proband.audit.erase.text_search import LONG, texts_in
from proband.core.ids import SESSION, field_of, player_key
from proband.store.events import Event, EventKind
from proband.store.queries.state import SessionState
from proband.store.transaction import Transaction

_PANEL_IDS = ("PROLIFIC_PID", "SESSION_ID", "workerId", "assignmentId", "participantId")
_SIGNED_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")
"""Matches a JSON Web Token. Prolific's holds the participant's IDs, in base64."""
_SHORTEST_ID = 5


class PersonalFields(Redaction):
    """Removes everyone's labels and personal fields, and masks copies of them.

    It must be given the events in order, because it learns from each what to mask in later ones.
    """

    def __init__(self, tx: Transaction, session: SessionState, all_params: bool = True) -> None:
        """Prepare the redaction of one session.

        Link parameters that identify a participant are always removed. If `all_params` is False, so
        is every parameter that the study does not name.
        """
        super().__init__(tx, session)
        self.fields = {v.name for v in self.codebook.variables if v.personal}
        self._all_params = all_params
        self._known = defaultdict[str, set[str]](set)
        """Maps each unit to the personal texts that it may have seen or copied."""
        self._labels: dict[int | None, str] = {}

    def changes(self, events: Callable[[], Iterable[Event]]) -> Iterator[Change]:
        """Return the events that must change, each with its new payload."""
        return filter(None, (change(event, self.redacted(event)) for event in events()))

    def redacted(self, event: Event) -> Payload:
        """Return the event's payload without personal data, and note what to mask later."""
        payload = event.payload
        self.note_joining(event)
        if event.kind == EventKind.IDENTIFIED:
            return self._anonymous(event) if "params" in payload else payload
        if event.kind == EventKind.MATCHED:
            self._share(event.subject, *(player_key(number) for number, _ in payload["seats"]))
        elif event.kind == EventKind.INHERITED:
            self._known[event.subject] = self._known[payload["from"]]
        elif event.personal and not payload.keys() & {"values", "typed"}:
            # This is an error, or the reason for a correction.
            return emptied(event)
        personal = {*self.fields, *payload.get("personal_values", ())}
        for part in {"values", "typed"} & payload.keys():
            values = payload[part]
            # A contribution's one value has a fixed name, and is no field's.
            names = () if event.kind == EventKind.CONTRIBUTED else values
            removed = [name for name in names if field_of(name) in personal]
            self._add_texts(event, texts_in([values[name] for name in removed]))
            payload = payload | {part: {n: v for n, v in values.items() if n not in removed}}
        short = None if event.subject == SESSION else self._known.get(event.subject, ())
        mask, own = partial(self.masks.mask, short=short), partial(self._without_label, event)
        return masked(event.kind, payload, mask, mask, self.typed(event), own)

    def _without_label(self, event: Event, text: str) -> str:
        """Mask a participant's label in their own text. People are often asked to paste it."""
        label = self._labels.get(event.owner, "")
        is_there = len(label) >= LONG and label in text
        return text.replace(label, self.masks.replacement(label)) if is_there else text

    def _share(self, *units: str) -> None:
        """Let a group and its members share one set of known texts from here on."""
        shared = {text for unit in units for text in self._known.get(unit, ())}
        self._known.update(dict.fromkeys(units, shared))

    def _anonymous(self, event: Event) -> Payload:
        """Return an IDENTIFIED event's payload without the label and identifying parameters."""
        payload = event.payload
        label, params = payload["label"] or "", payload["params"]
        kept = {
            name: value
            for name, value in params.items()
            if name not in (*payload["by"], *_PANEL_IDS) and not _SIGNED_TOKEN.fullmatch(value)
            if len(label) < _SHORTEST_ID or label.lower() not in value.lower()
            if self._all_params
            or self.author_texts.has_value(name)
            or self.author_texts.has(f"params.{name}")
        }
        self._labels[event.owner] = label
        self._add_texts(
            event, [label, *(v for n, v in params.items() if n not in kept and len(v) >= LONG)]
        )
        return payload | {"label": None, "params": kept}

    def _add_texts(self, event: Event, texts: Iterable[str]) -> None:
        """Mask these texts from here on, and note that the event's subject knows them."""
        for text in texts:
            self._known[event.subject] |= self.masks.add(text)
