"""Reads a model's reply: JSON, or failing that, labelled lines. It never guesses."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from proband.agents.paper import MOVE, PRESS, REASONS, Button, Paper, Slot, quote

_THOUGHTS = re.compile(r"(?s)\A.*</think>")
_MARKUP = " \t*_`#>-"
_TRIM = _MARKUP.replace("-", "") + "\"'“”‘’«».!,"
_ANSWER = r"(?:my |final |my final )?(?:choice|answer|decision|response)"
_REASONS = r"reasons?|reasoning|explanation"
_HEDGE = re.compile(
    r"\b(not|never|no|neither|nor|either|or|if|unless|than|maybe|except)\b|n['’]t|\?", re.I
)
_NUMBER = re.compile(r"[-−]?\d+(?:[.,]\d+)*")
_MOST_WORDS_AROUND = 6
_MOST_BRACES = 200


class Unclear(Exception):
    """Its message tells the model what is wrong."""


@dataclass(frozen=True)
class Reading:
    button: Button
    answers: Sequence[tuple[Slot, Any]]
    """Options are values again. A question that is left open is not among them."""
    reasons: str | None = None


def read(reply: str, paper: Paper) -> Reading:
    text = _THOUGHTS.sub("", reply).strip()
    if not text:
        raise Unclear("It was empty.")
    keys = [slot.key for button in paper.buttons for slot in button.slots]
    given = _from_json(text, {*keys, PRESS}) or _from_lines(text, paper, keys)
    if not given:
        raise Unclear("It had none of the keys that were asked for.")
    button = paper.buttons[0]
    if paper.has_choice:
        labels = [button.label for button in paper.buttons]
        label = _agreed(PRESS, [_option(PRESS, one, labels) for one in given.get(PRESS, ())])
        button = paper.buttons[labels.index(label)]
    answers = []
    for slot in button.slots:
        value = _agreed(slot.key, [_value(slot, one) for one in given.get(slot.key, [None])])
        if value is not None:
            answers.append((slot, value))
    reasons = next((one for one in given.get(REASONS, ()) if isinstance(one, str)), None)
    return Reading(button, answers, reasons)


def _agreed(key: str, values: list[Any]) -> Any:
    if not values:
        raise Unclear(f'"{key}" was missing.')
    if any(value != values[0] for value in values):
        raise Unclear(f'It gave several different answers to "{key}". Give one.')
    return values[0]


class _Pairs(dict[str, Any]):
    """An object that keeps a key which comes twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_DECODER = json.JSONDecoder(
    object_pairs_hook=_Pairs, parse_float=Decimal, parse_constant=str, strict=False
)


def _from_json(text: str, keys: set[str]) -> dict[str, list[Any]]:
    """Every value of each key, in all the objects in the text."""
    given: dict[str, list[Any]] = {}
    start = text.find("{")
    for _ in range(_MOST_BRACES):
        if start < 0:
            break
        try:
            found, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            for key, value in _flat(found):
                given.setdefault(key, []).append(value)
        start = text.find("{", end)
    return given if keys & given.keys() else {}


def _flat(found: _Pairs) -> Iterator[tuple[str, Any]]:
    for key, value in found.pairs:
        key = key.strip().lower()
        if key == MOVE:
            yield from _flat(value) if isinstance(value, _Pairs) else [(PRESS, value)]
        else:
            yield key, value


def _from_lines(text: str, paper: Paper, keys: Sequence[str]) -> dict[str, list[Any]]:
    """Lines such as "q2: 5". With a single question, "Choice: ..." too, or the bare answer."""
    slots = [slot for slot in paper.buttons[0].slots if not slot.is_remark]
    only = slots[0] if len(slots) == 1 and not paper.has_choice else None
    names = "|".join([*sorted(keys, key=len, reverse=True), PRESS, MOVE, _ANSWER, _REASONS])
    marks = list(
        re.finditer(rf"(?im)(?:^|(?<=[.!] ))[{_MARKUP}\[\"]*({names})[*_\]\"]* *[:=]", text)
    )
    given: dict[str, list[Any]] = {}
    for mark, end in zip(marks, [*(m.start() for m in marks[1:]), len(text)], strict=False):
        name, body = mark[1].lower(), text[mark.end() : end].lstrip("*_").strip()
        if re.fullmatch(_ANSWER, name):
            name = only.key if only else PRESS
        name = REASONS if re.fullmatch(_REASONS, name) else PRESS if name == MOVE else name
        written = any(s.key == name and _is_written(s) for b in paper.buttons for s in b.slots)
        given.setdefault(name, []).append(
            body if written or name == REASONS else body.partition("\n")[0]
        )
    if given.keys() - {REASONS}:
        return given
    # An apology or an error could pass for a written answer, so that needs its label.
    bare = text.strip(_TRIM)
    if only and (_exact(bare, only.options) if only.options else _NUMBER.fullmatch(bare)):
        return {} if _is_written(only) else {only.key: [bare]}
    return {}


def _is_written(slot: Slot) -> bool:
    return slot.wanted.schema["type"] == "string" and not slot.options


def _value(slot: Slot, given: Any) -> Any:
    kind = slot.wanted.schema["type"]
    is_null = isinstance(given, str) and given.strip(_TRIM).lower() in ("", "null")
    if given is None or (is_null and not _exact(given, slot.options)):
        return None
    if slot.options and kind == "array":
        if isinstance(given, str):
            given = (
                [given] if _exact(given, slot.options) else re.split(r"[,;>]", given.strip("[]. "))
            )
        parts = given if isinstance(given, list) else [given]
        return [slot.options[_option(slot.key, one, slot.options)] for one in parts]
    if slot.options:
        return slot.options[_option(slot.key, given, slot.options)]
    if kind in ("integer", "number"):
        return _number(slot.key, given)
    if kind == "boolean" and not isinstance(given, bool):
        return _option(slot.key, given, ("true", "yes", "false", "no")) in ("true", "yes")
    if kind == "string" and type(given) in (int, Decimal):
        return str(given)
    _need_shape(slot.key, given, slot.wanted.schema)
    return given


def _need_shape(key: str, value: Any, schema: Mapping[str, Any]) -> None:
    kinds: dict[str, Any] = {"string": str, "boolean": bool, "array": list, "object": dict}
    if not isinstance(value, kinds.get(schema["type"], int | Decimal)):
        raise Unclear(f'"{key}" was not of the type {schema["type"]}.')
    for part in value if schema["type"] == "array" else ():
        _need_shape(key, part, schema["items"])
    for name, inner in schema.get("properties", {}).items():
        _need_shape(f"{key}.{name}", value.get(name), inner)


def _exact(text: str, labels: Iterable[str]) -> str | None:
    for plain in (str, lambda t: t.strip(_TRIM).casefold()):
        if len(found := [label for label in labels if plain(label) == plain(text)]) == 1:
            return found[0]
    return None


def _option(key: str, given: Any, labels: Iterable[str]) -> str:
    """The label itself, or a few plain words around exactly one label."""
    text = given if isinstance(given, str) else quote(given) if type(given) is bool else str(given)
    if label := _exact(text, labels):
        return label
    named, rest = set(), text if isinstance(given, str) else ""
    for label in sorted(labels, key=len, reverse=True):  # "Strongly agree" before "Agree".
        case = 0 if len(label) == 1 else re.IGNORECASE  # "a" is a word, and "A" an option.
        pattern = rf"(?<![\w-])(?<!\d[.,]){re.escape(label)}(?![\w-]|[.,]\d)"
        rest, count = re.subn(pattern, " ", rest, flags=case)
        named |= {label} if count else set()
    if len(named) != 1 or not _is_plain(rest):
        raise Unclear(f'"{key}" was not exactly one of {", ".join(map(quote, labels))}.')
    return named.pop()


def _number(key: str, given: Any) -> Any:
    if type(given) in (int, Decimal) and abs(Decimal(given).adjusted()) < 40:
        return given
    found = _NUMBER.findall(given) if isinstance(given, str) else []
    if (
        len(found) != 1
        or found[0].count(".") > 1
        or "," in found[0]
        or re.search(r"(?<!\d)\.\d", given)
    ):
        raise Unclear(f'"{key}" was not one number. Write it in digits, without commas.')
    if (
        not re.fullmatch(r"[^\w/%]*([^\W\d]+[^\w/]*)?|\s*%\W*", rest := _NUMBER.sub("", given, 1))
        or not _is_plain(rest)
        or re.search(r"(?i)\b(k|m|thousand|hundred|million)\b", rest)
    ):
        raise Unclear(f'"{key}" was not just a number.')
    return Decimal(found[0].replace("−", "-"))


def _is_plain(rest: str) -> bool:
    return len(rest.split()) <= _MOST_WORDS_AROUND and not _HEDGE.search(rest)
