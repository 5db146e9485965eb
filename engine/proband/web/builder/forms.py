"""Converts between an item's values in `study.json` and the text in the builder's form.

Each option of the item's type names a control, such as "number" or "table", which decides how its
text is read. The input for the option `title` is named `v.title`.
"""

import re
from decimal import Decimal
from typing import Any

from babel import UnknownLocaleError
from babel.numbers import get_decimal_symbol
from flask import request

from proband.core.errors import ProbandError
from proband.study.builder_options import Argument
from proband.study.built.document import JsonItem, type_of

_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,13})(?:\.[0-9]{1,12})?|\.[0-9]{1,12})")
_NUMBER_WITH_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}(?:\.[0-9]{1,12})?")
_ONE_OR_A_THOUSAND = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_CODE = re.compile(r"[\w.-]+")
_CODE_AND_LABEL = re.compile(rf"({_CODE.pattern})(?: = |(?<=[0-9]) ?= ?)(.+)")


def form_text(name: str) -> str:
    """Return what was typed into an input, without outer spaces and with Unix line breaks."""
    return request.form.get(name, "").replace("\r\n", "\n").strip()


def form_integer(name: str, description: str) -> int | None:
    """Return the whole number in an input, or None if it is empty. Errors quote `description`."""
    if not (text := form_text(name)):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ProbandError(f'"{text[:40]}" does not fit {description}.\nGive a whole number.')
    return int(text)


def value_text(value: object) -> str:
    """Return a value as text. A float is written without an exponent, as in 0.00001."""
    return f"{Decimal(repr(value)):f}" if isinstance(value, float) else str(value)


def option_text(option: Argument, entry: JsonItem) -> str:
    """Return the text for an option's input. A list has one line for each element."""
    value = entry.get(option.name)
    if not isinstance(value, list):
        return "" if value is None else value_text(value)
    if option.control == "options" and _needs_no_codes(value):
        value = [label for _, label in value]
    return "\n".join(" = ".join(map(value_text, v if isinstance(v, list) else [v])) for v in value)


def _needs_no_codes(options: list[Any]) -> bool:
    """Return True for pairs that their labels alone give, such as `1,000` and `More than that`.

    Written with a code, the second of these could not be read back.
    """
    if not all(isinstance(pair, list) and isinstance(pair[1], str) for pair in options):
        return False
    has_words = any(not _CODE.fullmatch(value_text(code)) for code, _ in options)
    return has_words and all(code == _number_or_text(label) for code, label in options)


def apply_form(entry: JsonItem, language: str) -> list[str]:
    """Copy the inputs that were changed into `entry`, and return their names.

    All else stays as the file has it. `language` is the study's.
    """
    changed = []
    for option in type_of(entry).options:
        name = f"v.{option.name}"
        value: Any
        old = entry.get(option.name)
        if option.control == "table":
            value = _read_table(option, old or option.start, language)
        elif name not in request.form:
            continue
        elif option.control == "flag":
            ticked = "on" in request.form.getlist(name)
            value = None if ticked == bool(option.default) else ticked
        elif option.control == "pick":
            value = _picked(option, request.form.getlist(name)[-1], old)
        elif form_text(name) == _as_submitted(option, option_text(option, entry)):
            continue
        else:
            value = _parse_value(option, form_text(name), language)
        if option.control == "table" and not old and value == option.start and not option.needed:
            continue
        if value is None:
            entry.pop(option.name, None)
        else:
            entry[option.name] = value
        if option.control == "table" and old:
            cells = ((r, c) for r, row in enumerate(old) for c in range(len(row)))
            changed += [f"{name}.{r}.{c}" for r, c in cells if value[r][c] != old[r][c]]
        elif value != old:
            changed.append(name)
    return changed


def pick_text(value: str | bool) -> str:
    """Return what the form sends for one value of a "pick"."""
    return value if isinstance(value, str) else "on" if value else "off"


def _picked(option: Argument, text: str, old: Any) -> Any:
    """Return the value that was picked, or None for the default unless the file spells that out."""
    value = next((one for one in option.among if pick_text(one) == text), text or None)
    return None if value == next(iter(option.among)) and value != old else value


def _as_submitted(option: Argument, text: str) -> str:
    """Return `text` as a browser would send it back. A one-line input drops line breaks."""
    multiline = option.control in ("text", "lines", "options")
    return (text if multiline else text.replace("\n", "")).strip()


def _parse_value(option: Argument, text: str, language: str) -> Any:
    if not text:
        return None
    if option.control in ("lines", "options"):
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        return lines if option.control == "lines" else _parse_options(lines, language)
    if option.control in ("whole", "number", "amount") and _NUMBER.fullmatch(text):
        if option.control != "whole" or "." not in text:
            return _parse_number(text)
    elif option.control not in ("whole", "number"):
        return text
    expected = (
        "a whole number, such as 10" if option.control == "whole" else "a number, such as 0.5"
    )
    raise ProbandError(f'"{text[:40]}" does not fit "{option.label}". Give {expected}.')


def _parse_number(text: str) -> int | float:
    return float(text) if "." in text else int(text)


def _parse_options(lines: list[str], language: str) -> list[Any]:
    """Read a question's options from lines that are all like `Yes`, or all like `1 = Yes`."""
    coded = [pair for pair in map(_CODE_AND_LABEL.fullmatch, lines) if pair]
    if len(coded) == len(lines):
        return [[_number_or_text(pair[1]), pair[2]] for pair in coded]
    if any(_NUMBER.fullmatch(pair[1]) for pair in coded):
        raise ProbandError("Some lines have a code, as in 1 = Yes. Give one to all, or to none.")
    values = [parse_cell(line, language) for line in lines]
    # A price of 2.50 is stored as a number, and shown as it was typed.
    unchanged = list(map(value_text, values)) == lines
    return values if unchanged else [list(pair) for pair in zip(values, lines, strict=True)]


def parse_cell(text: str, language: str) -> Any:
    """Read an option or a table's cell. Refuse a number whose meaning is in doubt."""
    if _ONE_OR_A_THOUSAND.fullmatch(text) and _has_decimal_comma(language):
        large, small = re.sub("[.,]", "", text), Decimal(text.replace(",", ".")).normalize()
        small_code = f"{small:f}" if small.as_tuple().exponent != -3 else f"{small:f}0"
        raise ProbandError(
            f'"{text}" could mean {large} or {small:f}. Write {large} or {small_code}. '
            f'An option can keep its wording if each has a code, as in "{large} = {text}".'
        )
    if _NUMBER_WITH_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text):
        raise ProbandError(
            f'Write "{text}" with a point for decimals. An option can keep its wording if each '
            f'has a code, as in "{text.replace(",", ".")} = {text}".'
        )
    return _number_or_text(text)


def _number_or_text(text: str) -> Any:
    """Return a number if the text looks like one, so that a condition such as `== 1` holds."""
    digits = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
    return _parse_number(digits) if _NUMBER.fullmatch(digits) else text


def _has_decimal_comma(language: str) -> bool:
    try:
        return get_decimal_symbol(language.replace("-", "_")) == ","
    except (UnknownLocaleError, ValueError):
        return False  # Loading the study reports the unknown language.


def _read_table(option: Argument, old: list[list[Any]], language: str) -> list[list[Any]]:
    """Return the table in the form, or `old` if the form has none. Its size stays the same."""
    if f"v.{option.name}.0.{len(old[0]) - 1}" not in request.form:
        return old

    def cell(row: int, column: int) -> Any:
        text, stored = form_text(f"v.{option.name}.{row}.{column}"), old[row][column]
        return stored if text == value_text(stored) else parse_cell(text, language)

    return [[cell(row, column) for column in range(len(old[0]))] for row in range(len(old))]
