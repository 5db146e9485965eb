"""Reads the answers out of a model's reply, which is JSON or else lines such as "q2: 5".

The parser never guesses. If a reply could mean two things, it raises `UnclearReply`. The messages
of those errors are sent to the model, so they are part of the prompts.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from proband.agents.llm.questionnaire import (
    MOVE,
    PRESS,
    REASONS,
    AnswerSlot,
    Button,
    Questionnaire,
    quote,
)

_THINKING = "think|thinking|thought|reasoning"
_THOUGHTS = re.compile(rf"(?is)\A.*</(?:{_THINKING})>")
_OPEN_THOUGHT = re.compile(rf"(?i)<(?:{_THINKING})>")
_MARKUP = " \t*_`#>-"
_TRIM = " \t*_`#\"'“”‘’«»"
_ANSWER = r"(?:my |final |my final )?(?:choice|answer|decision|response)"
_REASONS = r"reasons?|reasoning|explanation"
# No list could hold every word that changes an answer's meaning. So the next patterns list the
# harmless words, and any other word beside an option or a number makes the reply unclear.
_CHOOSING = r"choose|chose|pick|select|go with|go for|vote for"
_FILLER = re.compile(
    rf"(?i)\b({_CHOOSING}|i['’]ll|i|will|to|my|the|final|is|it|answer|choice|decision"
    r"|option|project|plan|button|letter|number)\b"
)
_LEAD_IN = re.compile(
    r"(?i)\b(sure|ok|okay|so|therefore|here['’]s|here|are|answers|reply|response|json|object"
    r"|in|as|format|requested)\b"
)
_HEADING = re.compile(rf"(?i)\b{_ANSWER}[*_]* *:[\s*_]*(```\w*\s*)?\Z")
_UNITS = re.compile(r"(?i)[$€£]|\b(point|token|coin|dollar|euro)s?\b")
_DOUBT = re.compile(
    r"(?i)\b(not|cannot|never|no|neither|nor|either|or|unless|maybe|perhaps|except|but|however"
    r"|actually|instead|rather|wait|correction|change|ignore|scratch|kidding|example|wrong"
    r"|mistake|oops|sorry|opposite|other|reflection|second thoughts?)\b|n['’]t"
)
_EXCUSE = re.compile(r"(?i)\b(apolog\w+|unable|refuse|decline|unfortunately|error|AI|model)\b")
_NUMBER = re.compile(r"[-−]?\d+(?:[.,]\d+)*")
_JSON_ONLY = "Reply with the JSON object alone."
_MAX_BRACES = 200


class UnclearReply(Exception):
    """Signals that a reply has no clear answer. The message tells the model what is wrong."""


@dataclass(frozen=True)
class ParsedReply:
    """Holds the button that the model pressed, its answers and any reasons that it gave."""

    button: Button
    answers: Sequence[tuple[AnswerSlot, Any]]
    """A chosen option appears as its value, not its label. Unanswered questions are left out."""
    reasons: str | None = None


def parse(reply: str, questionnaire: Questionnaire) -> ParsedReply:
    """Return what the reply answers to the questionnaire, or raise `UnclearReply`."""
    text = _THOUGHTS.sub("", reply).strip()
    if not text:
        raise UnclearReply("It was empty.")
    if _OPEN_THOUGHT.search(text):
        raise UnclearReply("It ended before its thinking did.")
    keys = [slot.key for button in questionnaire.buttons for slot in button.slots]
    given, prose = _from_json(text, {*keys, PRESS})
    surrounding = []
    for place, part in enumerate(prose):
        labelled, before, after = _from_lines(part, questionnaire, keys)
        for key, values in labelled.items():
            given.setdefault(key, []).extend(values)
        surrounding += [(before, place > 0), *((one, True) for one in after)]
    if len(prose) == 1 and not given.keys() - {REASONS}:
        given, surrounding = _from_bare(text, questionnaire), []
    if not given:
        raise UnclearReply("It had none of the keys that were asked for.")
    button = questionnaire.buttons[0]
    if questionnaire.has_choice:
        labels = [button.label for button in questionnaire.buttons]
        label = _single_value(
            PRESS, [_parse_option(PRESS, one, labels) for one in given.get(PRESS, ())]
        )
        button = questionnaire.buttons[labels.index(label)]
        _require_no_contradiction(surrounding, [one for one in labels if one != label])
    answers = []
    for slot in button.slots:
        value = _single_value(
            slot.key, [_parse_value(slot, one) for one in given.get(slot.key, [None])]
        )
        if slot.key not in given and (unknown := given.keys() - {*keys, PRESS, REASONS}):
            raise UnclearReply(f'It had the key {quote(min(unknown)[:40])}, but not "{slot.key}".')
        _require_no_contradiction(surrounding, _other_answers(slot, value, surrounding))
        if value is not None:
            answers.append((slot, value))
    reasons = next((one for one in given.get(REASONS, ()) if isinstance(one, str)), None)
    return ParsedReply(button, answers, reasons)


def _single_value(key: str, values: list[Any]) -> Any:
    """Return the value given for a key. Raise an error if there is none, or if they differ."""
    if not values:
        raise UnclearReply(f'"{key}" was missing.')
    if any(value != values[0] for value in values):
        raise UnclearReply(f'It gave several different answers to "{key}". Give one.')
    return values[0]


def _other_answers(
    slot: AnswerSlot, value: Any, surrounding: Sequence[tuple[str, bool]]
) -> list[str]:
    """Return the answers that would contradict `value`: other options, or other numbers."""
    if slot.options:
        chosen = value if slot.wanted.schema["type"] == "array" and value else [value]
        return [label for label, one in slot.options.items() if one not in chosen]
    if slot.wanted.schema["type"] in ("integer", "number"):
        return list({n for text, _ in surrounding for n in _NUMBER.findall(text)} - {str(value)})
    return []


def _require_no_contradiction(
    surrounding: Sequence[tuple[str, bool]], others: Sequence[str]
) -> None:
    """Raise an error if the text around an answer puts that answer in doubt.

    `surrounding` pairs each piece of text with whether it follows the answer. Text before the
    answer may discuss the `others`, but not choose one. Text after it may neither name one nor
    contain a word of doubt, such as "however".
    """
    other = "|".join(
        re.escape(one) if len(one) == 1 else f"(?i:{re.escape(one)})" for one in others
    )
    named = rf"(?<!\w)(?:{other or '(?!)'})(?:ing|ed|s)?(?!\w)"
    chosen = rf"(?i:\bI(?: will|['’]ll)? (?:{_CHOOSING}))\W+(?:\w+\W+)?{named}"
    for text, follows in surrounding:
        if (_DOUBT.search(text) or re.search(named, text)) if follows else re.search(chosen, text):
            raise UnclearReply(f"The text around its answer put that in doubt. {_JSON_ONLY}")


def _require_neutral_lead_in(before: str) -> None:
    """Raise an error if the answer completes a sentence, because it may then be a quotation.

    "Here is my answer: ..." is accepted, and "A cheat would say: ..." is not.
    """
    before = re.sub(r"```\w*", "", before)
    line = before.rpartition("\n")[2]
    if not line.strip(_MARKUP) and before.rstrip(_MARKUP + "\n").endswith(":"):
        line = before.rstrip(_MARKUP + "\n").rpartition("\n")[2]
    if not _is_only_filler(_LEAD_IN.sub("", re.split(r"[.!] ", line)[-1]).strip(_MARKUP)):
        raise UnclearReply(f"Its answer was part of a sentence. {_JSON_ONLY}")


class _JsonObject(dict[str, Any]):
    """Holds a JSON object, and keeps every value of a repeated key in `pairs`."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_DECODER = json.JSONDecoder(
    object_pairs_hook=_JsonObject, parse_float=Decimal, parse_constant=str, strict=False
)


def _from_json(text: str, keys: set[str]) -> tuple[dict[str, list[Any]], list[str]]:
    """Find the JSON objects that hold answers. Return each key's values, and the text between."""
    given: dict[str, list[Any]] = {}
    start, done, prose = text.find("{"), 0, list[str]()
    for _ in range(_MAX_BRACES):
        if start < 0:
            return given, [*prose, text[done:]]
        try:
            found, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            pairs = list(_flatten(found))
            if any(key in keys or key == REASONS for key, _ in pairs):
                _require_neutral_lead_in(text[done:start])
                prose.append(_HEADING.sub("", text[done:start]))
                done = end
                for key, value in pairs:
                    given.setdefault(key, []).append(value)
        start = text.find("{", end)
    raise UnclearReply(f"It had too many braces. {_JSON_ONLY}")


def _flatten(found: _JsonObject) -> Iterator[tuple[str, Any]]:
    """Yield an object's keys in lower case with their values, including those inside "move"."""
    for key, value in found.pairs:
        key = key.strip().lower()
        if key == MOVE:
            yield from _flatten(value) if isinstance(value, _JsonObject) else [(PRESS, value)]
        else:
            yield key, value


def _only_question(questionnaire: Questionnaire) -> AnswerSlot | None:
    """Return the page's question if it has exactly one, and no choice of buttons."""
    slots = [slot for slot in questionnaire.buttons[0].slots if not slot.suffix]
    return slots[0] if len(slots) == 1 and not questionnaire.has_choice else None


def _from_lines(
    text: str, questionnaire: Questionnaire, keys: Sequence[str]
) -> tuple[dict[str, list[Any]], str, list[str]]:
    """Find lines such as "q2: 5" or "Choice: Red".

    Return each key's values, the text before the first such line, and the texts after them.
    """
    only, own = (
        _only_question(questionnaire),
        "|".join([*sorted(keys, key=len, reverse=True), PRESS]),
    )
    names = "|".join([own, MOVE, _ANSWER, _REASONS])
    start = rf"(?:^|(?<=[.!] ))[{re.escape(_MARKUP)}\[\"]*"
    marks = list(re.finditer(rf"(?im){start}({names})[*_\]\"]* *[:=]", text))
    free_text = {
        s.key for button in questionnaire.buttons for s in button.slots if _is_free_text(s)
    }
    given: dict[str, list[Any]] = {}
    before, after = text[: marks[0].start()] if marks else text, []
    for mark, end in zip(marks, [*(m.start() for m in marks[1:]), len(text)], strict=False):
        name, body = mark[1].lower(), text[mark.end() : end].lstrip("*_").strip()
        if re.fullmatch(_REASONS, name):
            if free_text & given.keys() and not questionnaire.reasons:
                raise UnclearReply(f"It was not plain where a written answer ends. {_JSON_ONLY}")
            given.setdefault(REASONS, []).append(body)
            continue
        if re.fullmatch(_ANSWER, name):
            is_suspect = "answer" not in name or _DOUBT.search(body) or _EXCUSE.search(body)
            name = only.key if only else PRESS
            if name in free_text and is_suspect:  # A refusal could pass for free text.
                raise UnclearReply(f'"{name}" was missing.')
        if mark is marks[0]:
            _require_neutral_lead_in(before)
        if name not in free_text:
            body, _, rest = body.partition("\n")
            after.append(rest)
        elif re.search(rf"(?i)\n\s*\n|\b({own})\W{{0,3}}[:=]", body):
            raise UnclearReply(f"It was not plain where a written answer ends. {_JSON_ONLY}")
        given.setdefault(PRESS if name == MOVE else name, []).append(body)
    return given, before, after


def _from_bare(text: str, questionnaire: Questionnaire) -> dict[str, list[Any]]:
    """Read a reply that is only an option or a number, if the page has a single question."""
    only, bare = _only_question(questionnaire), _trimmed(text)
    if only and (_exact_label(bare, only.options) if only.options else _NUMBER.fullmatch(bare)):
        return {} if _is_free_text(only) else {only.key: [bare]}
    return {}


def _trimmed(text: str) -> str:
    return text.lstrip(_TRIM).rstrip(_TRIM + ".!,")


def _is_free_text(slot: AnswerSlot) -> bool:
    return slot.wanted.schema["type"] == "string" and not slot.options


def _parse_value(slot: AnswerSlot, given: Any) -> Any:
    """Convert what the model gave to the type that the question needs. None means no answer."""
    kind = slot.wanted.schema["type"]
    is_null = isinstance(given, str) and _trimmed(given).lower() in ("", "null")
    if given is None or (is_null and not _exact_label(given, slot.options)):
        return None
    if slot.options and kind == "array":
        if isinstance(given, str):
            given = (
                [given]
                if _exact_label(given, slot.options)
                else re.split(r"[,;>]", given.strip("[]. "))
            )
        parts = given if isinstance(given, list) else [given]
        return [slot.options[_parse_option(slot.key, one, slot.options)] for one in parts]
    if slot.options:
        return slot.options[_parse_option(slot.key, given, slot.options)]
    if kind in ("integer", "number"):
        return _parse_number(slot, given)
    if kind == "boolean" and not isinstance(given, bool):
        return _parse_option(slot.key, given, ("true", "yes", "false", "no")) in ("true", "yes")
    if kind == "string" and type(given) in (int, Decimal):
        return str(given)
    _require_shape(slot.key, given, slot.wanted.schema)
    return given


def _require_shape(key: str, value: Any, schema: Mapping[str, Any]) -> None:
    kinds: dict[str, Any] = {"string": str, "boolean": bool, "array": list, "object": dict}
    if not isinstance(value, kinds.get(schema["type"], int | Decimal)):
        raise UnclearReply(f'"{key}" was not of the type {schema["type"]}.')
    for part in value if schema["type"] == "array" else ():
        _require_shape(key, part, schema["items"])
    for name, inner in schema.get("properties", {}).items():
        _require_shape(f"{key}.{name}", value.get(name), inner)


def _exact_label(text: str, labels: Iterable[str]) -> str | None:
    """Return the one label that equals the text, if need be ignoring case and markup."""
    for plain in (str, lambda t: _trimmed(t).casefold()):
        if len(found := [label for label in labels if plain(label) == plain(text)]) == 1:
            return found[0]
    return None


def _parse_option(key: str, given: Any, labels: Iterable[str]) -> str:
    """Return the label that the model chose. Filler may surround it, as in "I choose Red"."""
    text = given if isinstance(given, str) else quote(given) if type(given) is bool else str(given)
    if label := _exact_label(text, labels):
        return label
    named, rest = set(), text if isinstance(given, str) else ""
    for label in sorted(labels, key=len, reverse=True):  # "Strongly agree" before "Agree".
        case = 0 if len(label) == 1 else re.IGNORECASE  # "a" is a word, and "A" an option.
        pattern = rf"(?<![\w-])(?<![.,]){re.escape(label)}(?![\w-]|[.,]\d)"
        pattern += r"(?! +[a-z])" if label in ("A", "I") else ""  # These also begin sentences.
        rest, count = re.subn(pattern, " ", rest, flags=case)
        named |= {label} if count else set()
    if len(named) != 1 or not _is_only_filler(rest):
        raise UnclearReply(f'"{key}" was not exactly one of {", ".join(map(quote, labels))}.')
    return named.pop()


def _parse_number(slot: AnswerSlot, given: Any) -> Any:
    """Return the one number that the model gave. A unit or filler words may surround it."""
    key = slot.key
    if type(given) in (int, Decimal) and abs(Decimal(given).adjusted()) < 40:
        return given
    found = _NUMBER.findall(given) if isinstance(given, str) else []
    if (
        len(found) != 1
        or found[0].count(".") > 1
        or "," in found[0]
        or re.search(r"(?<!\d)\.\d", given)
    ):
        raise UnclearReply(f'"{key}" was not one number. Write it in digits, without commas.')
    rest, row = _NUMBER.sub(" ", given, 1), slot.row
    if row and row.unit:
        rest = rest.replace(row.unit, " ", 1)
    if row and re.search(r"(?i)%|percent", row.label):
        rest = rest.replace("%", " ", 1)
    if not _is_only_filler(_UNITS.sub(" ", rest)):
        raise UnclearReply(f'"{key}" was not just a number.')
    return Decimal(found[0].replace("−", "-"))


def _is_only_filler(rest: str) -> bool:
    """Return True if the text has only punctuation and words that cannot change an answer."""
    return not _FILLER.sub("", rest).strip(_TRIM + "\r\n.,:!()[]")


def without_thoughts(reply: str) -> str:
    """Return the reply without its `<think>` part, or "" if that part was never closed."""
    text = _THOUGHTS.sub("", reply)
    return "" if _OPEN_THOUGHT.search(text) else text.strip()
