"""Corrects a participant's value. The log keeps the old one, the new one and the reason.

`interventions.intervene` calls `correct`. The admin's page for a participant uses the other
functions to show what can be corrected.
"""

import re
from typing import Any

from proband.core.errors import ProbandError, did_you_mean
from proband.core.ids import field_of, is_part
from proband.core.position import Position, scope_text
from proband.runtime.admin.commands import AdminCommand, NotApplicable
from proband.runtime.admin.follow_ups import answered_form, follow_ups
from proband.runtime.context import SessionContext
from proband.runtime.flow.scores import update_scores
from proband.runtime.sessions import lifecycle
from proband.store import codec, payloads
from proband.store.events import ANSWERS, EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.variables import StoredValue
from proband.store.transaction import Transaction
from proband.study.forms.form import Form
from proband.study.forms.view import OPT_OUT, UNTOUCHED, FormData
from proband.study.settings import parse_like

_CORRECTABLE_SOURCES = (*ANSWERS, ValueSource.CODE, ValueSource.INHERITED)


def correctable(tx: Transaction, player: PlayerState) -> list[StoredValue]:
    """Return the last value in each pass of each answer and code-set variable, oldest first."""
    codebook = lifecycle.codebook_of(tx, lifecycle.require_session(tx, player.session))
    asked = {variable.name for variable in codebook.variables if variable.asked}
    latest = {
        (stored.name, stored.scope): stored
        for stored in tx.variables.of(player.session, player.key)
    }
    found = [
        stored
        for stored in latest.values()
        if stored.source in _CORRECTABLE_SOURCES and not is_part(stored.name)
        # A stand-in goes on with the leaver's answers, so those can be corrected too.
        if stored.source != ValueSource.INHERITED or stored.name in asked
    ]
    return sorted(found, key=lambda stored: stored.seq)


def find(ctx: SessionContext, player: PlayerState, name: str, scope: str) -> StoredValue:
    """Return the correctable value of this name and pass, or raise `NotApplicable`.

    A question that only a correction has brought up can be answered too. Its value is blank.
    """
    candidates = correctable(ctx.tx, player)
    candidates += [one.stored for one in follow_ups(ctx, player) if one.applies]
    for stored in candidates:
        if (stored.name, scope_text(stored.scope)) == (name, scope):
            return stored
    passes = [scope_text(stored.scope) or "none" for stored in candidates if stored.name == name]
    hint = f"\nIts passes are: {', '.join(passes)}." if passes else ""
    hint = hint or did_you_mean(name, (stored.name for stored in candidates))
    raise NotApplicable(f'They have no value "{name}" there that can be corrected.{hint}')


def _answered_form(ctx: SessionContext, player: PlayerState, at: Position) -> Form:
    return answered_form(ctx, player, at, ctx.tx.variables.of(player.session, player.key))


def field_form(ctx: SessionContext, player: PlayerState, stored: StoredValue) -> Form | None:
    """Return the form that asked for this value, or None if none did or it no longer does.

    Raise `NotApplicable` if the value is an uploaded file.
    """
    page = ctx.plan_of(player.number).pages.get(stored.step)
    if stored.source == ValueSource.CODE or not (
        page and any(f.name == stored.name for f in page.fields)
    ):
        return None
    form = _answered_form(ctx, player, Position(stored.step, stored.scope))
    if form.fields[stored.name].upload_bytes():
        raise NotApplicable("An uploaded file cannot be corrected.")
    return form


def correct(ctx: SessionContext, player: PlayerState, command: AdminCommand) -> None:
    """Log a new value in place of a stored one. An answer must pass its field's checks.

    Study code that has used the old value is not run again, but a `Score` is worked out anew.
    """
    lifecycle.reactivate(ctx)
    stored = find(ctx, player, command.variable, command.scope)
    form = field_form(ctx, player, stored)
    values = (
        _answer(form, stored.name, command)
        if form
        else {stored.name: _plain_value(stored, command)}
    )
    before = {
        f.name: f.text
        for f in ctx.tx.variables.of(player.session, player.key)
        if f.seq == stored.seq
    }
    values = {n: v for n, v in values.items() if n in before or v is not None}
    if all(codec.to_text(value) == before.get(name) for name, value in values.items()):
        raise NotApplicable(f'That is the value that "{stored.name}" has already.')
    source = ValueSource.CODE if stored.source == ValueSource.CODE else ValueSource.ADMIN
    encoded = {name: codec.encode(value) for name, value in values.items()}
    at, personal = (
        Position(stored.step, stored.scope),
        stored.name in ctx.plan_of(player.number).personal,
    )
    payload = payloads.Corrected(values=encoded, of=stored.seq, source=source)
    ctx.emit(EventKind.CORRECTED, player.key, at, payload, player.number, personal)
    update_scores(ctx, player, stored.name)
    if form and player.active:  # Update the draft, or Back would bring up the old answer.
        on_that_page = player._replace(position=at)
        typed = _with_field(
            ctx.tx.drafts.get(on_that_page), stored.name, _answered_form(ctx, player, at).typed
        )
        ctx.tx.drafts.put(on_that_page, typed)


def _with_field(typed: FormData, name: str, source: FormData) -> FormData:
    """Return `typed`, with the inputs of the field `name` taken from `source` instead."""
    others = {n: texts for n, texts in typed.items() if field_of(n) != name}
    return others | {n: texts for n, texts in source.items() if field_of(n) == name}


def _answer(form: Form, name: str, command: AdminCommand) -> dict[str, Any]:
    """Check the corrected answer. Return it by name, with its opt-out and its options' texts."""
    suffixes = OPT_OUT, UNTOUCHED, *form.fields[name].text_boxes.values()
    blank = dict.fromkeys([name, *(f"{name}__{suffix}" for suffix in suffixes)])
    if command.leave_blank:
        return blank
    corrected = form.retyped(_with_field(form.typed, name, command.inputs(form)))
    result = corrected.shown().get(name)
    if result is None:
        raise NotApplicable(
            f'With their other answers, "{name}" is not asked.\nMake it blank instead.'
        )
    if errors := result.errors or corrected.validate(name, result, complete=False):
        raise NotApplicable("\n".join(f"{row}: {message}" for row, message in errors.items()))
    answer = {name: result.whole(result.rows)}
    return blank | answer | corrected.companions(answer)


def _plain_value(stored: StoredValue, command: AdminCommand) -> Any:
    """Parse the new value of a variable that has no field, as the type of the old value."""
    old = codec.from_text(stored.text)
    if command.leave_blank:
        return None
    new = command.answers.get(stored.name, command.text)
    if old is None and re.fullmatch(r"[-\d\s.]*,[\d\s.,]*", str(new)):
        raise NotApplicable(
            f'"{str(new)[:80]}" is ambiguous.\nWrite a number like 2.5, a list like [2, 5].'
        )
    try:
        return parse_like(new if isinstance(new, str) else codec.dumps(new), old)
    except ProbandError:
        raise NotApplicable(
            f'"{str(new)[:80]}" does not fit "{stored.name}".\n'
            f"Give a value like the old one, {old}."
        ) from None
