"""Reads `ends=` of a scale or a slider: one pair of labels, or a pair for each row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.forms.view import Input
from proband.study.keys import key_text
from proband.study.text.renderer import Label, Renderer, ValueOrFunction

EndsArgument = Sequence[Label] | Mapping[Any, Sequence[Label]]


def rows_of(ends: EndsArgument, each: ValueOrFunction) -> ValueOrFunction:
    """Return a field's `each=`. Without one, ends by row give rows that have no label."""
    return dict.fromkeys(ends, "") if each is None and isinstance(ends, Mapping) and ends else each


class Ends:
    """Holds the labels of the lowest and the highest point."""

    def __init__(self, ends: EndsArgument, each: ValueOrFunction) -> None:
        by_row = ends if isinstance(ends, Mapping) else {}
        self.shared = _pair(ends) if ends and not by_row else ()
        self.by_row = {key: _pair(pair) for key, pair in by_row.items()}
        for key in by_row.keys() ^ each.keys() if by_row and isinstance(each, dict) else ():
            raise UsageError(
                f"has ends= that do not match its rows at {key!r}.\n"
                f"Give a pair for each of {list(each)!r:.200}."
            )

    def add_to(self, row: Input, renderer: Renderer) -> Input:
        """Return the row with its ends. A row without a label gets one for screen readers."""
        if self.by_row and row.key not in self.by_row:
            raise UsageError(f"has no ends= for its row {row.key!r}.\nGive a pair for each row.")
        ends = tuple(renderer.html(end, row.item) for end in self.by_row.get(row.key, self.shared))
        if self.by_row and not row.html:
            row = replace(row, html=Markup('<span class="unseen">{} – {}</span>').format(*ends))
        return replace(row, ends=ends)

    def describe(self, variable: Variable) -> Variable:
        """Return a codebook entry with each row's own ends, as "low end ROW" and "high end ROW"."""
        details, labels = dict(variable.details), dict(variable.row_labels)
        for key, pair in self.by_row.items():
            row, (low, high) = key_text(key), (e if isinstance(e, str) else "" for e in pair)
            details |= {f"low end {row}": low, f"high end {row}": high}
            labels[row] = labels.get(row) or f"{low} – {high}"
        return replace(variable, details=details, row_labels=labels)

    def texts(self) -> Iterator[ValueOrFunction]:
        for pair in (self.shared, *self.by_row.values()):
            yield from pair


def _pair(ends: Any) -> tuple[Label, ...]:
    if isinstance(ends, str) or callable(ends) or len(pair := tuple(ends)) != 2:
        raise UsageError('needs two ends.\nWrite ends=("Never", "Always").')
    return pair
