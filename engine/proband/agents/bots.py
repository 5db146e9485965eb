"""Chooses a bot's next move.

The bot follows the study's `bot` script, if there is one, and answers everything else at random.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from proband.core.errors import StudyError
from proband.core.position import Position
from proband.runtime.pages import submissions
from proband.runtime.pages.visit import Submission, Visit
from proband.study.actions import Action
from proband.study.agents import Act
from proband.study.chats.chat import Chat
from proband.study.fields.base import Attachment
from proband.study.forms import autofill
from proband.study.loading.plan import Plan

_MAX_TRIES = 2_000
_CHANCE_OF_ACTION = 0.7


class BotsCannotAnswer(StudyError):
    """Signals that the bots found no valid answers to a page, though a person or a model might."""


@dataclass(frozen=True)
class BotMove:
    """Holds what a bot is about to send, both as answers and as the form's values."""

    number: int
    at: Position
    answers: Mapping[str, Any]
    inputs: autofill.FormValues
    submission: Submission
    shown: list[str]
    """The fields that the page shows once all this is entered."""
    timed: bool
    """Whether the page may be over before the bot is done."""
    is_hidden_action: bool = False

    @property
    def visit(self) -> int:
        return self.submission.visit


def choose_move(visit: Visit, rng: random.Random, chat_text: str = "") -> BotMove | None:
    """Return a move that the page will accept, or None if the bot can only wait.

    With `chat_text`, the bot sends that text for as long as a chat lets it.
    """
    page, renderer, script = visit.page, visit.renderer(), visit.plan.study.bot
    scripted = visit.consult(script) if script else {}
    # A script returns None to wait. That counts only on a page that can change or time out.
    if scripted is None and (page.live or is_timed(visit)):
        return None
    if any(chat.refusal(renderer) for chat in page.model_chats):
        return None  # The model is writing.
    buttons = [(a, *row) for a in page.actions for row in a.rows(renderer).items()]
    chats = [button for button in buttons if isinstance(button[0], Chat)]
    if isinstance(scripted, Act):
        button = submissions.find_action(visit, scripted)
        given = {name: value for name, value in scripted.answers.items() if name != "item"}
        return _random_valid_move(visit, button, given, rng) if button[1] else None
    if chats and chat_text and not scripted:
        return _random_valid_move(visit, chats[0], {"text": chat_text}, rng)
    if visit.hold():
        held = next(button for button in buttons if button[0].hold(renderer))
        return _random_valid_move(visit, held, {}, rng)
    if buttons and not scripted and (not page.takes_submit or rng.random() < _CHANCE_OF_ACTION):
        return _random_valid_move(visit, rng.choice(buttons), {}, rng)
    can_submit = page.takes_submit and not visit.wait_left()
    return _random_valid_move(visit, None, scripted or {}, rng) if can_submit else None


def _random_valid_move(
    visit: Visit,
    button: tuple[Action, str, Any] | None,
    given: Mapping[str, Any],
    rng: random.Random,
) -> BotMove:
    """Add random answers to the `given` ones until the form accepts them, and return that move.

    The form is that of the action in `button`, or the page's own if that is None.
    """
    renderer = visit.renderer()
    action, token, item = button or (None, None, None)
    form = action.form(token or "", item, {}, renderer) if action else visit.page.form({}, renderer)
    for _ in range(_MAX_TRIES):
        answers = autofill.complete(form, given, rng)
        inputs = autofill.form_values(form, answers)
        filled = autofill.filled(form, inputs)
        # A file can be checked only after it has been uploaded, so ignore its errors here.
        files = {
            n for n, values in inputs.items() if any(isinstance(v, Attachment) for v in values)
        }
        errors = {name: text for name, text in filled.check().errors.items() if name not in files}
        if not errors:
            prefix = action.prefix(token or "") if action else ""
            inputs = {prefix + name: values for name, values in inputs.items()}
            sent, timed = (
                submissions.from_form_values(visit, inputs, token),
                visit.page.live or is_timed(visit),
            )
            shown, hidden = [*filled.shown()], bool(action and action.hidden)
            return BotMove(
                visit.player.number, visit.at, answers, inputs, sent, shown, timed, hidden
            )
        if answers == given:
            break
    error = refused(visit.plan, visit.at, answers, errors)
    raise BotsCannotAnswer(error.message, error.where)


def refused(
    plan: Plan, at: Position, answers: Mapping[str, Any], errors: Mapping[str, str]
) -> StudyError:
    """Return the error for a page that refuses the bots' answers, with the reasons that it gave."""
    page = plan.pages[at.step]
    reasons = "".join(f"\n  {name}: {message}" for name, message in errors.items())
    return page.error(
        f"The bots found no answers that {page} accepts. They last tried {answers!r:.300}:{reasons}"
        "\nIf a person could answer it, tell the bots how with Study(bot=Scripted(...))."
    )


def is_timed(visit: Visit) -> bool:
    """Return True if the page, or a step around it, has a time limit."""
    return any(node.step.timed for node in (visit.node, *visit.node.ancestors()))
