"""Handles what can happen to a player on a page: a draft, a submit, Back, or a timeout.

`Engine` calls `Visit.submit`, `save` and `go_back`, and `flow.deadlines` calls `run_out`. A valid
submission goes on to `Visit.accept`, which logs the answers through `pages.answers` and then hands
the player to `flow.runner.FlowRunner` for the next steps.
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from proband.core.errors import StudyError
from proband.core.ids import field_of
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.flow.parking import Resume, park
from proband.runtime.flow.runner import FlowRunner
from proband.runtime.pages import inputs, signals
from proband.runtime.pages.answers import PageAnswers
from proband.runtime.variables.access import StudyData
from proband.store import payloads
from proband.store.events import EventKind, ValueSource
from proband.store.queries.state import PlayerState
from proband.store.queries.uploads import slot_of
from proband.study.agents import Agent
from proband.study.fields.base import Attachment
from proband.study.forms.form import Form, FormResult
from proband.study.forms.reminders import remind
from proband.study.forms.timeout import keep_valid_answers
from proband.study.forms.view import PAGE, FormData, View
from proband.study.steps.base import Node
from proband.study.steps.page import Page
from proband.study.steps.waiting import WaitingStep
from proband.study.text.renderer import Renderer

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Submission:
    """Holds a page's form as the browser sent it, before any checks."""

    visit: int
    """The number of the visit for which the form was rendered, which is that of its `arrived`
    event. A form from an earlier visit is ignored."""
    typed: FormData = field(default_factory=dict)
    files: Mapping[str, Attachment] = field(default_factory=dict)
    shown: Collection[str] | None = None
    """The names of the fields that the sender could see, or None if the form does not say."""
    action: str | None = None
    """The token of the action whose button was pressed, if any."""
    key: str = ""
    """A random key that makes an action count once, however often it is sent."""
    read: int | None = None
    """The sequence number of the admin's message that the player confirms having read."""


class Visit:
    """Represents one player's stay on one page, within one transaction. Get one with `Visit.of`."""

    def __init__(self, ctx: SessionContext, player: PlayerState) -> None:
        self.ctx = ctx
        self.player = player
        self.at = player.position
        self.plan = ctx.plan_of(player.number)
        self.node = self.plan.nodes[self.at.step]
        self.page: Page = self.plan.pages.get(self.at.step) or _chat_page(self.node)

    @property
    def answers(self) -> PageAnswers:
        return PageAnswers(self.ctx, self.player)

    @classmethod
    def of(cls, ctx: SessionContext, number: int, visit: int | None = None) -> "Visit | None":
        """Return the player's current visit, or None if they are not on a page.

        A player who is parked or held is not on a page. If `visit` is given, also return None if
        that visit is over.
        """
        player = ctx.player(number)
        free = player.active and not (player.parked or player.held)
        on_page = free and player.position.step in ctx.plan_of(number).pages
        return cls(ctx, player) if on_page and visit in (None, player.visit) else None

    @classmethod
    def of_waiting(
        cls, ctx: SessionContext, number: int, visit: int | None = None
    ) -> "Visit | None":
        """Return the player's stay on a waiting page that has a chat, or None. Only chat on it."""
        player = ctx.player(number)
        node = ctx.plan_of(number).nodes.get(player.position.step)
        waits = player.active and player.pool and not (player.parked or player.held)
        has_chat = node and isinstance(node.step, WaitingStep) and node.step.chat_page
        return cls(ctx, player) if waits and has_chat and visit in (None, player.visit) else None

    def renderer(self) -> Renderer:
        return StudyData(self.ctx, self.player.number, self.at).renderer()

    def moves(self) -> int:
        """Return how many times the player has used the actions that this page has."""
        count, player = self.ctx.tx.groups.count_acts, self.player
        return sum(count(player.session, player.number, a.name) for a in self.page.actions)

    def blank_view(self) -> View:
        return self.page.view({}, {}, self.renderer())

    def consult(self, agent: Agent, view: View | None = None) -> Any:
        """Ask an agent or a bot's script what it wants to do on this page, and return that."""
        view = view or self.blank_view()
        with agent.reporting_errors():
            data = StudyData(self.ctx, self.player.number, self.at, salt=self.moves())
            return agent.decide(data.player, view)

    def wait_left(self) -> float | None:
        """Return how many seconds of the page's minimum time are left, or None if it has none.

        Only people have one. Someone who has passed the page and come Back need not wait again.
        """
        if self.page.min_seconds is None or not self.player.human:
            return None
        if not (minimum := self.page.minimum(self.renderer())):
            return None
        if self.player.rewound and self.answers.were_sent_before():
            return 0
        return max(0, round(minimum - self.answers.seconds(), 3))

    def hold(self) -> str | None:
        """Return a message if the player must write more in a chat before they can go on.

        A `Scripted` agent never has to.
        """
        if not self.page.model_chats or not (
            self.player.human or self.player.agent in self.plan.models
        ):
            return None
        renderer = self.renderer()
        return next(filter(None, (chat.hold(renderer) for chat in self.page.model_chats)), None)

    def draft(self) -> FormData:
        return self.ctx.tx.drafts.get(self.player)

    def save(self, submission: Submission) -> None:
        """Keep what the player has typed as their draft, without checking it."""
        self.ctx.tx.drafts.put(
            self.player, self._with_hidden(self._receive(submission), submission)
        )

    def _with_hidden(self, typed: FormData, submission: Submission) -> FormData:
        """Add the draft of fields that are hidden for now, so that it is there if they return."""
        if submission.shown is None:
            return typed
        hidden = {n: v for n, v in self.draft().items() if field_of(n) not in submission.shown}
        return {**hidden, **typed}

    def with_personal_kept(self, submission: Submission) -> Submission:
        """Fill in each blank personal field of a submission from the draft.

        This is for a sender from whom the personal answers were hidden. Their blanks must not erase
        those answers.
        """
        filled = {field_of(n) for n, texts in submission.typed.items() if any(texts)}
        filled |= set(map(field_of, submission.files))
        unseen = {f.name for f in self.page.fields if f.personal and f.name not in filled}
        kept = {n: texts for n, texts in self.draft().items() if field_of(n) in unseen}
        return replace(submission, typed={**submission.typed, **kept})

    def submit(self, submission: Submission) -> Mapping[str, str]:
        """Check the answers, and move on if they are valid. Else return error messages by field.

        If study code fails during the check, the input is kept in the event log, and the player
        is parked. Before the page's minimum time is over, the input is only kept as a draft.
        """
        if not self.page.takes_submit:
            self.save(submission)
            return {}
        typed, tx = self._receive(submission), self.ctx.tx
        try:
            refusal = self.hold()
            if wait := self.wait_left():
                refusal = self.renderer().language.message("too_early", seconds=math.ceil(wait))
            if refusal:
                tx.drafts.put(self.player, self._with_hidden(typed, submission))
                return {PAGE: refusal}
            form = self.page.form(typed, self.renderer())
            checked = form.check()
            errors = _with_new_questions_notice(form, checked.errors, submission.shown)
            if self.page.reminds and self.player.human:
                sent = submission.typed, submission.shown
                errors, reminded = remind(form, errors, self.draft(), *sent)
                typed = {**typed, **reminded}
        except StudyError as error:
            self._park_with_input(typed, error)
            return {}
        self.answers.count_wrong(checked)
        # The draft fills the page in again, after an error or after Back.
        tx.drafts.put(self.player, self._with_hidden(typed, submission))
        if not errors:
            self.accept(checked, ValueSource.SUBMITTED if self.player.human else ValueSource.AGENT)
        return errors

    def accept(
        self,
        checked: FormResult,
        source: ValueSource,
        timed_out: bool = False,
        given: Collection[str] = (),
    ) -> None:
        """Store checked answers, and move the player on to their next page, wait or end.

        `given` names the fields that the admin has answered for them.
        """
        timed = self.page.timed and self.ctx.stop_clocks_within(self.player.number, self.node)
        self.answers.store(self._with_orders(checked), source, timed_out, given)
        can_return = not timed and self.page.can_return_to
        self._runner(self.player.visit if can_return else None).leave(self.node, self.at.scope)

    def can_go_back(self) -> bool:
        if self.player.back is None or self.page.back is False:
            return False
        with self.page.reporting_errors():
            allowed = self.renderer().value(self.page.back)
        return bool(allowed) and self.earlier() is not None

    def earlier(self) -> Position | None:
        """Return the position of the page that Back would lead to.

        Return None if there is none, or if something that cannot be undone lies in between.
        """
        if self.player.back is None:
            return None
        event = self.ctx.tx.log.event(self.player.back)
        return Position(event.step, event.scope) if event.step in self.plan.pages else None

    def go_back(self, submission: Submission) -> None:
        """Save the draft, and go to the previous page if the study allows that."""
        self.save(submission)
        if self.can_go_back():
            self.rewind()

    def rewind(self) -> None:
        """Go to the previous page whatever `back=` says. `earlier` must have found one."""
        ctx, unit = self.ctx, self.player.key
        earlier = ctx.tx.log.event(self.player.back or 0)
        ctx.set(
            unit, self.at, {f"{self.page.name}__seconds": self.answers.seconds()}, ValueSource.FLOW
        )
        ctx.emit(EventKind.WENT_BACK, unit, self.at, payloads.WentBack(to=earlier.seq))
        page = Position(earlier.step, earlier.scope)
        ctx.emit(
            EventKind.ARRIVED,
            unit,
            page,
            payloads.Arrived(back=earlier.read(payloads.Arrived)["back"]),
        )

    def run_out(self, block: Node | None = None, timed_out: bool = True) -> None:
        """Leave the page without a submit, because it is over or the `block` around it is.

        The valid answers in the draft are stored, and the page's `on_timeout` supplies the others.
        `timed_out` is False if the page has ended by its `until=`.
        """
        last = block or self.node
        self.keep_draft(last, timed_out)
        if timed_out and self.node.branches:
            self._runner(None).enter(self.node.branches[0][0], self.at.scope)
        else:
            self._runner(None).leave(last, self.at.scope[: len(last.loops)])

    def keep_draft(self, last: Node, timed_out: bool = True) -> None:
        """Store the page's answers as `run_out` does, and stop the clocks up to those of `last`."""
        renderer = self.renderer()
        checked = keep_valid_answers(
            self.page.form(self.draft(), renderer), self.page.defaults(renderer)
        )
        if self.player.rewound:
            # What they sent before going back still counts, except for changes on this page.
            sent_before = self.answers.were_sent_before()
            self.ctx.emit(EventKind.RESTORED, self.player.key, self.at)
            self.player = self.ctx.player(self.player.number)
            if sent_before:
                checked = FormResult(self.answers.changed(checked.answers), notes=checked.notes)
        self.ctx.stop_clocks_within(self.player.number, last)
        self.answers.store(self._with_orders(checked), ValueSource.DRAFT, timed_out)

    def _with_orders(self, checked: FormResult) -> FormResult:
        """Add the orders of the page's Shuffles, which an edit may have changed since the draw."""
        if not self.page.layout.groups:
            return checked
        return replace(checked, notes=checked.notes | self.page.shuffled_orders(self.renderer()))

    def _runner(self, back: int | None) -> FlowRunner:
        return FlowRunner(self.ctx, self.player.number, back)

    def _receive(self, submission: Submission) -> FormData:
        """Return the inputs that belong to this page. Each file is stored, and given as its id."""
        typed = inputs.own_inputs(self.page, submission.typed)
        # The script's counts go into the draft, so that they outlast a reload, Back and a timeout.
        typed |= signals.inputs_to_keep(self.ctx, self.player, submission.typed)
        if submission.files:
            forms = self.draft(), typed
            files = inputs.own_files(self.page, submission.files, forms, self.renderer())
            for name, file in files.items():
                filename = _UNPRINTABLE.sub("", re.split(r"[/\\]", file.name)[-1])[-200:] or "file"
                field = next(f for f in self.page.fields if f.name == field_of(name))
                if refusal := field.refuse_file(replace(file, name=filename)):
                    typed[name] = [*typed.get(name, ()), refusal]
                    continue
                owner, slot = (self.player.session, self.player.number), slot_of(self.at, name)
                typed[name] = [self.ctx.tx.uploads.put(*owner, slot, filename, file.data)]
        return typed

    def _park_with_input(self, typed: FormData, error: StudyError) -> None:
        """Log input whose check raised an error, and park the player.

        `flow.recovery.retry` submits the input again, so it is not lost.
        """
        ctx, number = self.ctx, self.player.number
        personal = any(field.personal for field in self.page.fields)
        seq = ctx.emit(
            EventKind.UNJUDGED,
            self.player.key,
            self.at,
            payloads.Unjudged(typed=typed),
            number,
            personal,
        )
        ctx.tx.drafts.put(self.player, typed)
        park(ctx, number, self.at, Resume.SUBMIT, error, seq)


def _chat_page(node: Node) -> Page:
    assert isinstance(node.step, WaitingStep) and node.step.chat_page
    return node.step.chat_page


def _with_new_questions_notice(
    form: Form, errors: dict[str, str], shown: Collection[str] | None
) -> dict[str, str]:
    """Return the errors, with a notice if the answers have revealed a blank question.

    Without JavaScript, a conditional question appears only after a submit. The player must then see
    it before going on, and gets no error for it yet.
    """
    if shown is None:
        return errors
    unseen = {
        name
        for name, result in form.shown().items()
        if name not in shown
        if result.question.has_default or len(result.unanswered()) == len(result.question.inputs)
    }
    if not unseen:
        return errors
    seen = {key: text for key, text in errors.items() if field_of(key) not in unseen}
    return seen | {PAGE: form.renderer.language.message("more_questions")}
