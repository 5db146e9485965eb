"""This module writes a bot's move as the reply that a model might have given.

Tests, demos and cost estimates play a model's pages with a bot. Its reply is only logged and
remembered, never parsed. It gives later prompts about the length that they will have with a model.
"""

from typing import Any

from proband.agents.endpoints.provider import count_tokens
from proband.agents.llm.questionnaire import Button, Questionnaire, quote
from proband.runtime.context import SessionContext
from proband.runtime.pages.visit import Submission

_REASON_TOKENS = 80
"""The assumed length of a model's reasons. A bot gives none."""
_FILLER = "A script stands in for the language model here. "
_PERSON_SENTENCES, _MODEL_SENTENCES = 3, 7
"""How many such sentences make a chat message of the usual length, from a player and a helper."""


def chat_text(ctx: SessionContext) -> str:
    """Return what a bot writes in a chat in a model's seat, or "" for a few random words.

    An estimate must not count on a model ending a chat, because few do so by themselves.
    """
    return (_FILLER * _PERSON_SENTENCES).strip() if ctx.session.design else ""


def chat_reply(ctx: SessionContext) -> str:
    """Return the message that stands in for that of a chat's own model."""
    return (_FILLER * (_MODEL_SENTENCES if ctx.session.design else 1)).strip()


def write_reply(questionnaire: Questionnaire, submission: Submission | None) -> str:
    """Return a bot's submission as JSON. None means that the bot waits."""
    typed = submission.typed if submission else {}
    button = _pressed_button(questionnaire, submission)
    answers: dict[str, Any] = {"press": button.label} if questionnaire.has_choice else {}
    for slot in (slot for slot in button.slots if not slot.suffix):
        tokens = (option.token for option in (*slot.row.options, *slot.row.opt_outs))
        labels = dict(zip(tokens, slot.options, strict=False))
        answers[slot.key] = ", ".join(
            labels.get(text, text) for text in typed.get(slot.row.name, ())
        )
    return quote(answers)


def reply_tokens(questionnaire: Questionnaire, reply: str) -> int:
    """Estimate how many tokens a model would have written in place of `reply`."""
    return count_tokens(reply) + (_REASON_TOKENS if questionnaire.reasons else 0)


def _pressed_button(questionnaire: Questionnaire, submission: Submission | None) -> Button:
    buttons = questionnaire.buttons
    if submission is None:
        fitting = (button for button in buttons if button.waits)
    else:
        fitting = (b for b in buttons if b.action == submission.action and not b.waits)
    return next(fitting, buttons[0])
