"""Works out a scale's score from a codebook and one person's answers.

The step `Score`, the admin's corrections and the results page all use this, so that they agree. It
needs no study code: a score's entry in the codebook lists its items, and theirs have the ranges.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from proband.core.codebook import Codebook, Variable
from proband.core.errors import UsageError, did_you_mean, quoted
from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import field_of, part_of
from proband.core.numbers import plain, room_for, to_decimal
from proband.study.keys import key_text

_LAST_PLACE = Decimal("1e-10")


@dataclass(frozen=True)
class ScaleItem:
    """Describes one item of a scale: a field, or one row of a grid."""

    field: str
    row: str | None
    mirror: Decimal | None = None
    """For a reversed item, its lowest plus its highest answer. An answer is subtracted from it."""

    @property
    def name(self) -> str:
        """The name of its column, such as "agree__fair"."""
        return self.field if self.row is None else f"{self.field}__{self.row}"

    def points(self, answers: Mapping[str, Any]) -> Decimal | None:
        """Return what the item adds to the score, or None if it has no answer."""
        answer = answers.get(self.field)
        if self.row is not None and isinstance(answer, Mapping):
            answer = next((one for key, one in answer.items() if key_text(key) == self.row), None)
        if answer is None:
            return None
        try:
            number = to_decimal(answer)
        except ValueError:
            raise UsageError(
                f'has the item "{self.name}", whose value is not a number.\n'
                "Do not store anything else under its name."
            ) from None
        return number if self.mirror is None else self.mirror - number


@dataclass(frozen=True)
class ScoreScale:
    """Holds all that is needed to work out one score."""

    name: str
    items: tuple[ScaleItem, ...]
    how: str
    least: int

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(item.field for item in self.items))

    def values(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        """Return the score and the number of answered items, by their variables' names."""
        given = [points for item in self.items if (points := item.points(answers)) is not None]
        score: Decimal | int | None = None
        if len(given) >= self.least:
            total = sum(given, Decimal(0))
            if self.how == "mean":
                with room_for(total):
                    score = Decimal(plain((total / len(given)).quantize(_LAST_PLACE) + 0))
            else:
                score = int(total) if total == total.to_integral_value() else total
        return {self.name: score, f"{self.name}__answered": len(given)}


def scale_of(score: Variable, earlier: Iterable[Variable]) -> ScoreScale:
    """Return a score's scale, given the variables before it. Raise `UsageError` for a mistake."""
    asked = {variable.name: variable for variable in earlier if variable.asked}
    items: dict[str, ScaleItem] = {}
    for item in (one for name in json.loads(score.details["items"]) for one in _items(name, asked)):
        if items.setdefault(item.name, item) is not item:
            raise UsageError(f'has the item "{item.name}" twice.\nList each item once.')
    for name in json.loads(score.details["reverse"]):
        for item in _reversed_items(name, list(items.values())):
            items[item.name] = replace(item, mirror=_mirror(asked[item.field]))
    how = score.details["how"]
    least = int(score.details.get("least") or (1 if how == "mean" else len(items)))
    if least > len(items):
        raise UsageError(
            f"has least={least}, but only {len(items)} items.\nGive at most {len(items)}."
        )
    return ScoreScale(score.name, tuple(items.values()), how, least)


def scales(codebook: Codebook) -> Iterator[tuple[Variable, ScoreScale]]:
    """Yield each score of a version of a study, with its scale."""
    for place, variable in enumerate(codebook.variables):
        if variable.kind == "score":
            yield variable, scale_of(variable, codebook.variables[:place])


def _items(name: str, asked: Mapping[str, Variable]) -> list[ScaleItem]:
    """Return the items that one name in `items=` stands for."""
    field, row = field_of(name), part_of(name)
    if (variable := asked.get(field)) is None:
        rows = {f"{v.name}__{key}": key for v in asked.values() for key in v.rows or ()}
        meant = [column for column, key in rows.items() if key == name]
        hint = (
            f"\nDid you mean {quoted(meant, ' or ')}?"
            if meant
            else did_you_mean(name, [*asked, *rows], "Give the name of a field before the Score.")
        )
        raise UsageError(f'has the item "{name}", which no page before it asks.{hint}')
    if variable.spread or not (has_trait(variable.kind, Trait.NUMBER) or codes_of(variable)):
        raise UsageError(
            f'has the item "{name}", whose answers are not all numbers.\n'
            'Use a Likert, or give its options fixed numbers, as in {1: "Never", 2: "Often"}.'
        )
    if variable.repeated and variable.rows is None:
        raise UsageError(
            f'has the item "{name}", whose rows come from a function.\n'
            "Give that field a list or a dict for each=, or calculate the score in a Do."
        )
    items = [ScaleItem(field, key) for key in variable.rows or ()] or [ScaleItem(field, None)]
    if name != field and row not in (variable.rows or ()):
        known = [item.name for item in items]
        hint = did_you_mean(name, known, f"Give one of {quoted(known[:20])}.")
        raise UsageError(f'has the item "{name}", but "{field}" has no such row.{hint}')
    return [ScaleItem(field, row)] if name != field else items


def _reversed_items(name: str, items: Sequence[ScaleItem]) -> list[ScaleItem]:
    """Return the items that one name in `reverse=` stands for. A row may lack its grid's name."""
    if named := [item for item in items if name in (item.name, item.field)]:
        return named
    rows = [item for item in items if item.row == name]
    if len(rows) > 1:
        raise UsageError(
            f'reverses "{name}", which is a row of several grids.\n'
            f"Write {quoted((item.name for item in rows), ' or ')}."
        )
    if not rows:
        known = [*(item.name for item in items), *filter(None, (item.row for item in items))]
        hint = did_you_mean(name, known, "List it among the items too.")
        raise UsageError(f'reverses "{name}", which is not one of its items.{hint}')
    return rows


def codes_of(variable: Variable) -> list[Decimal]:
    """Return the values of a field's options, or [] unless all of them are numbers."""
    if variable.kind in ("yes_no", "consent"):
        return [Decimal(0), Decimal(1)]
    with suppress(ValueError):
        return [to_decimal(value) for value in variable.options or ()]
    return []


def _mirror(variable: Variable) -> Decimal:
    """Return the sum of a field's lowest and highest possible answer."""
    if codes := codes_of(variable):
        return min(codes) + max(codes)
    if not {"min", "max"} <= variable.details.keys():
        raise UsageError(
            f'reverses "{variable.name}", whose lowest and highest answer are not known.\n'
            "Give that field fixed numbers for min= and max=."
        )
    return to_decimal(variable.details["min"]) + to_decimal(variable.details["max"])
