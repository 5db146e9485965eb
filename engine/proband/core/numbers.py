"""Parses numbers as people write them, and turns points into money.

The theme's numbers.js reads numbers in the same way, for running totals and sliders. Both are
tested with the table in tests/study/fields/typed_numbers.json.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation, localcontext
from fractions import Fraction
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name, get_currency_precision, get_currency_symbol

from proband.core import limits

_SIGNS = str.maketrans({"−": "-", "–": "-", "٫": ".", "٬": " ", "'": " ", "’": " "})
# What Japanese, Chinese and Arabic keyboards and word processors give for - . , and %. The Japanese
# comma only groups thousands, because "2、3" means two or three.
_KEYS = str.maketrans(dict.fromkeys("ー‐‒–—―−", "-") | {"。": ".", "،": ",", "、": " ", "٪": "%"})
_SHAPE = re.compile(r"([-+]?) ?([0-9., ]*[0-9][.,]?)")
# The last group has three digits. Those before it have two in India.
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(?:_[0-9]{3})*|(?:_[0-9]{2})*)_[0-9]{3}")


def possible_readings(text: str) -> dict[str, Decimal]:
    """Return the numbers that a text could mean, keyed by the decimal mark that gives each.

    "1,250" gives 1250 for "." and 1.250 for ",". "1,5" has a reading only for ",", because 5 is not
    a group of thousands. The result is empty if the text is not a number.
    """
    if len(text) > 3 * limits.NUMBER_DIGITS:
        return {}
    text = _normalized(text).translate(_SIGNS).strip()
    text = "".join(str(unicodedata.decimal(c)) if c.isdecimal() else c for c in text)
    shape = _SHAPE.fullmatch(text)
    if not shape:
        return {}
    sign, body = shape.groups()
    found = {}
    for mark, other in (".,", ",."):
        whole, _, fraction = body.partition(mark)
        if other in whole and " " in whole:
            continue
        whole = whole.replace(other, "_").replace(" ", "_")
        if ("_" in whole and not _GROUPED.fullmatch(whole)) or not (fraction or "0").isdecimal():
            continue
        number = Decimal(f"{whole or 0}.{fraction}")
        found[mark] = number.copy_negate() if sign == "-" and number else number
    return found


def bare_number(typed: str, units: Iterable[str] = ()) -> str:
    """Return a participant's text without its unit and invisible marks, for `possible_readings`.

    One of `units` may stand before the number or after it, and a minus may come first: "-€5".
    """
    text = _as_on_a_latin_keyboard(typed)
    known = sorted(filter(None, map(_as_on_a_latin_keyboard, units)), key=len, reverse=True)
    sign = text[:1] if text.startswith(("-", "+")) else ""
    text = text.removeprefix(sign)
    for unit in known:
        # The point in "kr.5" may belong to the unit or to the number.
        if text.startswith(unit) and not (unit[-1].isalpha() and text.startswith(f"{unit}.")):
            text = text.removeprefix(unit)
            break
    text = text.removesuffix(next(filter(text.endswith, known), ""))
    return sign + text.strip()


def _as_on_a_latin_keyboard(text: str) -> str:
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return _normalized(visible).translate(_KEYS).strip()


def _normalized(text: str) -> str:
    """Replace wide and other special forms of characters, but not ² or ½, which are no digits."""
    if text.isascii():
        return text
    return "".join(
        c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text
    )


@cache
def currency_signs(currency: str, locale: Locale) -> tuple[str, ...]:
    """Return the ways to write a currency, such as "CA$", "$", "CAD" and "Canadian dollars"."""
    locales = [locale, Locale("en"), Locale("en", "001")]
    # A currency's code starts with that of its country, which knows "zł" for PLN.
    with suppress(UnknownLocaleError, ValueError):
        locales.append(Locale.parse(f"und_{currency[:2]}"))
    signs = {get_currency_symbol(currency, one) for one in locales}
    signs |= {c for sign in signs for c in sign if unicodedata.category(c) == "Sc"}
    words = {currency, *(get_currency_name(currency, n, locale) for n in (None, 1, 2))}
    return tuple(sorted(signs | words | {word.lower() for word in words}))


def to_decimal(value: object) -> Decimal:
    """Convert a number to the `Decimal` that the author meant, or raise `ValueError`.

    0.1 becomes exactly one tenth, not the nearest float. Infinity and NaN are refused.
    """
    try:
        if isinstance(value, Fraction):
            return Decimal(value.numerator) / value.denominator
        number = Decimal(int(value) if isinstance(value, bool) else str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number") from None
    if not number.is_finite():
        raise ValueError(f"{value!r} is not a finite number")
    return number


def plain(number: Decimal) -> str:
    """Format a number without an exponent or trailing zeros after the point: 1.50 gives "1.5"."""
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def room_for(amount: Decimal) -> AbstractContextManager[object]:
    """Within this block, the amount can be rounded however large it is. Python allows 28 digits."""
    return localcontext(prec=28 + max(0, amount.adjusted()))


def smallest_coin(currency: str | None) -> Decimal:
    """Return a currency's smallest unit: 0.01 for EUR, 1 for JPY, and 0.01 for no currency."""
    return Decimal(1).scaleb(-(get_currency_precision(currency) if currency else 2))


@dataclass(frozen=True)
class Rates:
    """Holds a study's currency, point value and show-up fee, and works out payments from them."""

    currency: str | None
    point_value: Decimal
    show_up_fee: Decimal

    def rounded(self, amount: Decimal) -> Decimal:
        """Round to the currency's smallest unit. Halves are rounded away from zero."""
        with room_for(amount):
            # Adding zero turns -0.00 into 0.00.
            return amount.quantize(smallest_coin(self.currency), ROUND_HALF_UP) + 0

    def payment(
        self, points: Decimal, adjustment: Decimal = Decimal(0), with_fee: bool = True
    ) -> Decimal:
        """Return the show-up fee plus the points as money plus the admin's correction, rounded."""
        fee = self.show_up_fee if with_fee else 0
        return self.rounded(fee + points * self.point_value + adjustment)
