"""Turns a page into what a language model gets: text, numbered questions and a reply schema.

The model gets what a person would see, in the same order. It never sees the name of a variable or
the value that is stored for an option.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from proband.study.fields.base import AnswerSchema, Field
from proband.study.forms.view import OPT_OUT, OTHER, ActionView, Input, Question, View
from proband.study.steps.page import Page
from proband.study.text.renderer import Renderer
from proband.study.text.templates import visible_text

REASONS, MOVE, PRESS = "reasons", "move", "press"
_REASON_CHARS = 1_000


def quote(value: Any) -> str:
    """Return the value as JSON, which puts a text in quotation marks and escapes it."""
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class AnswerSlot:
    """Describes one answer that the model must give, under a key such as "q2"."""

    key: str
    field: Field
    row: Input
    wanted: AnswerSchema
    required: bool
    options: Mapping[str, Any]
    """The value to store for each option, by the label that the model sees."""
    suffix: str = ""
    """The suffix of its input, if it goes with the answer, as the text beside "other" does."""

    @property
    def schema(self) -> dict[str, Any]:
        schema, listed = dict(self.wanted.schema), {"type": "string", "enum": list(self.options)}
        if self.options:
            schema |= {"items": listed} if schema["type"] == "array" else listed
        return schema if self.required else {"anyOf": [schema, {"type": "null"}]}

    @property
    def words(self) -> str:
        """The line of the prompt that asks for this answer."""
        options = f" {', '.join(map(quote, self.options))}" if self.options else ""
        return f'"{self.key}": {self.wanted.words}{options}{"" if self.required else "; or null"}'


@dataclass(frozen=True)
class Button:
    """Describes one thing that the model can do: submit the page, use an action, or wait."""

    label: str
    slots: Sequence[AnswerSlot] = ()
    action: str | None = None
    waits: bool = False


@dataclass
class Questionnaire:
    """Holds a page as the model gets it: its text, and the buttons with their questions."""

    text: str = ""
    buttons: list[Button] = field(default_factory=list)
    reasons: bool = False

    @property
    def has_choice(self) -> bool:
        """Whether the model must say which button it presses."""
        return len(self.buttons) > 1

    @property
    def needs_model(self) -> bool:
        """Whether there is anything to decide. A page with only text and Next needs no call."""
        return self.has_choice or any(button.slots or button.action for button in self.buttons)

    @property
    def own_slots(self) -> list[AnswerSlot]:
        """The questions of the page itself, without those of its actions."""
        return [slot for button in self.buttons if not button.action for slot in button.slots]

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON schema that the model's reply must fit."""

        def slots(button: Button) -> dict[str, Any]:
            return {slot.key: slot.schema for slot in button.slots}

        first = {REASONS: {"type": "string", "maxLength": _REASON_CHARS}} if self.reasons else {}
        if not self.has_choice:
            return _object(first | slots(self.buttons[0]))
        moves = [
            _object({PRESS: {"type": "string", "enum": [button.label]}} | slots(button))
            for button in self.buttons
        ]
        return _object(first | {MOVE: {"anyOf": moves}})

    @property
    def request(self) -> str:
        """The schema put into words, for endpoints that do not enforce a schema."""
        lines = ["Reply with one JSON object and nothing else. Its keys are:"]
        if self.reasons:
            lines.append(f'"{REASONS}": first, your reasons in a few sentences')
        if not self.has_choice:
            return "\n".join([*lines, *(slot.words for slot in self.buttons[0].slots)])
        lines.append(f'"{MOVE}": one of these objects')
        for button in self.buttons:
            parts = [f'"{PRESS}": {quote(button.label)}', *(slot.words for slot in button.slots)]
            note = " to do nothing until the page changes" if button.waits else ""
            lines.append(f"- {{{', '.join(parts)}}}{note}")
        return "\n".join(lines)

    def key_of(self, name: str) -> str | None:
        """Return the key, such as "q2", of the question with this input name or field name."""
        slots = (slot for button in self.buttons for slot in button.slots)
        return next((s.key for s in slots if name in (s.row.name, s.field.name)), None)


def _object(properties: Mapping[str, Any]) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": dict(properties), **closed}


def distinct(labels: Sequence[str]) -> list[str]:
    """Return the labels, with a number added to any that is empty or repeated.

    For example, `["Yes", "yes", "No"]` becomes `["Yes (1)", "yes (2)", "No"]`.
    """
    folded = [label.casefold() for label in labels]
    return [
        label if label and folded.count(label.casefold()) == 1 else f"{label} ({place})".strip()
        for place, label in enumerate(labels, 1)
    ]


class QuestionnaireBuilder:
    """Builds the `Questionnaire` for one page. It keeps state, so use each builder only once."""

    def __init__(
        self, page: Page, view: View, renderer: Renderer, mask: Callable[[str], str]
    ) -> None:
        self._page, self._view, self._renderer, self._mask = page, view, renderer, mask
        self._lines = [visible_text(view.title)]
        self._count = 0

    def prose(self) -> str:
        """Return the page's title and text, without its questions and buttons."""
        blocks = (b for b in self._view.blocks if not isinstance(b, Question | ActionView))
        return self._joined([*self._lines, *(visible_text(block.html) for block in blocks)])

    def questionnaire(
        self, answered: Collection[str], may_act: bool, may_wait: bool
    ) -> Questionnaire:
        """Return the questionnaire. The fields in `answered` are shown, but not asked again."""
        view, own, offers = self._view, list[AnswerSlot](), list[Button]()
        fields = {field.name: field for field in self._page.fields}
        for block in view.blocks:
            if isinstance(block, Question):
                slots = list(self._question(block, fields[block.name]))
                own += [] if block.name in answered else slots
            elif isinstance(block, ActionView):
                offers += self._action(block)
            else:
                self._lines.append(visible_text(block.html))
        buttons = offers if may_act else []
        if self._page.takes_submit and not view.is_held:
            label = visible_text(view.button or "") or self._renderer.language.message("next")
            buttons.append(Button(label, own))
        if may_wait and may_act and offers:
            buttons.append(Button("Wait", waits=True))
        labels = distinct([self._mask(button.label) for button in buttons])
        return Questionnaire(
            self._joined(self._lines),
            [
                Button(label, b.slots, b.action, b.waits)
                for label, b in zip(labels, buttons, strict=True)
            ],
        )

    def _joined(self, lines: Sequence[str]) -> str:
        return self._mask("\n".join(filter(None, lines)))

    def _action(self, view: ActionView) -> Iterator[Button]:
        """Add an action's text to the page, and yield its buttons."""
        action = next(action for action in self._page.actions if action.name == view.name)
        fields = {field.name: field for field in action.fields}
        # Quote each chat line, so that it cannot pose as another sender's or as part of the prompt.
        for line in view.lines or ():
            self._lines += [line.text and f"{line.sender}: {quote(line.text)}", line.notice]
        self._lines.append(view.note)
        for offer in () if view.is_busy else view.offers:
            label = " ".join(filter(None, map(visible_text, (offer.html, offer.caption))))
            slots = [
                slot
                for question in offer.questions
                for slot in self._question(question, fields[question.name.rpartition(".")[2]])
            ]
            self._lines.append(f"[Button: {label}]")
            yield Button(label, slots, offer.token)

    def _question(self, question: Question, source: Field) -> Iterator[AnswerSlot]:
        """Add a question's text to the page, and yield a slot for each answer that it needs.

        A field that has no answer schema is left out, because a model cannot answer it.
        """
        rows = [(row, source.answer_schema(row, self._renderer)) for row in question.inputs]
        if not all(wanted for _, wanted in rows):
            return
        self._count += 1
        # Constant options are not masked: "Green" stays, even if it is also a participant's name.
        mask: Callable[[str], str] = str if question.constant else self._mask
        key, lines = f"q{self._count}", self._lines
        if question.repeated:
            lines += [question.label, visible_text(question.help)]
        for place, (row, wanted) in enumerate(rows, 1):
            own = f"{key}_{place}" if question.repeated else key
            lines.append(f"[{own}] {row.label}{f' ({row.unit})' if row.unit else ''}")
            lines.append("" if question.repeated else visible_text(question.help))
            assert wanted
            wanted = replace(wanted, words=mask(wanted.words))
            yield from self._row(AnswerSlot(own, source, row, wanted, question.required, {}), mask)
        if question.total is not None:
            lines.append(f"{self._renderer.language.message('sum')}: {question.total}")

    def _row(self, slot: AnswerSlot, mask: Callable[[str], str]) -> Iterator[AnswerSlot]:
        """Add a row's options and ends to the page. Yield its slot, and those that go with it."""
        row, lines = slot.row, self._lines
        labels = distinct([mask(option.label) for option in (*row.options, *row.opt_outs)])
        options = dict(zip(labels, (option.value for option in row.options), strict=False))
        opt_outs = dict(zip(labels[len(options) :], (o.token for o in row.opt_outs), strict=True))
        lines.append(visible_text(row.earlier))
        lines.append(f"Options: {' | '.join(options)}" if options else "")
        # A scale may be reversed, and its ends with it.
        ends = [row.options[0].value, row.options[-1].value] if options else [row.min, row.max]
        marks = row.marks or zip(ends, row.ends, strict=False)
        lines.append(", ".join(f"{n} means {quote(visible_text(html))}" for n, html in marks))
        lines.append(f"Instead of an answer: {' | '.join(opt_outs)}" if opt_outs else "")
        lines.append(f"Example in the box: {quote(row.placeholder)}" if row.placeholder else "")
        if row.default:
            by_token = dict(zip((option.token for option in row.options), labels, strict=False))
            filled = ", ".join(quote(by_token.get(text, text)) for text in row.default)
            lines.append(f"Filled in already: {filled}")

        def beside(key: str, suffix: str, words: str, options: Mapping[str, Any]) -> AnswerSlot:
            wanted = AnswerSchema(words, {"type": "string"})
            return AnswerSlot(f"{slot.key}_{key}", slot.field, row, wanted, False, options, suffix)

        if row.opt_out_apart:
            yield replace(slot, options=options, required=False)
            words = f'only if "{slot.key}" is null, one of'
            yield beside("instead", OPT_OUT, words, opt_outs)
        else:
            yield replace(slot, options=options | opt_outs)
        for place, (option, label) in enumerate(zip(row.options, labels, strict=False), 1):
            if option.text_box:
                key = OTHER if option.text_box == OTHER else f"text_{place}"
                yield beside(
                    key, option.text_box, f"what you mean if you choose {quote(label)}", {}
                )
