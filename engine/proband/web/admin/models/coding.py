"""Serves the tab Coding: a model codes written answers, and the researcher checks it blind."""

import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

import wtforms
from flask import Blueprint, Response, request
from werkzeug.utils import secure_filename

from proband.agents.llm.logged_tries import Price
from proband.agents.llm.settings import default_model
from proband.core.errors import ProbandError, StudyError
from proband.export import codings
from proband.export.codings import RESEARCHER, Coding
from proband.export.results import agreement
from proband.export.shapes.codes import WrittenAnswer, written_answers
from proband.export.snapshot import Snapshot
from proband.runtime.sessions.lifecycle import NotFound
from proband.services.coding import definitions
from proband.services.coding.coder import CodingBudget, CodingProgress
from proband.store.accounts.activity import ActivityKind
from proband.web.access import current
from proband.web.admin import fields, forms
from proband.web.admin.responses import SessionView, done, to, viewing
from proband.web.app_state import app_state
from proband.web.processes import BackgroundCommand

routes = Blueprint("coding", __name__)

_SAMPLE = 50


class CodeListForm(wtforms.Form):
    """Gives a field its list of codes and its model."""

    file = fields.UploadedFileField()
    model = fields.TextField()
    temperature = fields.AmountField("the temperature")


class CodingRunForm(wtforms.Form):
    """Estimates, starts or stops a coding."""

    do = fields.TextField()
    tokens = fields.WholeNumberField("the tokens")
    money = fields.AmountField("the money")
    price_in = fields.AmountField("the price")
    price_out = fields.AmountField("the price")

    @property
    def price(self) -> Price | None:
        given = self.price_in.data, self.price_out.data
        if given.count(None) == 1:
            raise ProbandError("One of the two prices is missing.\nGive both, or neither.")
        return None if None in given else given


class BlindCodesForm(wtforms.Form):
    """Holds the codes that the researcher gives one answer."""

    answer = fields.TextField()
    coding = fields.WholeNumberField("the coding")
    applies = fields.TextListField()


@routes.get("/sessions/<name>/coding")
def show(name: str) -> str:
    with viewing(name) as view:
        snapshot = Snapshot(view.tx, name, personal=False)
        offered = {n: v for n, v in codings.codable(snapshot.codebook).items() if not v.personal}
        latest = codings.latest(snapshot.codings)
        field = request.args.get("field") or next(iter([*latest, *offered]), "")
        # Read this first, so that the page does not stop asking before it has the last codes.
        command = _command(view, field)
        is_running = command.is_running
        progress = CodingProgress(snapshot, latest[field]) if field in latest else None
        answers = progress.answers if progress else []
        return view.page(
            "coding.html",
            offered=offered,
            field=field,
            progress=progress,
            is_running=is_running,
            output=command.output,
            default_model=default_model(),
            checked=sum(bool(one.codes(latest[field], RESEARCHER)) for one in answers),
            sample=min(_SAMPLE, len(answers)),
            agreements=list(agreement.agreements(answers, latest[field])) if progress else [],
        )


@routes.post("/sessions/<name>/coding/<field>/list")
def define(name: str, field: str) -> Response:
    form = forms.read(CodeListForm)
    temperature = None if form.temperature.data is None else float(form.temperature.data)
    with tempfile.TemporaryDirectory() as folder, viewing(name) as view:
        if _command(view, field).is_running:
            raise ProbandError("The model is coding just now.\nStop it before you change the list.")
        file = None
        if upload := form.file.data:
            upload.save(file := Path(folder, secure_filename(upload.filename or "") or "codes"))
        try:
            snapshot = Snapshot(view.tx, name, personal=False)
            coding = definitions.planned(snapshot, field, file, form.model.data, temperature)
        except StudyError as error:
            line = error.where and error.where.line
            raise ProbandError(f"Line {line}: " * bool(line) + error.message) from None
    definitions.define(app_state().engine.db, name, coding)
    return done(
        f"Saved the list, with {len(coding.codes)} codes.", to(".show", name=name, field=field)
    )


@routes.post("/sessions/<name>/coding/<field>/run")
def run(name: str, field: str) -> Response:
    form, back = forms.read(CodingRunForm), to(".show", name=name, field=field)
    budget = CodingBudget(form.tokens.data, float(form.money.data or 0), form.price)
    with viewing(name) as view:
        snapshot, command = Snapshot(view.tx, name, personal=False), _command(view, field)
        coding = _coding_of(snapshot, field)
        if form.do.data == "estimate":
            return done(CodingProgress(snapshot, coding).estimate(budget.price), back, stay=True)
    if form.do.data == "stop":
        command.stop()
        return done("It stops once the calls that are under way are done.", back)
    options: dict[str, Sequence[object]] = {
        "--budget-tokens": [budget.tokens],
        "--budget-money": [budget.money],
        "--price": budget.price or [None],
    }
    given = [
        str(part) for option, values in options.items() if any(values) for part in (option, *values)
    ]
    command.start(["code", *given, "--", name, field], app_state().engine.db.location or "")
    current.record(ActivityKind.EXPORT, f'had a model code "{field}" of "{name}"', name)
    return done(None, back)


@routes.get("/sessions/<name>/coding/<field>/sample")
def sample(name: str, field: str) -> str:
    """Show the next answer of the random sample, with nothing about its author or its labels."""
    with viewing(name) as view:
        coding, answers = _sample(view, field)
        is_open = [not answer.codes(coding, RESEARCHER) for answer in answers]
        first = is_open.index(True) + 1 if any(is_open) else len(answers) + 1
        place = min(max(1, request.args.get("place", first, type=int)), first)
        answer = answers[place - 1] if place <= len(answers) else None
        own = answer and answer.codes(coding, RESEARCHER)
        return view.page(
            "coding_sample.html",
            coding=coding,
            answer=answer,
            token=answer and _token(answer),
            ticked=own.applies if own else {},
            place=place,
            sample=min(_SAMPLE, len(answers)),
        )


@routes.post("/sessions/<name>/coding/<field>/sample")
def save_codes(name: str, field: str) -> Response:
    form = forms.read(BlindCodesForm)
    with viewing(name) as view:
        coding, answers = _sample(view, field)
    answer = next((one for one in answers if _token(one) == form.answer.data), None)
    if answer is None or coding.id != form.coding.data:
        raise ProbandError("This answer or the list of codes has changed.\nReload the page.")
    with definitions.appending(app_state().engine.db, name) as writer:
        applies = {code: code in form.applies.data for code in coding.codes}
        definitions.log_codes(writer, coding, answer, RESEARCHER, applies)
    return done(None, to(".sample", name=name, field=field))


def _coding_of(snapshot: Snapshot, field: str) -> Coding:
    if coding := codings.latest(snapshot.codings).get(field):
        return coding
    raise NotFound(f'"{field}" has no list of codes yet.')


def _sample(view: SessionView, field: str) -> tuple[Coding, list[WrittenAnswer]]:
    snapshot = Snapshot(view.tx, view.session.name, personal=False)
    answers = agreement.in_random_order(written_answers(snapshot, field), view.session.seed)
    return _coding_of(snapshot, field), answers


def _token(answer: WrittenAnswer) -> str:
    return hashlib.sha256(repr(answer.id).encode()).hexdigest()[:16]


def _command(view: SessionView, field: str) -> BackgroundCommand:
    """Return the command that codes a field. All workers of this server find the same one."""
    key = app_state().engine.db.location, view.session.name, view.session.opened, field
    name = f"proband-coding-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
    return BackgroundCommand(Path(tempfile.gettempdir(), name))
