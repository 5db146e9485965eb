"""Reads the lists of options that an author gives, and puts options into the order shown."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from typing import Any

from proband.core.errors import UsageError, did_you_mean
from proband.study.forms.view import Option
from proband.study.keys import as_list, key_text, refuse_repeats
from proband.study.text.renderer import Renderer

REVERSE = "reverse"

Pairs = list[tuple[Any, Any]]
"""Holds the value and the label of each option."""


def option_pairs(options: Any, argument: str = "options=") -> Pairs:
    """Check a list of options, or a dict from value to label, and return them as pairs."""
    if isinstance(options, Mapping):
        pairs = list(options.items())
    else:
        values = as_list(options, argument)
        if values and all(
            isinstance(v, tuple | list) and [*map(type, v[1:])] == [str] for v in values
        ):
            raise UsageError(
                f"has a list of pairs for {argument}.\n"
                "Give a dict from value to label: dict(pairs)."
            )
        pairs = [(v, v.value if isinstance(v, Enum) else v) for v in values]
    refuse_repeats([value for value, _ in pairs], "option")
    if not pairs:
        raise UsageError("has no options.\nGive it some, or hide it with show_if=.")
    if not all(key_text(value).strip() for value, _ in pairs):
        raise UsageError("has a blank option.\nTo allow no answer, use required=False.")
    return pairs


def token_of(value: object) -> str:
    """Return the text that a form sends for an option with this value."""
    # Browsers rewrite line breaks in what they send.
    return key_text(value).replace("\r", "%0D").replace("\n", "%0A")


def some_of(options: Pairs | None, given: Any, argument: str, what: str = "options") -> list[Any]:
    """Check an argument that names some of the options, such as `pinned=`, and return its values.

    `options` is None if a function gives them. Any value may then be among them.
    """
    values = as_list(given, argument)
    refuse_repeats(values, f"value in {argument}")
    if options is None:
        return values
    known = [option for option, _ in options]
    for value in (value for value in values if value not in known):
        meant = [option for option, label in options if str(value) in (label, key_text(option))]
        hint = did_you_mean(str(value), map(key_text, known), f"They are {known!r:.200}.")
        cure = f"\nGive the value that is stored: {meant[0]!r}." if meant else hint
        raise UsageError(f"has {value!r} in {argument}, which is none of its {what}.{cure}")
    return values


def is_reversed(renderer: Renderer) -> bool:
    """Return True for the half of all players who get every `shuffle="reverse"` turned round."""
    return renderer.source.draw_once(REVERSE).random() < 0.5


def arranged(
    options: Sequence[Option],
    shuffle: bool | str,
    pinned: Collection[Any],
    name: str,
    renderer: Renderer,
) -> tuple[Option, ...]:
    """Return the options of the field `name` in this player's order. Pinned ones do not move."""
    free = [option for option in options if option.value not in pinned]
    if shuffle == REVERSE:
        free = free[::-1] if is_reversed(renderer) else free
    elif shuffle:
        # A draw per option keeps the order of the others when the list changes.
        free.sort(key=lambda option: renderer.source.draw(f"{name}:{option.token}").random())
    moved = iter(free)
    return tuple(option if option.value in pinned else next(moved) for option in options)
