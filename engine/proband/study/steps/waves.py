"""Defines `Wave`, a part of a study that a person comes back for."""

import datetime as dt
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.core.names import variable_problem
from proband.core.numbers import to_decimal
from proband.core.waves import PersonWave, WaveState
from proband.study.steps.base import NextStep, Node, Step, StepContext, StepResult
from proband.study.steps.flow import CodeAndRedirect
from proband.study.steps.wave_times import DAY, Timing, overlap
from proband.study.text.renderer import Label, ValueOrFunction, is_function

_STATUSES = dict.fromkeys(
    (WaveState.DONE.value, WaveState.PARTIAL.value, WaveState.MISSED.value), ""
)
_LONGEST_DAY = DAY + 3600


class Wave(Step, CodeAndRedirect):
    """Holds the steps of one sitting, in a study that people come back to.

    Give a name, the steps, and when it opens. Until then, the person sees when to return.

        Wave("second", Page("again", Integer("hours", "How long did you sleep?")),
             after=timedelta(days=7), window=timedelta(days=3), code="W2", fee=2)

    These keywords are optional:

        after       how long after reaching this step it opens
        at          a `datetime`, or a time of day in the person's own time zone
        window      the time in which to begin, or the `datetime` at which that ends
        grace       the further time in which to finish, by default an hour
        missed      the steps for someone who has not finished it in time
        code        a completion code for those who have done it
        redirect    a web address to send them to
        fee         the money that they get for it
        text        the text of the page on which they wait for it
        remind      the times after the opening at which a reminder is mailed
        subject, invitation, reminder    the texts of the mails

    The variable `second__status` says "done", "partial" or "missed". See docs/reference/waves.md.
    """

    kind = "wave"
    frame = True

    def __init__(
        self,
        name: str,
        *steps: Any,
        after: ValueOrFunction = None,
        at: ValueOrFunction = None,
        window: ValueOrFunction = None,
        grace: ValueOrFunction = None,
        missed: Any = (),
        code: ValueOrFunction = None,
        redirect: ValueOrFunction = None,
        fee: ValueOrFunction = 0,
        text: Label | None = None,
        remind: ValueOrFunction = (),
        subject: Label | None = None,
        invitation: Label | None = None,
        reminder: Label | None = None,
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name)
        self.variable = name
        self.branches = (self.steps(steps), self.steps([() if missed is None else missed]))
        if not self.branches[0]:
            raise self.error(f"{self} has no steps.\nPut its pages inside it.")
        self.after, self.at, self.window, self.grace = after, at, window, grace
        self.remind, self.fee, self.text = remind, fee, text
        self.subject, self.invitation, self.reminder = subject, invitation, reminder
        self.set_code_and_redirect(self, code, redirect)
        self.check_constant(fee, _fee)
        for spec in filter(is_function, self._times):
            self.require_function(spec, "an argument that varies", "player", may_yield=True)
        with self.reporting_errors():
            known = [None if is_function(spec) else spec for spec in self._times]
            if is_function(window):
                known[3] = None  # Whether a grace fits depends on the window.
            self.constant_timing = Timing.read(*known)
            """Its timing as far as it is the same for everyone. A function counts as not given."""
        if self.branches[1] and not self.timed:
            raise self.error(f"{self} has missed=, but cannot be missed.\nGive it a window=.")

    @property
    def _times(self) -> tuple[ValueOrFunction, ...]:
        return self.after, self.at, self.window, self.grace, self.remind

    @property
    def timed(self) -> bool:
        return self.window is not None or self.grace is not None

    def enter(self, context: StepContext) -> NextStep:
        """Schedule the wave, or go on from the state that the runtime has given it since."""
        context.forbid_back()
        waves = context.waves
        wave = waves.current() or self._schedule(context)
        if wave.state is WaveState.WAITING:
            waves.rest()
            return StepResult.STAY
        if wave.state is WaveState.BEGUN:
            began = dt.datetime.fromtimestamp(wave.began or 0, dt.UTC)
            self._note(context, status=WaveState.PARTIAL.value, began=began)
            if wave.deadline is not None:
                context.wake_at(wave.deadline)
            return context.node.first()
        self._note(context, status=wave.state.value)
        return context.node.first(1)

    def resume(self, context: StepContext, child: Node) -> NextStep:
        context.forbid_back()
        self.finish(context)
        return StepResult.DONE

    def finish(self, context: StepContext) -> None:
        wave = context.waves.current()
        if wave is None or wave.state is not WaveState.BEGUN:
            return  # They come from `missed`, or are an agent that was seated inside the wave.
        context.stop_clocks()
        ended = dt.datetime.fromtimestamp(context.waves.now, dt.UTC)
        self._note(context, status=WaveState.DONE.value, ended=ended)
        fee = Decimal(0)
        if context.is_human:
            fee = _fee(context.evaluate(self.fee))
            self.link(context.renderer)  # A mistake in it can still be retried now.
            if (code := context.evaluate(self.code)) is not None:
                self._note(context, code=str(code))
        if self._has_fee:
            self._note(context, fee=fee)
        context.waves.end(WaveState.DONE, fee)

    def _schedule(self, context: StepContext) -> PersonWave:
        """Give the player their times, and begin or end the wave at once if those say so."""
        waves, timing = context.waves, Timing.read(*map(context.evaluate, self._times))
        before, zone = waves.previous(), waves.zone()
        opens = timing.opens(self._earliest(context, timing, before), zone)
        closes = timing.closes(opens, zone)
        wave = waves.schedule(opens, closes, timing.grace)
        self._note(context, opened=dt.datetime.fromtimestamp(opens, dt.UTC))
        if closes is not None and closes <= max(opens, waves.now):
            return waves.end(WaveState.MISSED, Decimal(0))
        begins = wave.is_open(waves.now) and waves.can_go_straight_on()
        waves.plan_mails(None if begins else opens, [opens + wait for wait in timing.remind])
        return waves.begin() if begins else wave

    def _earliest(self, context: StepContext, timing: Timing, before: PersonWave | None) -> float:
        """Return the time from which the wave may open."""
        reached = now = context.waves.now
        follows = before is not None and before.ended == now
        if before and follows and before.ran_out:
            reached = min(now, before.deadline or now)  # The server may have been down then.
        earliest = reached + timing.after
        if before is None or not isinstance(timing.at, dt.time):
            return earliest
        is_daily = before.closes is not None and before.closes - before.opens <= _LONGEST_DAY
        if follows and is_daily and not timing.after and context.waves.has_time(before):
            earliest = before.opens  # A diary keeps its days, however late an entry is made.
        # Someone who travels west would otherwise get the same evening twice.
        is_same_time = before.at.step == context.node.id and not is_function(self.at)
        return max(earliest, before.opens + (DAY / 2 if is_same_time else 1))

    def _note(self, context: StepContext, **values: object) -> None:
        context.note({f"{self.variable}__{part}": value for part, value in values.items()})

    @property
    def _has_fee(self) -> bool:
        return is_function(self.fee) or bool(_fee(self.fee))

    def check(self, node: Node) -> None:
        for outer in node.ancestors():
            if outer.step.timed or outer.step.kind in ("wave", "claim"):
                raise self.error(
                    f"{self} is inside {outer.step}, which is meant for one sitting.\n"
                    "Put the wave outside it."
                )
        following = _next_wave(node)
        if following and overlap(self.constant_timing, following.constant_timing):
            other = "its own next round" if following is self else following
            raise self.error(
                f"{self} is still open, or not open yet, when {other} is to open.\n"
                "Shorten its window=, or change at=."
            )

    def weigh(self, branches: Sequence[float]) -> float:
        return branches[0]

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def variables(self) -> Iterable[Variable]:
        name = self.variable
        yield Variable(f"{name}__status", "wave", "How the wave ended", options=_STATUSES)
        yield Variable(f"{name}__opened", "wave_time", "When the wave opened")
        yield Variable(f"{name}__began", "wave_time", "When they began the wave")
        yield Variable(f"{name}__ended", "wave_time", "When they finished the wave")
        if self.code is not None:
            yield Variable(f"{name}__code", "wave_code", "The wave's completion code")
        if self._has_fee:
            yield Variable(f"{name}__fee", "wave_fee", "The money for the wave")

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.text, self.subject, self.invitation, self.reminder)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*self._times, self.code, self.redirect, self.fee)


def _next_wave(node: Node) -> Wave | None:
    """Return the next wave in the same list of steps, or the first one if that list is repeated."""
    assert node.parent
    steps = node.parent.branches[node.branch]
    # Only a wave that stands in the list itself is sure to come.
    holders = [one for one in steps if any(isinstance(n.step, Wave) for n in one.walk())]
    later = holders[holders.index(node) + 1 :]
    is_repeated = node.parent.step.loop and getattr(node.parent.step, "n", 2) != 1
    following = later or (holders if is_repeated else [])
    return following[0].step if following and isinstance(following[0].step, Wave) else None


def _fee(value: Any) -> Decimal:
    amount = None if value is None or isinstance(value, bool) else to_decimal(value)
    if amount is None or not 0 <= amount < limits.PAYMENT:
        raise UsageError(f"has {value!r:.60} for fee=.\nGive an amount of money, such as 2.50.")
    return amount
