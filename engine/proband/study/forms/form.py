"""Reads a form: which fields are shown, what their answers are, and which answers are refused."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from proband.core.errors import MissingValue, Unanswered, UsageError, did_you_mean
from proband.study.fields.base import Field, InvalidAnswer
from proband.study.fields.validators import HOW_TO_VALIDATE, validator_message, warn_if_false
from proband.study.forms.rows import FieldResult, read_row
from proband.study.forms.view import OPT_OUT, PAGE, FormData, Question
from proband.study.part import Part
from proband.study.text.built_in import built_in
from proband.study.text.renderer import UNSET, Renderer

T = TypeVar("T")


@dataclass(frozen=True)
class FormResult:
    """Holds the answers and errors of a whole form, after all checks."""

    answers: dict[str, Any]
    errors: dict[str, str] = field(default_factory=dict)
    wrong: dict[str, Any] = field(default_factory=dict)
    """The answers to comprehension questions that are valid but not correct."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """After a timeout, the values that take the place of missing answers."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Further variables to store with the answers, such as the order of shuffled options."""


class Form:
    """Evaluates the fields of a page or an action for one player, against what they have entered.

    `owner` is the page or the action, and `typed` is what the browser sent. Each field is evaluated
    when it is first needed, so its `show_if`, label or limits may depend on the answer to any other
    field of the form.
    """

    def __init__(
        self,
        owner: Part,
        fields: Iterable[Field],
        typed: FormData,
        renderer: Renderer,
        settled: Mapping[str, Any] | None = None,
    ) -> None:
        self.owner = owner
        self.fields = {f.name: f for f in fields}
        self.typed = typed
        self.renderer = renderer
        self._questions: dict[str, Question | None] = {}
        self._readings: dict[str, FieldResult | None] = {}
        self._in_progress: set[str] = set()
        self._settled = settled or {}
        self.reactive = False
        """Becomes True once code has read one of this form's own answers."""

    def retyped(self, typed: FormData, settled: Mapping[str, Any] | None = None) -> "Form":
        """Return a copy of the form with other input.

        Code that reads a field named in `settled` gets that value instead of what was typed.
        """
        return Form(self.owner, self.fields.values(), typed, self.renderer, settled)

    def questions(self) -> dict[str, Question]:
        """Return the questions that are shown, by name. This checks no answer needlessly."""
        if len(self._questions) < len(self.fields):
            with self.seeing_unsent():
                for name in self.fields:
                    self._evaluate(name, self._questions, self._ask_if_shown)
        return {name: found for name in self.fields if (found := self._questions[name])}

    def orders(self) -> dict[str, Any]:
        """Return the variables that record the order of the shuffled options and rows shown."""
        return {
            variable: order
            for name, question in self.questions().items()
            if self.fields[name].draws_order
            for variable, order in self.fields[name].orders(question, self.renderer).items()
        }

    def check(self) -> FormResult:
        """Run all checks on a submitted form.

        A field goes through its built-in checks, `validators`, `validate` and `correct`, and stops
        at the first that fails. The page's `validate` runs only if every field has passed.
        """
        shown = self.shown()
        complete = not any(reading.errors for reading in shown.values())
        errors: dict[str, str] = {}
        wrong = {}
        for name, reading in shown.items():
            errors |= reading.errors or self.validate(name, reading, complete)
            if not errors.keys() & _names(reading) and (mistakes := self.mistakes(name, reading)):
                errors |= mistakes
                wrong[name] = reading.whole(reading.rows)
        answers = {n: r.whole(r.rows) for n, r in shown.items() if not r.errors}
        errors = errors or self.validate_together(answers)
        return FormResult(answers | self.companions(answers), errors, wrong, notes=self.orders())

    def shown(self) -> dict[str, FieldResult]:
        """Return the result of the built-in checks for each field that is shown, by name."""
        if len(self._readings) < len(self.fields):
            with self.seeing_unsent():
                for name in self.fields:
                    self._evaluate(name, self._readings, self._read)
        return {name: found for name in self.fields if (found := self._readings[name])}

    @contextmanager
    def seeing_unsent(self) -> Iterator[None]:
        """Within this block, `player[name]` gives this form's answers, which are not stored yet."""
        source = self.renderer.source
        before = source.unsent
        source.unsent = unsent = {name: partial(self._unsent, name) for name in self.fields}
        for name, one in self.fields.items():
            if one.opt_out:
                unsent[f"{name}__{OPT_OUT}"] = partial(self._unsent, name, OPT_OUT)
        try:
            yield
        finally:
            source.unsent = before

    def _unsent(self, name: str, suffix: str = "") -> Any:
        """Return a field's answer, or the companion with this suffix, or raise `Unanswered`."""
        if name in self._in_progress:
            return UNSET  # A question that reads itself means a value from before the page.
        self.reactive = True
        # A default of None is no answer, and must not reach code that expects one.
        if self._settled.get(name) is not None and not suffix:
            return self._settled[name]
        reading = self._evaluate(name, self._readings, self._read)
        if reading is None or reading.errors:
            raise Unanswered(f'reads player["{name}"], which is hidden or has no answer yet.')
        return reading.whole(reading.companions.get(suffix, {}) if suffix else reading.rows)

    def _evaluate(
        self, name: str, known: dict[str, T | None], work: Callable[[Field], T | None]
    ) -> T | None:
        """Call `work` on a field once, and keep its result in `known`. None means it is hidden."""
        if name not in known:
            self._in_progress.add(name)
            try:
                with self.fields[name].reporting_errors():
                    known[name] = work(self.fields[name])
            except Unanswered:
                # It appears once what it depends on is answered.
                known[name] = self._questions[name] = None
            finally:
                self._in_progress.discard(name)
        return known[name]

    def _ask_if_shown(self, source: Field) -> Question | None:
        if not self.renderer.value(source.show_if):
            return None
        question = source.ask(self.typed, self.renderer)
        # A model cannot hand in a photo, and must still get past the page.
        if self.renderer.is_model and not all(
            source.answer_schema(r, self.renderer) for r in question.inputs
        ):
            return replace(question, required=False)
        return question

    def _read(self, source: Field) -> FieldResult | None:
        if source.name not in self._questions:
            self._questions[source.name] = self._ask_if_shown(source)
        if (question := self._questions[source.name]) is None:
            return None
        reading, typed = FieldResult(question), question.with_defaults(self.typed)
        for row in question.inputs:
            try:
                read_row(source, row, typed, self.renderer, reading)
            except InvalidAnswer as refusal:
                reading.errors[row.name] = self._message(source, refusal)
        if not reading.errors:
            try:
                source.check_rows(reading.question, reading.rows)
            except InvalidAnswer as refusal:
                reading.errors[source.name] = self._message(source, refusal)
        return reading

    def _message(self, source: Field, refusal: InvalidAnswer) -> str:
        if refusal.text:
            return self.renderer.language.translate(refusal.text)
        return self.renderer.language.message(refusal.key, source.errors, **refusal.values)

    def validate(self, name: str, reading: FieldResult, complete: bool) -> dict[str, str]:
        """Run the author's `validators` and `validate` on one field, and return their messages.

        They are not called for a field that was left empty. `complete` says whether all other shown
        fields have passed their built-in checks.
        """
        source, errors = self.fields[name], {}
        if not (source.validators or source.validate) or reading.blank >= reading.rows.keys():
            return {}
        with source.reporting_errors(), self.seeing_unsent():
            if source.validators:
                others = {n: r.whole(r.rows) for n, r in self.shown().items() if not r.errors}
                others = dict.fromkeys(self.fields) | others
                for row in reading.question.inputs:
                    answers = others | {name: reading.rows[row.key]}
                    if row.key not in reading.blank and (
                        found := self.renderer.source.code_timer.call(
                            validator_message,
                            source.validators,
                            name,
                            answers,
                            self.renderer.language,
                        )
                    ):
                        errors[row.name] = found
            if source.validate and not errors:
                found = self._ask(source, source.validate, reading.whole(reading.rows), complete)
                errors = {name: self._as_message(found)} if found else {}
        return errors

    def validate_together(self, answers: dict[str, Any]) -> dict[str, str]:
        """Run the page's `validate`, and return its messages by field name or under `PAGE`."""
        validate = self.owner.validator()
        if validate is None:
            return {}
        with self.owner.reporting_errors(), self.seeing_unsent():
            found = self._ask(self.owner, validate, dict(answers), complete=True)
            by_field = found if isinstance(found, Mapping) else {PAGE: found}
            for name in by_field.keys() - self.fields.keys() - {PAGE}:
                hint = did_you_mean(str(name), self.fields, "Use the names of its fields.")
                raise UsageError(
                    f'has a validator that returned a message for "{name}", '
                    f"which is not one of its fields.{hint}"
                )
            shown = self.shown()
            return {
                name if name in shown else PAGE: self._as_message(message)
                for name, message in by_field.items()
                if message
            }

    def _ask(self, part: Part, validate: Callable[..., Any], answer: Any, complete: bool) -> Any:
        """Call the `validate` function of a field or a page, and return its result.

        If it reads a field without a valid answer, it is skipped. But if the form is `complete`,
        that field must be hidden, which is a mistake in the study.
        """
        self.renderer.source.restart_random()
        try:
            found = self.renderer.source.code_timer.call(validate, answer, self.renderer.player)
        except Unanswered as error:
            if complete:
                hint = "\nUse player.get(...) for a field that show_if may hide."
                raise MissingValue(error.message + hint).with_traceback(
                    error.__traceback__
                ) from None
            return None
        warn_if_false(part, found)
        return found

    def _as_message(self, found: object) -> str:
        if not isinstance(found, str):
            raise UsageError(f"has a validator that returned {found!r}.\n{HOW_TO_VALIDATE}")
        language = self.renderer.language
        # A built study's rule gives this message unless its author has worded one.
        is_built_in = found == built_in("en")["correct"]
        return language.message("correct") if is_built_in else language.translate(found)

    def mistakes(self, name: str, reading: FieldResult) -> dict[str, str]:
        """Return an error message for each row whose answer does not match `correct=`."""
        source = self.fields[name]
        if source.correct is UNSET:
            return {}
        with source.reporting_errors():
            return {
                row.name: self._message(source, InvalidAnswer("correct"))
                for row in reading.question.inputs
                if row.key in reading.rows
                and row.key not in reading.blank
                and (correct := source.solution(row, self.renderer)) is not UNSET
                and not source.is_correct(reading.rows[row.key], correct)
            }

    def companions(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        """Return the variables that are stored with these answers, such as `name__other`."""
        return {
            f"{name}__{suffix}": reading.whole(by_row)
            for name, reading in self.shown().items()
            for suffix, by_row in reading.companions.items()
            if name in answers
        }


def _names(reading: FieldResult) -> set[str]:
    """Return the names under which a field's errors can appear: its own and its rows'."""
    return {reading.question.name, *(row.name for row in reading.question.inputs)}
