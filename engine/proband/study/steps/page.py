"""Defines `Page`, the step that shows texts and questions to a participant."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markupsafe import Markup, escape

from proband.core import limits
from proband.core.codebook import Variable
from proband.core.errors import UsageError, did_you_mean, quoted
from proband.core.names import step_problem
from proband.core.numbers import plain, to_decimal
from proband.study.actions import Action
from proband.study.builder_options import SECONDS, Argument, BuilderForm, ChildList
from proband.study.chats.chat import Chat
from proband.study.fields.base import Field
from proband.study.fields.common_keywords import ASK, check_constants, check_value
from proband.study.forms.form import Form
from proband.study.forms.script_data import to_json
from proband.study.forms.view import (
    BUTTONS_PLACE,
    CLOCK_PLACE,
    ActionView,
    FormData,
    Fragment,
    Prose,
    Question,
    View,
)
from proband.study.steps.base import NextStep, Node, Per, Step, StepContext, StepResult, seconds
from proband.study.steps.flow import End
from proband.study.steps.page_content import ConditionalText, PageContent
from proband.study.text.renderer import UNSET, Label, Renderer, Unset, ValueOrFunction, is_function
from proband.study.units import Unit

_LONGEST_MINIMUM = 366 * 24 * 3600
_PLACING = re.compile(r"""\{\{-?\s*field\(\s*["'](\w+)["']""")
_PLACED = re.compile(r"(?:<p>)?<!--field:(\w+)-->(?:</p>)?")
_PLACES = {"buttons": lambda: BUTTONS_PLACE, "clock": lambda: CLOCK_PLACE}


class Page(Step):
    """Shows one screen of texts and questions.

    Give a name, and then texts and fields in the order in which they should appear. Texts are
    Markdown, and can show variables, as in `{{ player.age }}`.

        Page("night", "Please think of **last night**.",
             Integer("hours", "How many hours did you sleep?", min=0, max=24), title="Sleep")

    A `Shuffle` among them puts its fields and texts in a random order. These keywords are optional:

        title        the page's heading
        template     a file with the page's text
        validate     a function of (answers, player) that returns a message to refuse them
        timeout      a time limit in seconds
        on_timeout   a dict of the answers that count when the time runs out, or an `End`
        until        a time or a condition at which the page moves on by itself
        min_seconds  how long a person must stay before they can go on
        button       the text on the Next button, or None for no button
        back         True adds a Back button
        scripts      your own JavaScript files in `static/`
        libraries    JavaScript files that are not modules, which run before the scripts
        styles       CSS files in `static/` for this page alone
        data         values to pass to those scripts
        briefing     True marks instructions, which a language model always remembers
        humans_only  True makes agents skip the page
        every        with `on_tick`, the seconds between two calls of that function
        on_tick      a function of the group or the session that runs while they are on the page
        per          "group" or "session" gives all members one clock
    """

    builder_form = BuilderForm(
        "Page",
        Argument("title", "Heading", "label"),
        Argument("name", "Name", "name", start="page", needed=True),
        Argument("back", "Has a Back button", "flag"),
        Argument("button", "Text of the button", "label", rare=True),
        SECONDS,
        Argument("no_button", "No button: the time limit ends the page", "flag", rare=True),
        Argument(
            "min_seconds",
            "Minimum time in seconds",
            "amount",
            "People cannot go on before it has passed.",
            rare=True,
        ),
        Argument("briefing", "Instructions, which a model never forgets", "flag", rare=True),
        Argument("humans_only", "For people only, not models", "flag", rare=True),
        ChildList("content", "content"),
        about="Shows one screen of text and questions.",
    )
    kind = "page"
    exclusive = True
    name: str

    def __init__(
        self,
        name: str,
        *content: Any,
        title: Label | None = None,
        template: str | None = None,
        validate: Callable[[Any, Any], object] | None = None,
        timeout: ValueOrFunction = None,
        on_timeout: ValueOrFunction = None,
        until: ValueOrFunction = None,
        min_seconds: ValueOrFunction = None,
        button: Label | Unset | None = UNSET,
        back: ValueOrFunction = False,
        scripts: Sequence[str] | str = (),
        libraries: Sequence[str] | str = (),
        styles: Sequence[str] | str = (),
        data: ValueOrFunction = None,
        briefing: bool = False,
        humans_only: bool = False,
        every: float | dt.timedelta | None = None,
        on_tick: Callable[[Any], object] | None = None,
        per: Per = "player",
    ) -> None:
        if problem := step_problem(name):
            raise self.error(problem)
        super().__init__(name, per)
        self.layout = PageContent(self, content)
        self.content = self.layout.written
        self.fields = [part for part in self.content if isinstance(part, Field)]
        self.actions = [part for part in self.content if isinstance(part, Action)]
        self.model_chats = [one for one in self.actions if isinstance(one, Chat) and one.agent]
        self.reminds = any(f.required == ASK or is_function(f.required) for f in self.fields)
        """True if a field may have `required="ask"`."""
        self._keep_inputs_apart()
        self.title, self.template, self.validate = title, template, validate
        self.timeout, self.on_timeout, self.until = timeout, on_timeout, until
        self.button, self.back, self.data = button, back, data
        self.briefing, self.humans_only = briefing, humans_only
        self.min_seconds = min_seconds
        self.scripts, self.libraries, self.styles = map(_static_paths, (scripts, libraries, styles))
        self.branches = ([on_timeout],) if isinstance(on_timeout, End) else ()
        if validate is not None:
            self.require_function(validate, "validate=", "answers", "player")
        if not isinstance(back, bool):
            self.require_function(back, "back=", "player")
        self.on_tick = on_tick
        self.every = self._checked_ticks(every)
        """The seconds between two calls of `on_tick`, or None if there is no such function."""
        self.check_constant(timeout, seconds)
        self.check_constant(until, _moment)
        self.check_constant(min_seconds, _minimum)
        for field in self.fields:
            check_constants(field)
        if not self.branches:
            self.check_constant(on_timeout, self._checked_defaults)

    def __str__(self) -> str:
        return f'page "{self.name}"'

    @property
    def timed(self) -> bool:
        return self.timeout is not None or self.until is not None

    @property
    def live(self) -> bool:
        """True if the page updates by itself when other players do something."""
        return bool(self.actions) or self.until is not None or self.per != "player"

    @property
    def has_scripts(self) -> bool:
        """True if the author's JavaScript runs on the page, and so may send it or save rows."""
        return bool(self.scripts or self.libraries)

    @property
    def can_return_to(self) -> bool:
        """False if Back must never lead to this page."""
        return not self.live

    @property
    def takes_submit(self) -> bool:
        """True if a participant can send the page: by Next, a script or a one-click answer."""
        picks = (field.submits for field in self.fields)
        return self.button is not None or self.has_scripts or any(picks)

    def enter(self, context: StepContext) -> NextStep:
        if self.humans_only and not context.is_human:
            return StepResult.DONE
        clocked = context.start_clock(self.timeout)
        if (moment := _moment(context.evaluate(self.until), constant=False)) is not None:
            context.wake_at(moment)
        if clocked or not self.can_return_to:
            context.forbid_back()
        if self.layout.groups:
            self._shuffle(context)
        if any(field.draws_order for field in self.fields):
            context.note(self.form({}, context.renderer).orders())
        context.show(self.live)
        return StepResult.STAY

    def form(self, typed: FormData, renderer: Renderer) -> Form:
        """Return the page's form for one player, filled with what they have entered."""
        return self._form(self._content_for(renderer), typed, renderer)

    def shuffled_orders(self, renderer: Renderer) -> dict[str, list[str]]:
        """Return a `name__order` variable for each `Shuffle` that the player has on this page."""
        return self.layout.orders(self._drawn(renderer))

    def minimum(self, renderer: Renderer) -> float:
        """Return how many seconds this player must spend on the page, which may be 0."""
        with self.reporting_errors():
            return _minimum(renderer.value(self.min_seconds))

    def view(self, typed: FormData, errors: Mapping[str, str], renderer: Renderer) -> View:
        """Return the page as one player sees it, with their entries and any error messages."""
        content = self._content_for(renderer)
        form = self._form(content, typed, renderer)
        with self.reporting_errors():
            if self.button is UNSET:
                button: Markup | None = escape(renderer.language.message("next"))
            else:
                button = renderer.html(self.button) or None
            data = renderer.value(self.data, per=self.per)
            view = View(
                name=self.name,
                title=renderer.html(self.title),
                blocks=tuple(self._blocks(content, form)),
                button=button,
                typed=typed,
                errors=errors,
                scripts=self.scripts,
                libraries=self.libraries,
                styles=self.styles,
                data=None if data is None else to_json(data, "in data="),
                reactive=form.reactive,
                live=self.live,
            )
        return replace(view, button=None) if self.model_chats and view.is_held else view

    def is_over(self, renderer: Renderer) -> bool:
        """Return True if `until` is a condition, not a time, and that condition holds."""
        with self.reporting_errors():
            until = renderer.value(self.until, per=self.per)
            return not isinstance(until, dt.datetime) and bool(until)

    def defaults(self, renderer: Renderer) -> Mapping[str, Any]:
        """Return the answers that `on_timeout` supplies. There are none if it is an `End`."""
        if self.on_timeout is None or self.branches:
            return {}
        with self.reporting_errors():
            return self._checked_defaults(renderer.value(self.on_timeout, per=self.per))

    def check(self, node: Node) -> None:
        if self.timed and self.on_timeout is None:
            with self.reporting_errors():
                self._checked_defaults({})
        clocked = self.timed or any(outer.step.timed for outer in node.ancestors())
        if self.on_timeout is not None and not clocked:
            raise self.error(f"{self} has on_timeout= but no time limit.\nGive it timeout=.")
        if not (clocked or self.takes_submit):
            raise self.error(
                f"{self} has no button and no other way to leave it.\n"
                "Give it timeout= or until=, or use End for a last page."
            )
        if self.model_chats and self.per == "session":
            raise self.error(
                f'{self} has per="session", but a chat with a model is for one person or group.\n'
                "Remove per=, or put the people into a group with a Match."
            )
        self._check_minimum(node)

    def agent_names(self) -> Iterable[str]:
        return [str(chat.agent) for chat in self.model_chats]

    def check_template(self, source: str) -> None:
        """Raise a `StudyError` if the page's template gives a shuffled field a fixed place."""
        with self.reporting_errors():
            for name in _PLACING.findall(source):
                self._refuse_if_shuffled(name)

    def weigh(self, branches: Sequence[float]) -> float:
        return 1

    def variables(self) -> Iterator[Variable]:
        for field in self.fields:
            yield from field.variables()
        for chat in self.model_chats:
            yield from chat.variables()
        yield from self.layout.variables()
        details = {}
        if is_function(self.min_seconds):
            details["min_seconds"] = "varies"
        elif minimum := _minimum(self.min_seconds):
            details["min_seconds"] = plain(to_decimal(minimum))
        yield Variable(f"{self.name}__seconds", "seconds", "Seconds on the page", details=details)
        yield Variable(f"{self.name}__timed_out", "timed_out", "Whether the page's time ran out")

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.title, *self.layout.texts(), self.button)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (
            self.timeout,
            self.on_timeout,
            self.until,
            self.data,
            self.on_tick,
            *self.player_arguments(),
        )

    def player_arguments(self) -> Iterable[ValueOrFunction]:
        """Return the arguments whose functions get the player, whatever `per=` says."""
        picks = (group.shuffle.pick for group in self.layout.groups)
        conditions = (text.condition for text in self.layout.conditional)
        return (self.back, self.min_seconds, *picks, *conditions)

    def validator(self) -> Callable[..., Any] | None:
        return self.validate

    def shared(self, renderer: Renderer) -> Unit:
        """Return the group or the session whose players see each other's actions on this page.

        It is the player alone if all that is live about the page is a private chat.
        """
        player = renderer.player
        private = [chat for chat in self.model_chats if chat.is_private_for(player)]
        if private and private == self.actions and self.until is None and self.per == "player":
            return player
        return player.session if self.per == "session" or player.member is None else player.group

    def _shuffle(self, context: StepContext) -> None:
        """Draw what the player gets of the page's Shuffles, and log that."""
        renderer = context.renderer
        before = self._drawn(renderer, undone=True)
        drawn = context.decide(self._decision(renderer), lambda: self.layout.draw(renderer, before))
        context.note(self.layout.orders(drawn))

    def _decision(self, renderer: Renderer) -> str:
        # With per=, all members would share a decision of the same name.
        return "content" if self.per == "player" else f"content_{renderer.player.number}"

    def _drawn(self, renderer: Renderer, undone: bool = False) -> list[str] | None:
        drawn: list[str] | None = renderer.source.decision(self._decision(renderer), undone)
        return drawn

    def _content_for(self, renderer: Renderer) -> list[Any]:
        return self.layout.arrange(self._drawn(renderer)) if self.layout.groups else self.content

    def _form(self, content: list[Any], typed: FormData, renderer: Renderer) -> Form:
        fields = self.layout.fields(content) if self.layout.groups else self.fields
        return Form(self, fields, typed, renderer)

    def _checked_ticks(self, every: Any) -> float | None:
        """Check `every=` and `on_tick=`, and return the seconds between ticks."""
        if every is None and self.on_tick is None:
            return None
        if every is None or self.on_tick is None or self.per == "player" or self.timeout is None:
            raise self.error(
                f"{self} needs every=, on_tick=, timeout= and per= together.\n"
                'For example: every=1, on_tick=earn, timeout=60, per="group".'
            )
        self.require_function(self.on_tick, "on_tick=", self.per)
        number = every.total_seconds() if isinstance(every, dt.timedelta) else every
        shortest = limits.SHORTEST_TICK_SECONDS
        if type(number) not in (int, float) or not shortest <= number <= _LONGEST_MINIMUM:
            raise self.error(f"{self} has every={every!r:.60}.\nGive {shortest} seconds or more.")
        return float(number)

    def _check_minimum(self, node: Node) -> None:
        """Refuse a minimum time that could never pass, or that holds nothing back."""
        minimum = 0 if is_function(self.min_seconds) else _minimum(self.min_seconds)
        if (minimum or is_function(self.min_seconds)) and not self.takes_submit:
            raise self.error(
                f"{self} has min_seconds=, but no button to hold back.\n"
                "Remove min_seconds=, or button=None."
            )
        for step in (outer.step for outer in (node, *node.ancestors()) if minimum):
            limit = getattr(step, "timeout", None)
            if limit is not None and not is_function(limit) and minimum > seconds(limit):
                whose = "its time limit" if step is self else f"the time limit of the {step}"
                raise self.error(
                    f"{self} has a minimum time of {minimum:g} seconds, but {whose} is "
                    f"{seconds(limit):g}.\nLower min_seconds=, or raise timeout=."
                )

    def _blocks(
        self, content: list[Any], form: Form
    ) -> Iterator[Prose | Fragment | Question | ActionView]:
        """Yield the template with the fields that it places, and then the remaining content."""
        left: dict[str, Question | ActionView] = dict(form.questions())
        typed, renderer = form.typed, form.renderer
        for action in self.actions:
            if view := action.view(typed, renderer, self.shared(renderer)):
                left[action.name] = view
        if self.template:
            pieces = _PLACED.split(renderer.template(self.template, field=self._place, **_PLACES))
            for index, piece in enumerate(pieces):
                if index % 2 == 0:
                    yield Fragment(Markup(piece))
                elif piece in left:
                    yield left.pop(piece)
        for part in content:
            if isinstance(part, ConditionalText):
                with form.seeing_unsent():
                    html = part.html(renderer)
                yield Prose(html, changes=True)
            elif not isinstance(part, Field | Action):
                yield Prose(renderer.html(part, inline=False))
            elif part.name in left:
                yield left[part.name]

    def _keep_inputs_apart(self) -> None:
        """Refuse an action whose name is taken, and prefix its inputs if their names would clash.

        All of a page's inputs are in one HTML form, so each needs a name of its own.
        """
        own = [field.name for field in self.fields] + [action.name for action in self.actions]
        taken = {field.name for field in self.fields}
        for action in self.actions:
            if own.count(action.name) > 1:
                raise action.error(f'{self} has "{action.name}" twice.\nRename one of them.')
            names = {field.name for field in action.fields}
            action.bare = action.bare and taken.isdisjoint(names)
            taken |= names

    def _place(self, name: str) -> Markup:
        """Implement a template's `field(name)`: return a marker that `_blocks` later replaces."""
        if not any(action.name == name for action in self.actions):
            self._require_field(name, "places")
        self._refuse_if_shuffled(name)
        return Markup("<!--field:{}-->").format(name)

    def _refuse_if_shuffled(self, name: str) -> None:
        if name in self.layout.shuffled:
            raise UsageError(
                f'places "{name}" in its template, but a Shuffle decides where that goes.\n'
                f'Remove field("{name}") from the template, or take the field out of the Shuffle.'
            )

    def _require_field(self, name: object, verb: str) -> None:
        names = [field.name for field in self.fields]
        if name not in names:
            hint = did_you_mean(str(name), names, "Name a field of this page.")
            raise UsageError(f'{verb} "{name}", which is not one of its fields.{hint}')

    def _checked_defaults(self, defaults: Any) -> Mapping[str, Any]:
        """Check that `on_timeout` gives fitting values, and has one for every required field."""
        if not isinstance(defaults, Mapping):
            raise UsageError(
                f"has {defaults!r:.60} for on_timeout=.\n"
                "Give a dict of answers, a function that returns one, or an End."
            )
        for name in defaults:
            self._require_field(name, "has on_timeout= for")
        for field in self.fields:
            check_value(field, defaults.get(field.name), "on_timeout=")
        missing = [f.name for f in self.fields if f.required is True and f.name not in defaults]
        if missing:
            raise UsageError(
                f"can run out of time without an answer to {quoted(missing)}.\n"
                f'Say what counts then: on_timeout={{"{missing[0]}": None}}, or an End.'
            )
        return defaults


def _minimum(value: Any) -> float:
    """Check a minimum time, given as a number, a `timedelta` or None, and return its seconds."""
    number = value.total_seconds() if isinstance(value, dt.timedelta) else value
    if number is None:
        return 0
    if isinstance(number, str | bool) or not 0 <= to_decimal(number) <= _LONGEST_MINIMUM:
        raise UsageError(
            f"has min_seconds={value!r:.60}.\nGive a number of seconds, from 0 up to a year."
        )
    return float(number)


def _moment(until: Any, constant: bool = True) -> float | None:
    """Return `until` as a Unix time if it is a datetime, or None if it is a condition.

    A `constant` must be a datetime or a bool. A function's result may be any truth value, except a
    date or a timedelta, which are surely mistakes.
    """
    if not isinstance(until, dt.datetime):
        if isinstance(until, dt.date | dt.timedelta) or (constant and not isinstance(until, bool)):
            raise UsageError(
                f"has until={until!r}.\nGive a datetime or a condition; for seconds, timeout=."
            )
        return None
    if until.tzinfo is None:
        raise UsageError(
            f"waits until {until}, without a time zone.\n"
            'Add one: datetime(..., tzinfo=ZoneInfo("Europe/Berlin")).'
        )
    return until.timestamp()


def _static_paths(given: Sequence[str] | str) -> tuple[str, ...]:
    """Return one or several files' paths within the folder `static/`."""
    paths = [given] if isinstance(given, str) else given
    return tuple(path.removeprefix("static/") for path in paths)
