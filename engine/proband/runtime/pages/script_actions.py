"""Performs an action that a page's script asks for with `proband.act`, and finds its reply.

The script's values are turned into what the action's form would send. They thus pass the same
checks as a press of its button.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from proband.core.errors import StudyError, did_you_mean
from proband.core.ids import player_key
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import Resume, park
from proband.runtime.pages import actions, submissions
from proband.runtime.pages.visit import Visit
from proband.store import codec
from proband.store.events import EventKind
from proband.study.agents import Act
from proband.study.fields.captured import Captured


@dataclass(frozen=True)
class ScriptCall:
    """Holds one call of `proband.act`. Its `key` makes it count once, however often it is sent."""

    visit: int
    key: str
    name: str
    values: Mapping[str, Any]


@dataclass(frozen=True)
class ScriptReply:
    """Tells a script what the handler returned, or why the action was refused."""

    result: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    paused: bool = False
    """True if the session is paused, so that the browser must ask again later."""


def act(ctx: SessionContext, number: int, call: ScriptCall) -> ScriptReply:
    """Perform the action, unless the log has its key already, and return the reply."""
    if not ctx.tx.groups.has_key(ctx.session.name, number, call.key):
        visit = Visit.of(ctx, number, call.visit)
        if visit is None:
            return ScriptReply(error="The participant is no longer on this page.")
        if ctx.paused:
            return ScriptReply(paused=True)
        try:
            if error := _perform(visit, call):
                return ScriptReply(error=error)
        except StudyError as failure:
            park(ctx, number, visit.at, Resume.SHOW, failure)
    replies = ctx.tx.log.newest_first(ctx.session.name, player_key(number), EventKind.REPLIED)
    reply = next((event.payload for event in replies if event.payload["key"] == call.key), None)
    if reply is None and ctx.player(number).parked:
        return ScriptReply(error="The study's code has failed.")
    return ScriptReply(codec.decode(reply.get("values", {}), plain=True) if reply else {})


def _perform(visit: Visit, call: ScriptCall) -> str | None:
    """Check the values and perform the action. Return a message if it is refused."""
    by_name = {action.name: action for action in visit.page.actions}
    if call.name not in by_name:
        return f'This page has no action "{call.name}".{did_you_mean(call.name, by_name)}'
    action = by_name[call.name]
    action.rows(visit.renderer())  # A failure here is the study's, and not the script's.
    captured = {field.name for field in action.fields if isinstance(field, Captured)}
    values = {n: json.dumps(value) if n in captured else value for n, value in call.values.items()}
    try:
        submission = submissions.from_answers(visit, Act(call.name, **values))
    except StudyError as error:
        return error.message
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        return f'The values do not fit the fields of the action "{call.name}".'
    errors = actions.use(visit, replace(submission, key=call.key), for_script=True)
    prefix = action.prefix(submission.action or "")
    named = (
        text
        if name.startswith("_") or len(action.fields) == 1
        else f"{name.removeprefix(prefix)}: {text}"
        for name, text in errors.items()
    )
    return " ".join(named) or None
