"""Hides personal answers from a language model, and from someone who has shown only a label.

A label, such as a panel's ID, is no secret. So someone who returns with only that gets their pages
from `MaskedData` (see `pages.screen`). The prompts in `agents.llm` use `ModelData` and
`personal_text_mask`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from markupsafe import Markup

from proband.core.codebook import Variable
from proband.core.errors import InfrastructureError, Unanswered
from proband.core.field_kinds import Trait, has_trait
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.variables.access import StudyData
from proband.runtime.variables.values import VariableAccess
from proband.store import codec
from proband.store.queries.state import PlayerState
from proband.store.transaction import Transaction
from proband.study.forms.view import Question, View
from proband.study.text.masked import MASK, Masked

_SHORTEST_SECRET = 3
"""Shorter answers are not searched for, because they would turn up in any text."""


class MaskedVariables(VariableAccess):
    """Gives texts a mask in place of each personal answer.

    Code that decides the page's form, such as `show_if`, still gets the real values.
    """

    def __init__(self, ctx: SessionContext, number: int, at: Position, writable: bool) -> None:
        super().__init__(ctx, number, at, writable)
        self._masking = False
        self.unmasked: list[Any] = []
        """The personal answers that code has read outside of texts."""

    def render_text(self, write: Callable[[], Markup]) -> Markup:
        """Call a function that makes a text, with each personal answer masked.

        If the function fails only because it got a mask, the whole text becomes a mask.
        """
        before, self._masking = self._masking, True
        try:
            return write()
        except (InfrastructureError, Unanswered):
            raise
        except Exception:
            self._masking, read = False, len(self.unmasked)
            write()  # If it also fails without masks, the error is the author's, and is raised.
            del self.unmasked[read:]
            return Markup(MASK)
        finally:
            self._masking = before

    def previous(self, unit: str, name: str, default: Any) -> Any:
        return self._mask(unit, name, super().previous(unit, name, default))

    def history(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]:
        return [self._mask(unit, name, value) for value in super().history(unit, name, counters)]

    def _value(self, unit: str, name: str) -> Any:
        value = super()._value(unit, name)
        return self._mask(unit, name, value) if (unit, name) in self._cache else value

    def _mask(self, unit: str, name: str, value: Any) -> Any:
        """Mask a personal value inside a text. Outside one, note that code has read it."""
        if name not in self._plan.personal or value is None:
            return value
        if self._masking:
            return Masked(value)
        # A chosen option is not noted: showing it among the options again gives nothing away.
        if self._plan.declared[name].options is None:
            self.unmasked.append(value)
        return value


class ModelVariables(MaskedVariables):
    """Lets a model see its own answers to personal fields, but masks everyone else's."""

    def _mask(self, unit: str, name: str, value: Any) -> Any:
        return value if unit == self._own else super()._mask(unit, name, value)

    def read(self, unit: str, name: str) -> Any:
        # A stand-in does not inherit personal answers, but a text may expect the leaver's.
        lacking = name in self._plan.personal and self.get(unit, name, self) is self
        return MASK if lacking and self._masking else super().read(unit, name)


class MaskedData(StudyData):
    """Serves a page to someone who has shown only a label, and so may not see personal answers."""

    variables_class = MaskedVariables
    variables: MaskedVariables

    def render_plain_text(self, write: Callable[[], str]) -> str:
        """Call a function that makes plain text, with personal answers masked."""
        return self.variables.render_text(lambda: Markup.escape(write())).unescape()

    def gives_away(self, view: View) -> bool:
        """Return True if code has put a personal answer into options, rows or a script's data."""
        offers = [offer for action in view.actions.values() for offer in action.offers]
        questions = [*view.fields.values(), *(q for offer in offers for q in offer.questions)]
        parts = [view.data or "", *(str(offer.item) for offer in offers)]
        shown = "\n".join([*parts, *(text for q in questions for text in _made_by_code(q))])
        secrets = {
            text for text in _texts(self.variables.unmasked) if len(text) >= _SHORTEST_SECRET
        }
        escaped = {text.encode("unicode_escape").decode() for text in secrets}
        escaped |= {codec.to_text(text).strip('"') for text in secrets}
        return any(text.lower() in shown.lower() for text in secrets | escaped)


class ModelData(MaskedData):
    """Serves a page to a language model, which may not see other players' personal answers."""

    variables_class = ModelVariables


def personal_text_mask(ctx: SessionContext, number: int) -> Callable[[str], str]:
    """Return a function that masks personal free-text answers wherever they occur in a text.

    It looks for the answers of this player and of the people in their group. This catches an answer
    that study code has copied elsewhere.
    """
    plan = ctx.plan_of(number)
    return mask_for(ctx.tx, ctx.player(number), (plan.declared[name] for name in plan.personal))


def mask_for(
    tx: Transaction, player: PlayerState, personal: Iterable[Variable], more: Iterable[str] = ()
) -> Callable[[str], str]:
    """Do what `personal_text_mask` does, given the personal variables. Also mask `more`."""
    names = [v.name for v in personal if v.asked and has_trait(v.kind, Trait.FREE_TEXT)]
    seats = tx.groups.members(player.session, player.group) if player.group and names else []
    others = {seat.number for seat in seats} - {player.number}
    people = [player, *(tx.state.player(player.session, number) for number in others)]
    values = [
        codec.from_text(stored.text, plain=True)
        for person in people
        for name in (names if person.human else ())
        for stored in tx.variables.newest(player.session, person.key, name)
    ]
    secrets = sorted(
        {t for t in _texts([values, list(more)]) if len(t) >= _SHORTEST_SECRET},
        key=len,
        reverse=True,
    )
    # Also find them inside quoted strings, where some characters are escaped.
    forms = (form for one in secrets for form in spellings(one))
    spelt = (r"(?:\s|\\[nrt])+".join(map(re.escape, form.split())) for form in forms)
    pattern = re.compile(
        rf"(?:(?<![^\W_])|(?<=\\[nrt]))({'|'.join(spelt)})(?![^\W_])", re.IGNORECASE
    )
    return lambda text: pattern.sub(MASK, text) if secrets else text


def spellings(text: str) -> list[str]:
    """Return a text as it is, and as it is escaped in JSON and in Python's `repr`."""
    quoted = json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text)
    return list(dict.fromkeys([text, *(one[1:-1] for one in quoted)]))


def _made_by_code(question: Question) -> Iterator[str]:
    """Yield the names, labels and limits of a question's inputs, unless they are constants."""
    for row in () if question.constant else question.inputs:
        yield from map(str, (row.name, row.label, row.min, row.max, row.unit, *(row.default or ())))
        yield from (f"{option.token} {option.label}" for option in row.options)


def _texts(value: Any) -> Iterator[str]:
    """Yield each item of a possibly nested value as text, except None, True and False."""
    if isinstance(value, Mapping | list | tuple | set):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif not (value is None or isinstance(value, bool)):
        yield str(value)
