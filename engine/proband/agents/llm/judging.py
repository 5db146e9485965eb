"""This module turns a model's reply into a submission, and lets the page judge it.

The page applies the same checks as for a person. The texts of `ReplyResult.problem` go back to the
model in its next prompt, so rewording one changes prompts and their cache keys.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from proband.agents.endpoints.provider import ModelReply
from proband.agents.llm import reply_parser
from proband.agents.llm.outcomes import UNUSABLE_ENDINGS, Outcome
from proband.agents.llm.prompts import ModelVisit
from proband.agents.llm.questionnaire import Questionnaire, quote
from proband.core.ids import field_of
from proband.runtime.pages import actions, submissions
from proband.runtime.pages.visit import Submission
from proband.study.forms import autofill

_ENDING_PROBLEMS = {
    Outcome.CUT_OFF: "It was cut off. Reply more briefly.",
    Outcome.DECLINED: "It gave no answer.",
}


@dataclass(frozen=True)
class ReplyResult:
    """Holds what a page made of a reply."""

    outcome: Outcome
    problem: str | None = None
    """Why the reply was not accepted, in words for the model."""
    submission: Submission | None = None
    answered: tuple[str, ...] = ()
    """The fields that need not be asked again."""
    reasons: str | None = None


def judge_reply(model_visit: ModelVisit, asked: Questionnaire, reply: ModelReply) -> ReplyResult:
    """Parse a model's reply to the questionnaire `asked`, and judge it.

    The page's own answers are only checked, and the caller submits them. An action is applied
    here, because only its handler can tell whether it succeeds.
    """
    if outcome := UNUSABLE_ENDINGS.get(reply.ending):
        return ReplyResult(outcome, _ENDING_PROBLEMS[outcome])
    try:
        parsed = reply_parser.parse(reply.text, asked)
    except reply_parser.UnclearReply as unclear:
        return ReplyResult(Outcome.UNCLEAR, str(unclear))
    if parsed.button.waits:
        return ReplyResult(Outcome.WAITED, reasons=parsed.reasons)
    submission = _to_submission(model_visit, parsed)
    judge = _apply_action if submission.action else _check_answers
    return replace(judge(model_visit, asked, submission), reasons=parsed.reasons)


def judge_stand_in(
    model_visit: ModelVisit, asked: Questionnaire, submission: Submission | None
) -> ReplyResult:
    """Judge the move of a bot that stands in for a model. None means that it waits.

    The bot has already checked its answers to the page, so they are not checked again.
    """
    if submission is None:
        return ReplyResult(Outcome.WAITED)
    if submission.action:
        return _apply_action(model_visit, asked, submission)
    return ReplyResult(Outcome.ACCEPTED, submission=submission)


def _to_submission(model_visit: ModelVisit, parsed: reply_parser.ParsedReply) -> Submission:
    """Return the form that a browser would send, with the earlier answers that still stand."""
    visit, inputs = model_visit.visit, autofill.FormValues()
    for slot, value in parsed.answers:
        if slot.suffix:
            inputs[slot.row.part(slot.suffix)] = [value]
        else:
            inputs |= slot.field.from_model(slot.row, value, visit.renderer().language)
    submission = submissions.from_form_values(visit, inputs, parsed.button.action)
    draft = model_visit.draft
    kept = {name: texts for name, texts in draft.items() if field_of(name) in model_visit.answered}
    return replace(submission, typed={**kept, **submission.typed})


def _apply_action(
    model_visit: ModelVisit, asked: Questionnaire, submission: Submission
) -> ReplyResult:
    errors = actions.act(model_visit.visit, submission)
    if not errors:
        return ReplyResult(Outcome.ACTED, submission=submission)
    # An error whose name starts with "_" is about no field. Usually someone else was quicker,
    # which is part of the game and not the model's fault.
    overtaken = all(name.startswith("_") for name in errors)
    return ReplyResult(
        Outcome.OVERTAKEN if overtaken else Outcome.REFUSED,
        _describe_errors(model_visit, asked, errors),
        answered=model_visit.answered,
    )


def _check_answers(
    model_visit: ModelVisit, asked: Questionnaire, submission: Submission
) -> ReplyResult:
    """Save the answers as a draft, and see whether they are valid or reveal more questions."""
    visit, earlier_draft = model_visit.visit, model_visit.draft
    answered = [*model_visit.answered, *(slot.field.name for slot in asked.own_slots)]
    visit.save(submission)
    form = visit.page.form(visit.draft(), visit.renderer())
    revealed = [
        name
        for name, shown in form.shown().items()
        if name not in answered
        if all(form.fields[name].answer_schema(row, form.renderer) for row in shown.question.inputs)
    ]
    checked = form.check()
    errors = {name: text for name, text in checked.errors.items() if field_of(name) not in revealed}
    if errors:
        visit.answers.count_wrong(checked)
        visit.ctx.tx.drafts.put(visit.player, earlier_draft)
        standing = model_visit.answered
        if standing and not all(map(asked.key_of, errors)):
            # An error is about a field that was not asked this time, so ask all of them again.
            standing, asked = (), model_visit.questionnaire(answered=())
        problem = _describe_errors(model_visit, asked, errors)
        return ReplyResult(Outcome.REFUSED, problem, answered=standing)
    if revealed:
        return ReplyResult(Outcome.CONTINUED, None, submission, tuple(dict.fromkeys(answered)))
    return ReplyResult(Outcome.ACCEPTED, submission=submission)


def _describe_errors(
    model_visit: ModelVisit, asked: Questionnaire, errors: Mapping[str, str]
) -> str:
    """Word the errors for the model, as in `q1: "Please enter 10 or less."`."""
    parts = (f"{asked.key_of(name) or 'The page'}: {quote(text)}" for name, text in errors.items())
    return model_visit.mask(" ".join(parts))
