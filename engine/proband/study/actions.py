"""Defines `Action`, a button that a participant uses without leaving the page."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from proband.core.code_timer import CodeTimer
from proband.core.errors import UsageError
from proband.core.names import variable_problem
from proband.study.fields.base import Field, mentions_item
from proband.study.fields.common_keywords import ASK
from proband.study.forms.form import Form
from proband.study.forms.script_data import to_json
from proband.study.forms.view import OTHER, ActionButton, ActionView, FormData, Question
from proband.study.keys import as_list, is_simple
from proband.study.part import Part, flatten
from proband.study.text.renderer import UNSET, Label, Renderer, ValueOrFunction
from proband.study.units import Player, Unit


class Action(Part):
    """Shows a button that calls a function of yours without leaving the page.

    Give a name, the function, and then any fields to show beside the button:

        def buy(player, tickets):
            player["owned"] = player.get("owned", 0) + tickets
        Page("shop", Action("buy", buy, Integer("tickets", "How many?", min=1, max=5)))

    The function gets the player, and one argument for each field. It may set variables, add records
    and pay points. To refuse the action, return a message: the participant sees it, and the
    function's changes are undone. The fields' answers get no columns in the data unless the
    function stores them.

    A page's script uses an action with `await proband.act("buy", { tickets: 2 })`, and gets the
    dict that the function returns. With `hidden=True`, the page has no button for the action.

    `label` is the text on the button, and `show_if` says who gets it. With `each`, there is one
    button for each item of a list, and the function also gets the chosen `item`.
    """

    def __init__(
        self,
        name: str,
        handler: Callable[..., str | Mapping[str, Any] | None],
        *fields: Any,
        label: Label | None = None,
        show_if: ValueOrFunction = True,
        each: ValueOrFunction = None,
        hidden: bool = False,
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        self.name, self.handler, self.show_if, self.each = name, handler, show_if, each
        self.hidden = hidden
        self.label = label or name.replace("_", " ").capitalize()
        self.fields: list[Field] = list(flatten(fields))
        self.bare = each is None
        """True if its inputs are named like its fields. `Page` clears this if the names clash."""
        for field in self.fields:
            if not isinstance(field, Field) or field.upload_bytes():
                raise self.error(
                    f"{self} holds {field}, which an action cannot show.\n"
                    "Give it fields other than Upload, and its button's text as label=."
                )
            if field.required == ASK or field.opt_out or field.text_boxes.keys() - {OTHER}:
                raise field.error(
                    f'{field} has required="ask", opt_out= or text_for=, which {self} cannot pass '
                    "to its function.\nPut the field on the page itself."
                )
        names = [field.name for field in self.fields] + ([] if each is None else ["item"])
        if len(set(names)) < len(names):
            raise self.error(
                f"{self} has two fields with the same name.\n"
                'Rename one of them. With each=, the name "item" is also taken.'
            )
        self.require_function(handler, "its second argument", "player", keywords=names)
        if not isinstance(show_if, bool):
            self.require_function(show_if, "show_if=", "player")

    def __str__(self) -> str:
        return f'action "{self.name}"'

    def rows(self, renderer: Renderer) -> dict[str, Any]:
        """Return the items that this player can choose, keyed by the token that each button sends.

        An action without `each` has one row, or none if `show_if` rules it out. A token is a hash
        of the item's content, not its index, because another item may have moved to that index by
        the time of the click.
        """
        with self.reporting_errors():
            if not renderer.value(self.show_if):
                return {}
            if self.each is None:
                return {self.name: UNSET}
            each, rows = renderer.value(self.each), dict[str, Any]()
            listed = isinstance(each, Mapping)
            for key, item in each.items() if listed else ((0, i) for i in as_list(each, "each=")):
                content = repr(item) if isinstance(item, Unit) else renderer.source.stored(item)
                token = (
                    f"{self.name}.{hashlib.sha256(f'{key}|{content}'.encode()).hexdigest()[:12]}"
                )
                while token in rows:
                    token += "x"
                rows[token] = item
            return rows

    def prefix(self, token: str) -> str:
        """Return the prefix that sets one row's input names apart from the others on the page."""
        return "" if self.bare else f"{token}."

    def form(self, token: str, item: Any, typed: FormData, renderer: Renderer) -> Form:
        """Return the form of one row, filled with those inputs in `typed` that belong to it."""
        prefix = self.prefix(token)
        own = {n.removeprefix(prefix): v for n, v in typed.items() if n.startswith(prefix)}
        return Form(self, self.fields, own, renderer.for_item(item))

    def view(self, typed: FormData, renderer: Renderer, shared: Unit) -> ActionView | None:
        """Return the action as this player sees it, or None if it has no button for them.

        `shared` is the group or the session that shares the page.
        """
        offers = []
        for token, item in self.rows(renderer).items():
            questions = self.form(token, item, typed, renderer).questions().values()
            with self.reporting_errors():
                button, caption = renderer.html(self.label, item), Markup()
                named = self.each is None or mentions_item(self.label)
                if is_simple(item) and not named:
                    caption = renderer.plain(item)
            renamed = tuple(_renamed(question, self.prefix(token)) for question in questions)
            offers.append(
                ActionButton(token, button, caption, renamed, None if item is UNSET else item)
            )
        return ActionView(self.name, tuple(offers), hidden=self.hidden) if offers else None

    def audience(self, player: Player, shared: Unit) -> Unit:
        """Return the unit that sees this player's use of it. `shared` is that of the page."""
        return shared

    def refusal(self, renderer: Renderer) -> str | None:
        """Return a message if the player has the action, but cannot use it just now."""
        return None

    def hold(self, renderer: Renderer) -> str | None:
        """Return a message if the player must go on using it before they can leave the page."""
        return None

    def perform(
        self, player: Player, shared: Unit, answers: Mapping[str, Any], timer: CodeTimer
    ) -> str | dict[str, Any] | None:
        """Call the handler. Return its message if it refuses, or else its reply to a script."""
        result = timer.call(self.handler, player, **answers)
        if isinstance(result, Mapping):
            return dict(json.loads(to_json(dict(result), "in what its handler returns")))
        if not (result is None or isinstance(result, str)):
            raise UsageError(
                f"has a handler that returned {result!r}.\n"
                "Return a message to refuse the action. To accept it, return None, or a dict for "
                "the page's script."
            )
        return result

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.label,)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.handler, self.show_if, self.each)


def _renamed(question: Question, prefix: str) -> Question:
    """Return a question for use in an action, with `prefix` before the names of its inputs."""
    if not prefix:
        return replace(question, submits=False, constant=False)
    inputs = tuple(replace(row, name=prefix + row.name) for row in question.inputs)
    return replace(
        question, name=prefix + question.name, inputs=inputs, submits=False, constant=False
    )
