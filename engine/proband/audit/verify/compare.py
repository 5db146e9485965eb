"""Compares the events that a run of study code logged with those that its replay writes."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any, NamedTuple

from proband.audit.verify.findings import Difference, where
from proband.core.ids import Pool
from proband.core.numbers import plain
from proband.core.position import Position
from proband.store import codec
from proband.store.events import Event, EventKind, ValueSource

RESULTS = (EventKind.SET, EventKind.PAID, EventKind.RECORDED, EventKind.SPOKE, EventKind.SHOWN)
"""The kinds of event that are a run's results. All others make up its path through the study."""
_LONGEST = 300
_PATH_DESCRIPTIONS = {
    EventKind.ARRIVED: "the page {at}",
    EventKind.HELD: "a hold before {at}",
    EventKind.QUEUED: "waiting at {at}",
    EventKind.ENDED: "the ending {status}",
    EventKind.MATCHED: "the group {seats}",
    EventKind.ASSIGNED: "the arm {arm}",
    EventKind.PARKED: "an error ({error})",
    EventKind.CLOCK_SET: "a clock for {at}",
    EventKind.SCHEDULED: "the wave {at} from {opens} to {closes}",
    EventKind.WAVE_ENDED: "the wave {at} as {status}, with the fee {fee}",
    EventKind.CLAIMED: "item {item} of {collection}",
    EventKind.CONTRIBUTED: "the contribution {values}",
}


class _Result(NamedTuple):
    """Identifies one result of a run, such as a variable or a payoff.

    `steers` is True if the flow may depend on it, as on an arm or a decision.
    """

    unit: str
    at: Position
    what: str
    steers: bool = False


class _Value(NamedTuple):
    """Holds a result as text, and the types in it. The text alone cannot tell 2 from Decimal(2)."""

    text: str
    types: str = ""


_MISSING = _Value("not there")


class Comparison:
    """Lists the differences between a logged run and its replay."""

    def __init__(self, logged: Sequence[Event], replayed: Sequence[Event]) -> None:
        self.differences: list[Difference] = []
        self.same_path = True
        """True if the replay took the logged path, so that the log's later inputs still fit."""
        if list(map(_comparable, logged)) == list(map(_comparable, replayed)):
            return
        paths = ([e for e in events if e.kind not in RESULTS] for events in (logged, replayed))
        fork = next((p for p in zip_longest(*paths) if _path_key(p[0]) != _path_key(p[1])), None)
        old, new = _results(logged), _results(replayed)
        # Once the paths part, everything differs. So compare only the units and positions that have
        # results in both.
        shared = {key[:2] for key in old} & {key[:2] for key in new}
        for key in {**old, **new}:
            was, now = old.get(key, _MISSING), new.get(key, _MISSING)
            if was != now and (fork is None or key[:2] in shared):
                self.same_path &= not key.steers
                # Name the types only if nothing else differs.
                texts = (
                    f"{one.text} ({one.types})" if was.text == now.text else one.text
                    for one in (was, now)
                )
                self._differ(key.unit, key.at, key.what, *texts)
        if fork:
            self.same_path = False
            before = logged[0].call or [None, logged[0].step]
            first = fork[0] or fork[1]
            self._differ(first.subject, Position(before[1]), "what followed", *map(_describe, fork))

    def _differ(self, unit: str, at: Position, what: str, old: str, new: str) -> None:
        self.differences.append(Difference(where(unit, at), what, *_shortened(old, new)))


def _comparable(event: Event) -> tuple[Any, ...]:
    """Return the parts of an event that a replay must reproduce."""
    return event.subject, event.kind, event.step, event.scope, codec.dumps(event.payload)


def _path_key(event: Event | None) -> tuple[Any, ...] | None:
    """Return the parts of an event that decide whether two runs took the same path.

    A completion code and a deadline count as results instead, because the same inputs can follow
    whatever they are.
    """
    if event is None:
        return None
    payload = {k: v for k, v in event.payload.items() if k not in ("code", "due", "clocks")}
    return _comparable(event._replace(payload=payload))


def _describe(event: Event | None) -> str:
    """Describe an event on a run's path for a message, such as "the arm gain"."""
    if event is None:
        return "nothing"
    names = {**event.payload, "at": Position(event.step, event.scope), "kind": event.kind}
    stratum = Pool.parse(event.payload.get("pool", "")).stratum
    words = _PATH_DESCRIPTIONS.get(EventKind(event.kind), "{kind} at {at}").format_map(names)
    return f"{words} (stratum {stratum[:6]})" if stratum else words


def _results(events: Sequence[Event]) -> dict[_Result, _Value]:
    """Return the results in a run's events, each with its value as text."""
    found: dict[_Result, _Value] = {}
    for event in events:
        p, unit, at = event.payload, event.subject, Position(event.step, event.scope)
        for what, value in _values(event):
            steers = event.kind == EventKind.SET and p["source"] != ValueSource.CODE
            found[_Result(unit, at, what, steers)] = value
        if event.kind == EventKind.PAID:
            key = _Result(unit, at, "the payoff")
            found[key] = _Value(
                plain(Decimal(found.get(key, _Value("0")).text) + Decimal(p["points"]))
            )
        elif event.kind == EventKind.RECORDED:
            key = _Result(unit, at, f'the record "{p["name"]}"')
            pairs = zip(found.get(key, _Value("")), _shown(p["row"]), strict=True)
            found[key] = _Value(*(" ".join(pair).strip() for pair in pairs))
    return found


def _values(event: Event) -> Iterator[tuple[str, _Value]]:
    """Yield a description and the text of each value that an event sets."""
    p = event.payload
    if event.kind == EventKind.SET:
        word = "the decision " if p["source"] == ValueSource.DECISION else ""
        yield from ((f'{word}"{name}"', _shown(value)) for name, value in p["values"].items())
    elif event.kind == EventKind.SPOKE:
        yield "the language", _Value(p["language"])
    elif event.kind == EventKind.ENDED:
        yield "the code", _shown(p["code"])
    elif event.kind == EventKind.CLOCK_SET:
        yield "the time allowed", _Value(f"{p['due'] - event.time:.3f} s")


def _shown(stored: Any) -> _Value:
    """Return a stored value as text, to be compared and shown.

    The names of the author's classes are left out, because they depend on the study's folder.
    """

    def tidy(data: Any) -> Any:
        if isinstance(data, list):
            return [tidy(part) for part in data]
        if isinstance(data, dict):
            return tidy(data["v"]) if "$" in data else {k: tidy(v) for k, v in data.items()}
        return data

    is_decimal = isinstance(stored, dict) and stored.get("$") == "decimal"
    return _Value(plain(Decimal(stored["v"])) if is_decimal else repr(tidy(stored)), _types(stored))


def _types(data: Any) -> str:
    """Name the type of a stored value and of its parts, as in "tuple of [int, decimal]"."""
    name = type(data).__name__
    if isinstance(data, dict) and "$" in data:
        name, data = data["$"], data["v"]
    parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return f"{name} of [{', '.join(map(_types, parts))}]" if parts else name


def _shortened(old: str, new: str) -> Iterator[str]:
    """Yield both texts. Long ones are cut, and start shortly before their first difference."""
    same = next((i for i, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
    start = max(0, same - 40) if max(len(old), len(new)) > _LONGEST else 0
    for text in (old, new):
        end = start + _LONGEST
        yield f"{'…' * bool(start)}{text[start:end]}{'…' * (len(text) > end)}"
