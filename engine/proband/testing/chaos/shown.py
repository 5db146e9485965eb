"""Reads the answers that a page shows in the browser, and compares them with those in the log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from proband.core.field_kinds import Trait, has_trait
from proband.core.ids import player_key
from proband.core.numbers import possible_readings
from proband.runtime.engine import Engine
from proband.store import codec, payloads
from proband.store.events import EventKind, ValueSource
from proband.study.fields.base import Field
from proband.study.fields.numeric import Number
from proband.study.forms.view import OPT_OUT, Input, Question
from proband.study.text.language import Language

if TYPE_CHECKING:
    from playwright.sync_api import Page

UNFINISHED_DATE = "(an unfinished date)"

# This reads the controls, and not the form's data, which a faulty page may get wrong.
_READ_CONTROLS = """([screen, unfinished]) => {
  const form = document.querySelector(`${screen} #form`);
  if (!form) return null;
  const texts = {}, totals = {};
  for (const control of form.querySelectorAll(".question :is(input, select, textarea)[name]")) {
    const { name, type, value } = control;
    if (type === "hidden" || control.closest(".action")) continue;
    let text = control.validity.badInput ? unfinished : value;
    if (type === "radio" || type === "checkbox") text = control.checked ? value : "";
    if (type === "file") {
      const attached = control.parentElement.querySelector(".attached a");
      text = control.files[0]?.name ?? attached?.textContent ?? "";
    }
    texts[name] = [...(texts[name] ?? []), ...(text ? [text] : [])];
  }
  for (const output of form.querySelectorAll("[data-total] output")) {
    totals[output.closest("[data-total]").dataset.field] = output.textContent;
  }
  return { texts, totals };
}"""


@dataclass(frozen=True)
class ShownAnswers:
    """Holds what a page's controls showed at one moment."""

    texts: dict[str, list[str]]
    """By each input's name: the text in its box, its chosen options, or its file's name."""
    totals: dict[str, str]
    """The running totals, by the name of the field."""

    @classmethod
    def on(cls, page: "Page", screen: str) -> "ShownAnswers | None":
        """Read the screen that the selector `screen` finds, or return None if it has gone."""
        found = page.evaluate(_READ_CONTROLS, [screen, UNFINISHED_DATE])
        return cls(**found) if found else None


@dataclass
class PageQuestions:
    """Holds a page's questions as one bot got them, to judge what was stored for them."""

    fields: Mapping[str, Field]
    questions: Mapping[str, Question]
    language: Language
    meanings: dict[tuple[str, str], Decimal | None] = field(default_factory=dict)
    """What the bot meant by each mistyped number, by the input's name and the text."""

    def rows(self) -> Iterator[tuple[Question, Input]]:
        return ((question, row) for question in self.questions.values() for row in question.inputs)

    def differences(self, shown: ShownAnswers, stored: Mapping[str, Any]) -> Iterator[str]:
        """Yield a clause for each answer that is not stored as the page showed it."""
        for question, row in self.rows():
            if row.name not in shown.texts:
                continue  # It is hidden, or its value comes from a script.
            texts, value = shown.texts[row.name], _row_of(stored.get(question.name), question, row)
            ticked = shown.texts.get(row.opt_out_name, [])
            opt_outs = [option.value for option in row.opt_outs if option.token in ticked]
            opt_out = _row_of(stored.get(f"{question.name}__{OPT_OUT}"), question, row)
            if opt_outs != ([] if opt_out is None else [opt_out]):
                yield _difference(row.part(OPT_OUT), opt_outs, opt_out)
            if not self._agree(question, row, [] if opt_outs else texts, value):
                yield _difference(row.name, texts, value)
            for box in (o.text_box for o in row.options if o.text_box and o.token in texts):
                written = shown.texts.get(row.part(box), [])
                value = _row_of(stored.get(f"{question.name}__{box}"), question, row)
                if "".join(written).strip() != (value or ""):
                    yield _difference(row.part(box), written, value)
        for name, total in shown.totals.items():
            if isinstance(rows := stored.get(name), dict):
                real = sum(filter(None, rows.values()))
                if possible_readings(total).get(self.language.decimal_mark) != real:
                    yield f'"{name}" showed the total {total}, but its rows add up to {real}'

    def _agree(self, question: Question, row: Input, texts: list[str], value: Any) -> bool:
        source, typed = self.fields[question.name], [t.strip() for t in texts if t.strip()]
        if not typed or value is None:
            return not typed and value in (None, source.blank())
        if isinstance(source, Number):
            meant = self.meanings.get((row.name, texts[0]), ...)
            return value in (possible_readings(typed[0]).values() if meant is ... else [meant])
        if has_trait(question.kind, Trait.FILE):
            return typed == [value["name"]]
        written = [text.strip() for text in source.to_form(row, value, self.language)[row.name]]
        return sorted(typed) == sorted(written) if source.spread == "chosen" else typed == written


def stored_answers(engine: Engine, token: str, visit: int) -> dict[str, Any] | None:
    """Return the answers that the log has for a visit, or None if it did not end with a submit."""
    answers: dict[str, Any] = {}
    with engine.read_as_player(token) as (ctx, number):
        for event in ctx.tx.log.events(ctx.session.name, visit):
            if event.subject != player_key(number):
                continue
            if event.kind == EventKind.SET:
                payload = event.read(payloads.Set)
                if payload["source"] == ValueSource.SUBMITTED:
                    answers |= codec.decode(payload["values"])
                elif payload["source"] == ValueSource.DRAFT:
                    return None
            elif event.kind == EventKind.LEFT:
                return None if event.read(payloads.Left)["timed_out"] else answers
    return None


def _row_of(answer: Any, question: Question, row: Input) -> Any:
    return (answer or {}).get(row.key) if question.repeated else answer


def in_words(value: Any) -> str:
    """Write a stored answer, or the texts that a control showed, for a report."""
    parts = value if isinstance(value, list) else [] if value is None else [value]
    return ", ".join(f'"{part!s:.80}"' for part in parts) or "nothing"


def _difference(name: str, texts: list[str], value: Any) -> str:
    return f'"{name}" showed {in_words(texts)}, but {in_words(value)} is stored'
