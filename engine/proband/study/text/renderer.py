"""This module evaluates what an author wrote, a constant or a function, for one player."""

import copy
import inspect
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any, Protocol, cast

from markupsafe import Markup, escape

from proband.core.code_timer import CodeTimer
from proband.study.chats.conversation import Conversation
from proband.study.text.language import Language
from proband.study.text.templates import Texts, dedent
from proband.study.units import Player, Unit


class Unset(Enum):
    """Marks a value that was not given, in places where None is a valid value."""

    UNSET = "unset"


UNSET = Unset.UNSET

ValueOrFunction = Any
"""An argument that is either a constant or a function of the player that returns one."""

Label = str | Callable[..., object]


class DeclaredFunction:
    """A base for callables that list the variables they read and write.

    The check for misspelt variables reads a function's Python source. The formulas of a study.json
    have no such source, so they declare their variables instead.
    """

    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    settings: Sequence[str] = ()
    """The names of the settings that it reads."""

    def wanted_answers(self, player: Player, name: str, row: Any) -> list[Any]:
        """Return the values with which it compares one row of a field, for bots to try."""
        return []


def is_function(spec: ValueOrFunction) -> bool:
    """Return True if `spec` has to be called to get its value."""
    # An Enum class is callable, but as `options` it stands for its members.
    return callable(spec) and not isinstance(spec, type)


@lru_cache(maxsize=4096)
def takes_item(fn: Callable[..., Any]) -> bool:
    """Return True if `fn` has a second required argument, which takes the item of `each`."""
    parameters = inspect.signature(fn).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


@dataclass(frozen=True)
class StoredFile:
    """Describes a file that a participant has uploaded, without its content."""

    id: str
    name: str
    size: int


class RenderSource(Protocol):
    """Lists what rendering a page needs from the runtime, besides the player's variables."""

    unsent: Mapping[str, Callable[[], Any]]
    """Functions that return the answers on the current page, which are not stored yet.

    They are keyed by field name, and take precedence over stored variables of the same name.
    """

    @property
    def code_timer(self) -> CodeTimer:
        """The timer through which the author's functions are called."""

    def render_text(self, write: Callable[[], Markup]) -> Markup:
        """Call `write` to render a text, masking personal answers if the reader needs that."""

    def restart_random(self) -> None:
        """Reset generators such as `player.random`, so that they repeat their numbers."""

    def draw(self, purpose: str) -> random.Random:
        """Return a generator that is seeded by the player, their position and `purpose`."""

    def draw_once(self, purpose: str) -> random.Random:
        """Return a generator that gives this player the same numbers on every page."""

    def decision(self, what: str, undone: bool = False) -> Any:
        """Return what the player's step has logged with `StepContext.decide`, or None.

        With `undone`, return what it had logged before the player went Back.
        """

    def file(self, id: str) -> StoredFile | None:
        """Return the player's upload with this id, or None if there is none."""

    def stored(self, value: Any) -> str:
        """Return `value` as the text that would be stored. Equal values give the same text."""

    def last_records(self, unit: Unit, name: str, count: int) -> list[tuple[int, Any]]:
        """Return a unit's newest `count` records, oldest first, each with a unique number."""

    def conversation(self, unit: Unit, name: str) -> Conversation:
        """Return a unit's chat with a model in the current pass."""


class Renderer:
    """Evaluates an author's labels, options and conditions for one player.

    Each may be a constant or a function of the player. Text is translated and rendered:
    `html("Hi {{ player.name }}")` gives `Hi Ann`. A renderer is valid for one position in the
    study.
    """

    def __init__(
        self, player: Player, source: RenderSource, texts: Texts, language: Language
    ) -> None:
        self.player = player
        self.source = source
        self.texts = texts
        self.language = language
        self._item: Any = UNSET
        self.is_model = False

    def for_item(self, item: Any) -> "Renderer":
        """Return a copy whose texts and functions see `item`, for one row of an action."""
        renderer = copy.copy(self)
        renderer._item = item
        return renderer

    def unit(self, per: str) -> Unit:
        """Return the player, their group or their session, as `per` says."""
        return self.player if per == "player" else cast(Unit, getattr(self.player, per))

    def value(self, spec: ValueOrFunction, item: Any = UNSET, per: str = "player") -> Any:
        """Return `spec` if it is a constant, and otherwise the result of calling it.

        The function gets the unit that `per` names. If there is an item and the function takes two
        arguments, it gets the player and the item instead.
        """
        if not is_function(spec):
            return spec
        # Each function starts the same random sequence, so the order of rendering cannot matter.
        self.source.restart_random()
        item = self._item if item is UNSET else item
        if item is not UNSET and takes_item(spec):
            return self.source.code_timer.call(spec, self.player, item)
        return self.source.code_timer.call(spec, self.unit(per))

    def html(self, spec: ValueOrFunction, item: Any = UNSET, inline: bool = True) -> Markup:
        """Render a text as HTML. With `inline=False`, it may have paragraphs.

        A string is the author's own, and is rendered as Markdown with Jinja. A function's result
        may contain participants' answers, so it is escaped unless it is `Markup`.
        """
        return self.source.render_text(lambda: self._html(spec, item, inline))

    def plain_text(self, spec: ValueOrFunction) -> str:
        """Render a text without Markdown or HTML escaping. A string may use Jinja."""
        if isinstance(spec, str) and "{" in spec:
            return self.texts.words(spec, self.language, self.names())
        return str(self.value(spec) or "")

    def words(self, text: Label | None) -> str:
        """Translate one of the author's texts, and fill it in as plain text."""
        if isinstance(text, str):
            text = self.language.translate(dedent(text))
        return self.source.render_text(lambda: escape(self.plain_text(text))).unescape().strip()

    def template(self, name: str, **more: Any) -> Markup:
        """Render one of the study's template files. `more` adds names that it can use."""
        return self.source.render_text(
            lambda: self.texts.template(name, self.language, self.names() | more)
        )

    def _html(self, spec: ValueOrFunction, item: Any, inline: bool) -> Markup:
        if isinstance(spec, str):
            names = self.names(item) if "{" in spec or self.language.catalog else {}
            return self.texts.markdown(spec, self.language, names, inline)
        text = self.plain(self.value(spec, item))
        return text if inline or not text else Markup("<p>{}</p>").format(text)

    def plain(self, value: object) -> Markup:
        """Format, translate and escape a value. `Markup` is returned unchanged."""
        if isinstance(value, Markup):
            return value
        return escape(self.language.translate(self.language.show(value)))

    def names(self, item: Any = UNSET) -> dict[str, Any]:
        """Return the names that Jinja texts can use, such as `player` and `settings`."""
        self.source.restart_random()
        session = self.player.session
        names = {"player": self.player, "session": session, "settings": session.settings}
        if self.player.member is not None:
            names["group"] = self.player.group
        item = self._item if item is UNSET else item
        return names if item is UNSET else names | {"item": item}
