"""Holds the texts, fields and actions of a page, and puts those in a `Shuffle` in a random order.

What is drawn for a player is one list of keys: those of the fields and shuffled texts that they
get, from top to bottom. It is logged when they enter the page, and says nothing about the Shuffles
themselves. So it still applies after an edit has renamed a Shuffle or added a question to one.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count as count_from
from typing import TYPE_CHECKING, Any, TypeGuard

from markupsafe import Markup

from proband.core.codebook import Variable
from proband.core.errors import Unanswered
from proband.study.actions import Action
from proband.study.fields.base import Field
from proband.study.part import flatten
from proband.study.steps.base import Step, count
from proband.study.text.renderer import Renderer, is_function

if TYPE_CHECKING:
    from proband.study.steps.flow import If, Shuffle


@dataclass(frozen=True)
class Piece:
    """Holds one text, field or action of a page."""

    value: Any
    key: str | None
    """Its name in a drawn order: a field's own, or "text 2" for the page's second shuffled text."""


@dataclass(frozen=True, eq=False)
class ConditionalText:
    """Holds the texts of an `If` among a page's content."""

    condition: Any
    texts: Sequence[Any]
    otherwise: Sequence[Any]

    def html(self, renderer: Renderer) -> Markup:
        """Render the texts that apply. There are none while an answer that they need is missing."""
        try:
            texts = self.texts if renderer.value(self.condition) else self.otherwise
            return Markup().join(renderer.html(text, inline=False) for text in texts)
        except Unanswered:
            return Markup()


@dataclass(eq=False)
class ShuffledGroup:
    """Holds one `Shuffle` among a page's content."""

    shuffle: "Shuffle"
    name: str
    parts: "list[list[Piece | ShuffledGroup]]" = field(default_factory=list)
    """What changes places. The entries of one part stay together."""

    @property
    def column(self) -> str:
        return f"{self.name}__order"


_Entries = Sequence[Piece | ShuffledGroup]


def parts_of(shuffle: Step, given: Sequence[Any]) -> list[list[Any]]:
    """Return the parts that a `Shuffle` puts in order. Refuse a mix of steps and a page's content.

    A list is a part that someone's function returned, and stays together. If a list is all that is
    given, its items are the parts.
    """
    is_one_list = len(given) == 1 and isinstance(given[0], list | tuple | Iterator)
    parts = [list(flatten([part])) for part in (given[0] if is_one_list else given)]
    inside = list(_within(parts))
    step = next((one for one in inside if _is_step(one)), None)
    other = next((one for one in inside if isinstance(one, Field)), None)
    if step and other:
        raise shuffle.error(
            f"{shuffle} holds both {step} and {other}.\n"
            "Inside a Page, give it only fields and texts. Outside, put each field on a Page."
        )
    if step:
        steps = shuffle.steps(parts)
        parts = [[one] for one in steps] if is_one_list else parts
    return [part for part in parts if part]


def are_steps(parts: Iterable[Any]) -> bool:
    return all(map(_is_step, flatten(parts)))


def _is_step(thing: object) -> bool:
    return isinstance(thing, Step) and not _is_if_of_texts(thing)


def _is_if_of_texts(thing: object) -> TypeGuard["If"]:
    return isinstance(thing, Step) and thing.kind == "if" and not thing.branches


def _is_shuffle(thing: object) -> TypeGuard["Shuffle"]:
    return isinstance(thing, Step) and thing.kind == "shuffle"


def _within(things: Iterable[Any]) -> Iterator[Any]:
    """Yield the items of nested lists and Shuffles."""
    for thing in flatten(things):
        yield from _within(thing.parts) if _is_shuffle(thing) else [thing]


class PageContent:
    """Checks what a page holds, and says what of it a player gets in which order."""

    def __init__(self, page: Step, content: Iterable[Any]) -> None:
        self._page = page
        self._text_numbers = count_from(1)
        self.groups: list[ShuffledGroup] = []
        self.entries = [self._entry(thing, None) for thing in flatten(content)]
        self.written = [piece.value for piece in _pieces(self.entries)]
        """The texts, fields and actions in the order in which the author wrote them."""
        self.conditional = [one for one in self.written if isinstance(one, ConditionalText)]
        self.shuffled = _field_names(self.groups)
        self.picked = _field_names([g for g in self.groups if g.shuffle.pick is not None])
        """The names of the fields that only some players get."""
        self._hidden = {
            one.name: _hidden_copy(one)
            for one in self.written
            if isinstance(one, Field) and one.name in self.picked
        }

    def is_picked(self, *things: object) -> bool:
        """Return True if one of these is a field or a text that only some players get."""
        pieces = _pieces([group for group in self.groups if group.shuffle.pick is not None])
        return any(piece.value is thing for piece in pieces for thing in things)

    def are_parted(self, one: str, other: str) -> bool:
        """Return True if two fields are in different parts of one Shuffle."""
        both = {one, other}
        return any(
            both <= _field_names([group]) and not any(both <= _field_names(p) for p in group.parts)
            for group in self.groups
        )

    def is_conditional(self, thing: object) -> bool:
        """Return True for the condition or a text of an `If`. These see the page's own answers."""
        inside = (
            x for one in self.conditional for x in (one.condition, *one.texts, *one.otherwise)
        )
        return any(thing is one for one in inside)

    def texts(self) -> Iterator[Any]:
        for one in self.written:
            if isinstance(one, ConditionalText):
                yield from (*one.texts, *one.otherwise)
            elif not isinstance(one, Field | Action):
                yield one

    def draw(self, renderer: Renderer, before: list[str] | None) -> list[str]:
        """Return the keys of what a player gets, in a random order.

        `before` is what they got until they went Back. It stands, unless `pick=` has changed.
        """
        places = _places(before or ())

        def drawn(entries: _Entries) -> Iterator[Piece]:
            for entry in entries:
                if isinstance(entry, Piece):
                    yield entry
                    continue
                rng = renderer.source.draw(f"order of {entry.name}")
                parts = _in_order(rng.sample(entry.parts, len(entry.parts)), places)
                with entry.shuffle.reporting_errors():
                    pick = renderer.value(entry.shuffle.pick)
                    most = None if pick is None else count(pick, "pick=", len(parts))
                for part in parts[:most]:
                    yield from drawn(part)

        keys = _keys(drawn(self.entries))
        # A different draw would withdraw their later answers, so a new question is not one.
        return before if before and set(keys) == set(_keys(self._arranged(before))) else keys

    def arrange(self, drawn: list[str] | None) -> list[Any]:
        """Return the texts, fields and actions for a player with this draw, from top to bottom."""
        return [piece.value for piece in self._arranged(drawn)]

    def fields(self, content: Iterable[Any]) -> list[Field]:
        """Return the fields of arranged content, and a hidden copy of each that it leaves out.

        A form then treats a field that was not picked like one that `show_if` hides.
        """
        shown = {one.name: one for one in content if isinstance(one, Field)}
        return [*shown.values(), *(one for n, one in self._hidden.items() if n not in shown)]

    def orders(self, drawn: list[str] | None) -> dict[str, list[str]]:
        """Return the variable `NAME__order` of each Shuffle that a player with this draw gets."""
        shown, orders = _keys(self._arranged(drawn)), {}
        for group in self.groups:
            own = set(_keys(_pieces([group])))
            if (order := [key for key in shown if key in own]) or group in self.entries:
                orders[group.column] = order
        return orders

    def variables(self) -> Iterator[Variable]:
        for group in self.groups:
            pick = group.shuffle.pick
            label = "Order in which the questions were shown"
            details = {}
            if pick is not None:
                label = "The questions that were drawn, in the order shown"
                details["pick"] = "varies" if is_function(pick) else str(pick)
            yield Variable(group.column, "order", f"{label} on {self._page.name}", details=details)

    def _arranged(self, drawn: list[str] | None) -> Iterator[Piece]:
        """Yield the pieces that a player with this draw gets.

        A part that an edit has added since comes last, unless only some parts are picked. Someone
        without a draw came before the page had a Shuffle, and keeps it as they have seen it.
        """
        places = _places(drawn or ())

        def arranged(entries: _Entries) -> Iterator[Piece]:
            for entry in entries:
                if isinstance(entry, Piece):
                    yield entry
                    continue
                gets_all = drawn is None or entry.shuffle.pick is None
                for part in _in_order(entry.parts, places):
                    if gets_all or _place(part, places) < len(places):
                        yield from arranged(part)

        return arranged(self.entries)

    def _entry(self, thing: Any, group: ShuffledGroup | None) -> Piece | ShuffledGroup:
        """Check one thing that stands on the page, or in `group`, and return its entry."""
        if _is_shuffle(thing):
            return self._group(thing)
        if isinstance(thing, Field):
            return Piece(thing, thing.name)
        if _is_if_of_texts(thing):
            thing = self._conditional(thing)
        if isinstance(thing, str | ConditionalText) or is_function(thing):
            return Piece(thing, f"text {next(self._text_numbers)}" if group else None)
        if isinstance(thing, Action):
            if group:
                raise thing.error(f"{thing} cannot be shuffled.\nPut it outside the Shuffle.")
            return Piece(thing, None)
        if group and isinstance(thing, Step):
            raise group.shuffle.error(
                f"{group.shuffle} is inside {self._page}, so it cannot hold {thing}.\n"
                "To shuffle steps, put the Shuffle outside the page."
            )
        raise self._page.error(
            f"{self._page} holds {thing if isinstance(thing, Step) else repr(thing)}, "
            "which is neither text nor a field.\nIs a closing bracket in the wrong place?"
        )

    def _conditional(self, branch: "If") -> ConditionalText:
        for thing in flatten(branch.parts):
            if not (isinstance(thing, str) or is_function(thing)):
                raise branch.error(
                    f"This If is inside {self._page}, so it can hold only texts, not {thing}.\n"
                    "To show a question to only some people, give it show_if=."
                )
        return ConditionalText(branch.condition, *branch.parts)

    def _group(self, shuffle: "Shuffle") -> ShuffledGroup:
        if shuffle.per != "player":
            raise shuffle.error(
                f"{shuffle} is inside {self._page}, where each player gets their own order.\n"
                "Remove per=. For one order in common, give each question a Page, and put those "
                "into the Shuffle."
            )
        number = 1 + sum(group.shuffle.name is None for group in self.groups)
        default = f"{self._page.name}_{number}" if number > 1 else str(self._page.name)
        group = ShuffledGroup(shuffle, shuffle.name or default)
        self.groups.append(group)
        group.parts += [[self._entry(thing, group) for thing in part] for part in shuffle.parts]
        return group


def _pieces(entries: _Entries) -> Iterator[Piece]:
    """Yield all pieces among the entries and inside them, in the order written."""
    for entry in entries:
        if isinstance(entry, Piece):
            yield entry
        else:
            for part in entry.parts:
                yield from _pieces(part)


def _keys(pieces: Iterable[Piece]) -> list[str]:
    return [piece.key for piece in pieces if piece.key]


def _field_names(entries: _Entries) -> set[str]:
    return {piece.value.name for piece in _pieces(entries) if isinstance(piece.value, Field)}


def _places(drawn: Iterable[str]) -> dict[str, int]:
    return {key: place for place, key in enumerate(drawn)}


def _place(part: _Entries, places: Mapping[str, int]) -> int:
    """Return where a part starts in a draw, or the draw's length if it is not in there.

    Its fields decide if it has any, because a text gets another number when one is added before it.
    """
    keys = _field_names(part) or _keys(_pieces(part))
    return min((places[key] for key in keys if key in places), default=len(places))


def _in_order(parts: Iterable[_Entries], places: Mapping[str, int]) -> list[_Entries]:
    """Return the parts of a draw in its order, and then the others in the order given."""
    return sorted(parts, key=lambda part: _place(part, places))


def _hidden_copy(original: Field) -> Field:
    hidden = copy.copy(original)
    hidden.show_if = False
    return hidden
