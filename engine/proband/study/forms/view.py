"""Defines `View` and its parts, which describe a page as one player sees it.

The theme's templates, bots, language models and tests all read the same `View`. Studies may have
their own copies of those templates, so these attributes must keep their names.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from proband.core.field_kinds import Trait, has_trait
from proband.study.text.renderer import UNSET, StoredFile
from proband.study.text.templates import visible_text

FormData = Mapping[str, Sequence[str]]
"""Maps each input's name to the strings that the browser sent for it."""

PAGE = "_page"
"""The key under which an error about the whole page is kept."""
REMINDED = "_reminded"
"""The input that lists the unanswered questions which have been pointed out."""

# A page's template leaves these marks where the theme is to put the buttons and the clock.
BUTTONS_PLACE, CLOCK_PLACE = Markup("<!--buttons-->"), Markup("<!--clock-->")

# These are suffixes of the names of inputs and variables, as in `age__opt_out`.
OTHER, OPT_OUT, TOUCHED, UNTOUCHED = "other", "opt_out", "touched", "untouched"


@dataclass(frozen=True)
class Option:
    """Holds one option of a question: the value that is stored, and the label that is shown."""

    value: Any
    token: str
    """The text that the form sends when this option is chosen."""
    html: Markup
    exclusive: bool = False
    text_box: str = ""
    """The suffix of the input for a text beside this option, if it has one."""

    @property
    def label(self) -> str:
        return visible_text(self.html)


@dataclass(frozen=True)
class Input:
    """Describes the control for one answer: a whole field, or one row of a field with `each`."""

    name: str
    html: Markup
    key: Any = None
    item: Any = UNSET
    options: tuple[Option, ...] = ()
    min: Any = None
    max: Any = None
    step: Any = None
    unit: str = ""
    ends: tuple[Markup, ...] = ()
    file: StoredFile | None = None
    units: tuple[str, ...] = ()
    """For a number, what may be typed before or after it: its unit, or its currency's signs."""
    coarse: bool = False
    """True for a number that cannot have three decimals, so that 1,250 may mean thousands."""
    opt_outs: tuple[Option, ...] = ()
    """What may be chosen instead of an answer, such as "Don't know"."""
    opt_out_apart: bool = False
    """True if an opt-out has an input of its own, and False if it is sent like an option."""
    default: tuple[str, ...] | None = None
    """What the control holds at first, as a browser sends it. None if the field has no default."""
    placeholder: str = ""
    marks: tuple[tuple[Any, Markup], ...] = ()
    """The labels along a slider, each with its value."""
    earlier: Markup = field(default_factory=Markup)
    """A sentence with the answer that this one revises."""

    @property
    def label(self) -> str:
        return visible_text(self.html)

    @property
    def opt_out_name(self) -> str:
        return self.part(OPT_OUT) if self.opt_out_apart else self.name

    def part(self, suffix: str) -> str:
        """Return the name of a further input that belongs to this row."""
        return f"{self.name}__{suffix}"

    def default_given(self, typed: FormData) -> tuple[str, ...] | None:
        """Return the default that the browser was given, if its form says so."""
        with suppress(LookupError, ValueError, RecursionError):
            if isinstance(texts := json.loads(typed[self.part(TOUCHED)][0]), list):
                return tuple(map(str, texts))
        return None


@dataclass(frozen=True)
class Question:
    """Describes a field as one player sees it, with its texts rendered and its limits set."""

    name: str
    kind: str
    widget: str
    html: Markup
    help: Markup
    required: bool
    inputs: tuple[Input, ...]
    repeated: bool
    """True if the field has rows (`each=`)."""
    submits: bool
    """True if one click answers it, so that it can send a page without a Next button."""
    total: Any = None
    hints: Mapping[str, Any] = field(default_factory=dict)
    """Further values for the template of this kind of field."""
    constant: bool = False
    """True if this same object is shown to everyone with this language, so its HTML can be reused.
    """
    reminds: bool = False
    """True if it is optional, but is pointed out once when it is left empty."""
    listed_rows: tuple[Any, ...] = ()
    """The keys of shuffled rows, in the author's order."""
    has_default: bool = False
    has_text_boxes: bool = False

    def with_defaults(self, typed: FormData) -> FormData:
        """Return the inputs, plus the default of each row for which nothing has been sent yet.

        A browser sends the input `TOUCHED` even for a row that was emptied, so that stays empty.
        """
        if not self.has_default:
            return typed
        fresh = {
            row.name: row.default
            for row in self.inputs
            if row.default and typed.keys().isdisjoint((row.part(TOUCHED), row.part(OPT_OUT)))
        }
        return {**fresh, **typed}

    def to_show(self, typed: FormData) -> FormData:
        """Return the inputs to show. An untouched default gives way if there is now another one.

        The input `TOUCHED` has "1" for a row that was touched, and else the default that it got.
        """
        shown = dict(self.with_defaults(typed))
        for row in self.inputs:
            if row.default is None or "1" in shown.get(row.part(TOUCHED), ()):
                continue
            given = row.default_given(typed)
            if given is not None and given == tuple(filter(None, shown.get(row.name, ()))):
                shown[row.name], given = row.default, None
            shown[row.part(TOUCHED)] = [json.dumps(row.default if given is None else given)]
        return shown

    @property
    def label(self) -> str:
        """The wording of the question, as plain text."""
        return visible_text(self.html)

    @property
    def options(self) -> list[Any]:
        """The options' values, in the order shown. With `each`, they are the first row's."""
        return [option.value for row in self.inputs[:1] for option in row.options]

    @property
    def min(self) -> Any:
        return self.inputs[0].min if self.inputs else None

    @property
    def max(self) -> Any:
        return self.inputs[0].max if self.inputs else None

    @property
    def rows(self) -> list[Any]:
        """The keys of the rows, or an empty list if the field has no `each`."""
        return [row.key for row in self.inputs] if self.repeated else []

    def _lines(self) -> Iterator[str]:
        yield self.label
        yield visible_text(self.help)
        for row in self.inputs:
            if self.repeated:
                yield row.label
            yield visible_text(row.earlier)
            yield " – ".join(map(visible_text, [*row.ends, *(html for _, html in row.marks)]))
            yield from (option.label for option in (*row.options, *row.opt_outs))


@dataclass(frozen=True)
class ActionButton:
    """Describes one button of an action, with the fields that stand beside it."""

    token: str
    html: Markup
    caption: Markup
    questions: tuple[Question, ...]
    item: Any


@dataclass(frozen=True)
class ChatLine:
    """Holds one chat message as a player sees it. `own` is True if they wrote it."""

    id: int
    sender: str
    text: str
    own: bool
    html: Markup | None = None
    """For a model's message, its text with simple Markdown rendered."""
    notice: str = ""
    """What people are told if a model's message is missing or incomplete."""


@dataclass(frozen=True)
class ActionView:
    """Describes an action or a chat as one player sees it."""

    name: str
    offers: tuple[ActionButton, ...]
    """The action's buttons: one, or with `each`, one for each item."""
    lines: tuple[ChatLine, ...] | None = None
    """The messages, if it is a chat."""
    hidden: bool = False
    """True if the page draws no button for it, because its script uses it."""
    shows_typing: bool = False
    """True if it is a chat that shows which other members are typing."""
    model: str = ""
    """The name shown for the language model in a chat, if it has one."""
    draft: Markup = field(default_factory=Markup)
    """As much of the model's next message as it has written."""
    turn: int = 0
    """The number that tells this draft from the next."""
    is_busy: bool = False
    """True if the player must wait for the model's reply before they send more."""
    holds: bool = False
    """True if the player must write more before they can leave the page."""
    note: str = ""
    """A sentence on the state of a chat, such as that it is over."""

    @property
    def items(self) -> list[Any]:
        """The item of each button, if the action has `each`."""
        return [offer.item for offer in self.offers]

    @property
    def fields(self) -> dict[str, Question]:
        """The fields beside the first button, by name."""
        return {q.name.rpartition(".")[2]: q for one in self.offers[:1] for q in one.questions}

    def _lines(self) -> Iterator[str]:
        for line in self.lines or ():
            yield from (line.text and f"{line.sender}: {line.text}", line.notice)
        yield self.note
        for offer in self.offers:
            yield visible_text(offer.caption)
            for question in offer.questions:
                yield from question._lines()
            yield visible_text(offer.html)


@dataclass(frozen=True)
class Prose:
    """Holds one of the page's texts, rendered as HTML."""

    html: Markup
    changes: bool = False
    """True if it may appear, change or become empty while the participant answers the page."""


@dataclass(frozen=True)
class Fragment:
    """Holds a piece of the page's rendered template, between the fields that it places."""

    html: Markup


@dataclass(frozen=True)
class View:
    """Describes a page as one player sees it.

    It is the argument `page` in the function of a bot or a scripted agent:

        def first_option(player, page):
            return {name: q.options[0] for name, q in page.fields.items() if q.options}

    `name` is the page's name, and `text` is everything that a person could read on it. `fields` and
    `actions` hold what is shown, by name. Each field has `kind`, `label`, `required`, `options`,
    `min`, `max` and `rows`.
    """

    name: str
    title: Markup
    blocks: tuple[Prose | Fragment | Question | ActionView, ...]
    """The page's texts, fields and actions, in the order shown."""
    button: Markup | None = None
    typed: FormData = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    """The error messages, by the name of a field or of a row's input, or under `PAGE`."""
    scripts: tuple[str, ...] = ()
    data: str | None = None
    """The page's `data=` as JSON, for its scripts."""
    reactive: bool = False
    """True if a field depends on another answer on this page, and so changes as that is entered."""
    live: bool = False
    libraries: tuple[str, ...] = ()
    styles: tuple[str, ...] = ()

    @property
    def actions(self) -> dict[str, ActionView]:
        """The actions that this player can use, by name."""
        return {block.name: block for block in self.blocks if isinstance(block, ActionView)}

    @property
    def fields(self) -> dict[str, Question]:
        """The fields that are shown, by name."""
        return {block.name: block for block in self.blocks if isinstance(block, Question)}

    @property
    def is_held(self) -> bool:
        """True if the player must write more in a chat before they can go on."""
        return self.live and any(action.holds for action in self.actions.values())

    @property
    def takes_files(self) -> bool:
        return any(isinstance(b, Question) and has_trait(b.kind, Trait.FILE) for b in self.blocks)

    @property
    def text(self) -> str:
        """Everything that a person could read on the page, as plain text."""
        lines = [visible_text(self.title)]
        for block in self.blocks:
            lines += (
                [visible_text(block.html)]
                if isinstance(block, Prose | Fragment)
                else block._lines()
            )
        return "\n".join(filter(None, lines))
