"""Handles a press of an action's button, such as a bid or a chat message on a live page.

`Engine.submit` calls `act` for a person, and an agent's job calls it for the agent. The player
stays on the page. `settle` then checks whether the change has ended it, and other players' pages
notice the change by polling (see `updates`).
"""

import re
from collections.abc import Mapping
from typing import Any

from proband.core import limits
from proband.core.errors import StudyError
from proband.runtime.chats import typing
from proband.runtime.flow.parking import park_all
from proband.runtime.pages.visit import Submission, Visit
from proband.runtime.variables.access import StudyData
from proband.store import codec, payloads
from proband.store.events import EventKind, RunKind
from proband.store.queries.groups import WaitingPlace
from proband.study.actions import Action
from proband.study.chats.chat import Chat
from proband.study.forms.view import PAGE
from proband.study.text.renderer import UNSET
from proband.study.units import Unit

KEY = re.compile(r"[\w-]{8,64}", re.ASCII)


class _Refused(Exception):
    """Raised when the action's function refuses, so that the savepoint undoes what it wrote."""


def act(visit: Visit, submission: Submission) -> Mapping[str, str]:
    """Keep the page's own answers as a draft, and `use` the action whose button was pressed."""
    if visit.page.fields:
        visit.save(submission)
    return use(visit, submission)


def use(visit: Visit, submission: Submission, for_script: bool = False) -> Mapping[str, str]:
    """Check and perform the action that a submission names. Return any error messages by input.

    A submission whose key is in the log already is a repeated request, and does not act again.
    With `for_script`, the handler's reply is logged, so that such a request can get it too.
    """
    ctx, player, token = visit.ctx, visit.player, submission.action or ""
    renderer = visit.renderer()
    has_valid_key = KEY.fullmatch(submission.key)
    if has_valid_key and ctx.tx.groups.has_key(player.session, player.number, submission.key):
        return {}
    action = next((a for a in visit.page.actions if a.name == token.partition(".")[0]), None)
    rows = action.rows(renderer) if action else {}
    if action is None or token not in rows or not has_valid_key:
        return {PAGE: renderer.language.message("unavailable_action")}
    if refusal := action.refusal(renderer):
        return {f"_{token}": refusal}
    if isinstance(action, Chat) and player.human:
        since = ctx.now - limits.CHAT_SECONDS
        lines = ctx.tx.groups.count_acts(player.session, player.number, action.name, since)
        if lines >= limits.CHAT_LINES:
            return {f"_{token}": renderer.language.message("too_fast")}
    form = action.form(token, rows[token], submission.typed, renderer)
    checked = form.check()
    if checked.errors:
        return {action.prefix(token) + name: text for name, text in checked.errors.items()}
    answers = {name: checked.answers.get(name) for name in form.fields}
    if rows[token] is not UNSET:
        answers["item"] = rows[token]
    result = perform(visit, action, token, submission.key, answers)
    if isinstance(result, str):
        return {f"_{token}": renderer.language.translate(result)}
    if isinstance(action, Chat):
        typing.end(visit, action)
        if action.agent:
            ctx.changed_units[player.key] = None  # `settle` then sees to the model's turn.
    if for_script and result is not None:
        payload = payloads.Replied(key=submission.key, values=codec.encode(result))
        # The reply may quote any personal answer.
        personal = bool(visit.plan.personal) or any(field.personal for field in action.fields)
        ctx.emit(EventKind.REPLIED, player.key, visit.at, payload, player.number, personal)
    return {}


def perform(
    visit: Visit, action: Action, token: str, key: str, answers: dict[str, Any]
) -> str | dict[str, Any] | None:
    """Log the action and run its function. Return its message if it refuses, or else its reply.

    The reply is None only if the function has failed.

    A refusal leaves nothing in the log. If the function fails, the action is still logged and the
    player is parked, on a group's page together with everyone else there. `proband verify` also
    calls this, to repeat the action.
    """
    ctx, player = visit.ctx, visit.player
    data = StudyData(ctx, player.number, visit.at, writable=True, salt=visit.moves())
    shared = action.audience(data.player, visit.page.shared(data.renderer()))
    logged = {
        name: repr(value) if isinstance(value, Unit) else value for name, value in answers.items()
    }

    def log() -> None:
        payload = payloads.Acted(action=action.name, key=key, values=codec.encode(logged))
        if personal := [field.name for field in action.fields if field.personal]:
            payload["personal_values"] = personal
        ctx.emit(EventKind.ACTED, shared._key, visit.at, payload, player.number, bool(personal))

    try:
        with ctx.savepoint(), ctx.replayable(RunKind.ACTION, visit.at, player.number, token):
            log()
            with action.reporting_errors():
                result = action.perform(data.player, shared, answers, ctx.plan.code_timer) or {}
                if not isinstance(result, str):
                    data.finish()
            if isinstance(result, str):
                raise _Refused(result)
    except _Refused as refused:
        return str(refused)
    except StudyError as error:
        log()
        together = visit.page.per == "group" and player.pool
        park_all(
            ctx,
            ctx.waiting_at(WaitingPlace(player.pool or "", visit.at)) if together else [player],
            error,
        )
        return None
    return result
