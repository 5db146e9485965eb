"""Puts together the data that stand behind a `Player`, `Group` or `Session`.

The runtime makes a new `StudyData` whenever it runs study code. It passes `data.player` to an
author's function, and `data.renderer()` to a page.
"""

from collections.abc import Mapping
from random import Random
from typing import Any, ClassVar

from proband.core.code_timer import stop_if_overdue
from proband.core.errors import UsageError, did_you_mean
from proband.core.ids import player_key
from proband.core.position import Position
from proband.runtime.claims.places import Authorship
from proband.runtime.context import SessionContext
from proband.runtime.variables.players import PlayerAccess
from proband.runtime.variables.render_source import RuntimeRenderSource
from proband.runtime.variables.values import VariableAccess
from proband.study.keys import is_simple, key_text
from proband.study.text.renderer import Renderer
from proband.study.text.templates import visible_text
from proband.study.units import Player


class StudyData:
    """Implements `DataSource` for study code that runs for one player at one position.

    `variables` and `players` do most of the work. After a function that may write has returned,
    call `finish` to log its changes.
    """

    variables_class: ClassVar[type[VariableAccess]] = VariableAccess

    def __init__(
        self, ctx: SessionContext, number: int, at: Position, writable: bool = False, salt: int = 0
    ) -> None:
        """Serve the code that runs for player `number`, or for the experimenter if that is 0.

        `salt` makes the random draws differ between several moves on one page.
        """
        self._variables = self.variables_class(ctx, number, at, writable)
        self._players = PlayerAccess(ctx, number, at, writable)
        self._ctx, self._number, self._at = ctx, number, at
        self._salt = salt or ""
        self._randoms: dict[str, Random] = {}
        self._in_label = False

    @property
    def variables(self) -> VariableAccess:
        stop_if_overdue()
        return self._variables

    @property
    def players(self) -> PlayerAccess:
        stop_if_overdue()
        return self._players

    @property
    def player(self) -> Player:
        return Player(self, self._number)

    @property
    def settings(self) -> Mapping[str, Any]:
        cell = self._ctx.player(self._number).cell if self._number else None
        return self._ctx.settings_in(cell)

    @property
    def now(self) -> float:
        return self._ctx.now

    def table(self, shape: str) -> list[dict[str, Any]]:
        raise UsageError("asks for session.table(), which only a report may.\nUse session.players.")

    def label_of(self, name: str, value: Any) -> str:
        """Return a value of a variable as its option reads in the reader's language."""
        renderer = self.renderer()
        if isinstance(value, list):
            return renderer.language.show_several([self.label_of(name, one) for one in value])
        variable = self._ctx.plan_of(self._number).declared.get(name)
        options = variable.options if variable and is_simple(value) else None
        if isinstance(value, bool):
            return renderer.language.message("yes" if value else "no")
        # A label that shows another label gets the stored value, so that this always ends.
        if self._in_label or not (options and (label := options.get(key_text(value)))):
            return renderer.language.show(value)
        # Not `renderer.names()`, which would start the running function's random numbers anew.
        names = {"player": self.player, "session": self.player.session, "settings": self.settings}
        self._in_label = True
        try:
            return visible_text(renderer.texts.markdown(label, renderer.language, names, True))
        finally:
            self._in_label = False

    def author_of(self, number: int, name: str) -> int | None:
        """Return who added a player's claimed item, and from now on see them as they were then."""
        link = self._authorship(number, name)
        if link:
            self.variables.see_as_author(link)
        return link.author if link else None

    def pay_author(self, number: int, name: str, points: object, reason: str) -> None:
        if link := self._authorship(number, name):
            self.players.pay_author(link, points, reason)

    def _authorship(self, number: int, name: str) -> Authorship | None:
        ctx, plan = self._ctx, self._ctx.plan_of(self._number)
        known = [claim.variable for claim in plan.claims.values()]
        if name not in known:
            hint = did_you_mean(str(name), known, "Give the name of a Claim.")
            raise UsageError(f'asks for the author of "{name}", which is no claimed item.{hint}')
        stored = self.variables.stored(player_key(number), f"{name}__item")
        claimed_at = Position(stored.step, stored.scope)
        claim = ctx.tx.claims.claim(ctx.session.name, number, claimed_at)
        item = claim and ctx.tx.claims.item(ctx.session.name, claim.collection, claim.item)
        if not item or item.author is None:
            return None
        added = ctx.tx.log.event(item.seq)
        return Authorship(number, claimed_at, item.author, Position(added.step, added.scope))

    def random(self, unit: str) -> Random:
        if unit not in self._randoms:
            self._randoms[unit] = self._ctx.draw(unit, self._at, f"code{self._salt}")
        return self._randoms[unit]

    def render_source(self) -> RuntimeRenderSource:
        return RuntimeRenderSource(self._ctx, self._number, self._at, self.variables, self._randoms)

    def renderer(self) -> Renderer:
        plan, player = self._ctx.plan_of(self._number), self._ctx.player(self._number)
        language = plan.language(player.language)
        renderer = Renderer(self.player, self.render_source(), plan.texts, language)
        renderer.is_model = player.kind == "llm"
        return renderer

    def finish(self) -> None:
        """Log the variables that the function assigned or changed in place."""
        self.variables.finish()
