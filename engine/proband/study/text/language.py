"""This module translates texts and formats numbers, dates and money for one language."""

import datetime as dt
import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from babel import Locale
from babel.dates import format_date, format_time, get_datetime_format, get_timezone_name
from babel.numbers import format_currency, get_currency_symbol, get_decimal_symbol

from proband.core.numbers import Rates, plain, room_for, to_decimal
from proband.study.text.built_in import PLACEHOLDER, built_in, counted_messages

_UNSIGNED_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?")
_LEFT_TO_RIGHT_MARK = "\u200e"
# A browser lays out the text between these two marks by itself, as it does in <bdi>.
_ISOLATED = "\u2068{}\u2069"


def parse_locale(code: str) -> Locale:
    """Return Babel's locale for a code that is written as "pt_BR" or as "pt-BR"."""
    return Locale.parse(code.replace("-", "_"))


def plural_context(form: str) -> str:
    """Return the `msgctxt` that marks an entry of a .po file as the text for one plural form."""
    return f"plural: {form}"


def catalog_key(context: str, text: str) -> str:
    """Return the key under which a catalog holds an entry that has a `msgctxt`, as gettext does."""
    return f"{context}\x04{text}"


def _replacement(errors: Mapping[str, str], key: str) -> str | None:
    """Return the author's own wording for the message `key`, or None if there is none.

    A general key covers the specific ones: "max" also replaces "max_length", and "required" also
    replaces "consent" and "captured".
    """
    if key == "missing_one":
        return errors.get(key, errors.get("missing.one"))
    general = "required" if key in ("consent", "captured") else key.partition("_")[0]
    return errors.get(key, errors.get(general) if general in ("min", "max", "required") else None)


class Language:
    """Translates texts and formats values in one of a study's languages.

    `catalog` holds the study's translations, by original text. `errors` holds the author's
    replacements for built-in messages, by key. A built-in message comes from the first of these
    that has it: `errors`, `catalog`, Proband's own translation, and the English original.
    """

    def __init__(
        self, code: str, catalog: Mapping[str, str], errors: Mapping[str, str], rates: Rates
    ) -> None:
        self.code = code
        self.locale = parse_locale(code)
        self.tag = code.replace("_", "-")
        self.name = self.locale.get_display_name() or code
        self.direction = self.locale.text_direction
        self.decimal_mark = get_decimal_symbol(self.locale)
        self.catalog = catalog
        self.rates = rates
        self.errors = errors
        self.built_in = built_in(str(self.locale))
        """Proband's own messages in this language. It is empty if there are none."""
        self._counts = counted_messages()
        self._messages = {
            key: catalog.get(english) or self.built_in.get(key, english)
            for key, english in built_in("en").items()
        }
        for key in self._messages:
            if (text := _replacement(errors, key)) is not None:
                self._messages[key] = self.translate(text)

    def translate(self, text: str) -> str:
        """Return the study's translation of `text`, or `text` itself if there is none."""
        return self.catalog.get(text, text)

    def message(self, key: str, own: Mapping[str, str] | None = None, /, **values: object) -> str:
        """Return the built-in message `key`, with placeholders such as `{min}` filled in.

        `own` holds replacements that come before the study's, such as those of one field. A
        message with a count takes the plural form that fits its value.
        """
        found = _replacement(own, key) if own else None
        text = self._messages[key] if found is None else self.translate(found)
        if not values:
            return text
        if key in self._counts:
            text = self._plural(key, own or {}, values.get(self._counts[key])) or text
        return PLACEHOLDER.sub(
            lambda found: self._in_sentence(values[found[1]]) if found[1] in values else found[0],
            text,
        )

    def _plural(self, key: str, own: Mapping[str, str], count: object) -> str | None:
        """Return the wording of a message for this count, or None if the count is not a number."""
        try:
            # The form depends on the digits that are shown, and 1.0 is shown as 1.
            number = Decimal(plain(to_decimal(count)))
        except ValueError:
            return None
        form = self.locale.plural_form(number)
        for errors in (own, self.errors):
            if (text := errors.get(f"{key}.{form}", _replacement(errors, key))) is not None:
                return self._translated_form(text, form) or text
        english = built_in("en")
        return (
            self._translated_form(english[key], form)
            or self.built_in.get(f"{key}.{form}")
            or english[f"{key}.{Locale('en').plural_form(number)}"]
        )

    def _translated_form(self, text: str, form: str) -> str | None:
        """Return the study's translation of `text` for this plural form, or its general one."""
        return self.catalog.get(catalog_key(plural_context(form), text)) or self.catalog.get(text)

    def _in_sentence(self, value: object) -> str:
        """Format a value, so that a right-to-left sentence does not reorder "-5" or ".pdf"."""
        text = self.show(value)
        if self.direction == "ltr" or _UNSIGNED_NUMBER.fullmatch(text):
            return text
        return _ISOLATED.format(text)

    def show(self, value: object) -> str:
        """Format a value for a participant, with this language's decimal mark and dates."""
        if isinstance(value, float):
            # Twelve digits hide the noise in 0.1 + 0.2.
            value = Decimal(f"{value:.12g}")
        if isinstance(value, Decimal):
            return plain(value).replace(".", self.decimal_mark)
        if isinstance(value, dt.date) and not isinstance(value, dt.datetime):
            return format_date(value, "long", self.locale)
        return "" if value is None else str(value)

    def moment(self, time: float, zone: dt.tzinfo) -> str:
        """Format a Unix time with its weekday, date, time of day and the name of its zone."""
        local = dt.datetime.fromtimestamp(time, zone)
        day, hour = (
            format_date(local, "full", self.locale),
            format_time(local, "short", zone, self.locale),
        )
        pattern = str(get_datetime_format("medium", self.locale)).replace("'", "")
        name = get_timezone_name(local, locale=self.locale)
        return f"{pattern.format(hour, day)} ({name})"

    def show_several(self, values: Collection[object]) -> str:
        """Format a list as "tea, coffee", and a dict as "tea: 2, coffee: 5"."""

        def one(value: object) -> str:
            if isinstance(value, list | set | frozenset | dict):
                return f"({self.show_several(value)})"
            return "–" if value is None else self.show(value)

        if isinstance(values, Mapping):
            shown = [f"{one(key)}: {one(value)}" for key, value in values.items()]
        else:
            # A set's own order can change from one run of Python to the next.
            ordered = sorted(values, key=str) if isinstance(values, set | frozenset) else values
            shown = [*map(one, ordered)]
        return ("; " if any("," in text for text in shown) else ", ").join(shown)

    def money(self, amount: object) -> str:
        """Round an amount of money and format it, in the study's currency if it has one."""
        rounded = self.rates.rounded(to_decimal(amount))
        if self.rates.currency:
            with room_for(rounded):
                text = format_currency(rounded, self.rates.currency, locale=self.locale)
        else:
            text = str(rounded).replace(".", self.decimal_mark)
        # Babel leaves out the mark with which CLDR keeps a minus on the left of its number.
        return text if self.direction == "ltr" else text.replace("-", f"{_LEFT_TO_RIGHT_MARK}-")

    @property
    def currency_symbol(self) -> str:
        return get_currency_symbol(self.rates.currency, self.locale) if self.rates.currency else ""
