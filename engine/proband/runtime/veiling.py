"""A page for someone who has come back by their label. Anyone might know that label."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from markupsafe import Markup

from proband.runtime.pages import Sent, Visit
from proband.runtime.scene import Scene
from proband.runtime.turn import Turn
from proband.study.errors import Interruption, Unanswered
from proband.study.position import Position
from proband.study.veil import MASK, Veiled
from proband.study.view import Question, Typed, View

_SHORTEST_SECRET = 3


class VeiledScene(Scene):
    """Texts get masks for personal answers. What decides the page's form gets the real ones."""

    def __init__(self, turn: Turn, number: int, at: Position) -> None:
        super().__init__(turn, number, at)
        self._masking = False
        self._unmasked: list[Any] = []

    def writing(self, write: Callable[[], Markup]) -> Markup:
        before, self._masking = self._masking, True
        try:
            return write()
        except (Interruption, Unanswered):
            raise
        except Exception:
            self._masking, read = False, len(self._unmasked)
            write()  # A mistake of the author's is raised. Else the mask was in the way.
            del self._unmasked[read:]
            return Markup(MASK)
        finally:
            self._masking = before

    def previous(self, unit: str, name: str, default: Any) -> Any:
        return self._veil(unit, name, super().previous(unit, name, default))

    def history(self, unit: str, name: str, counters: Mapping[str, Any]) -> list[Any]:
        return [self._veil(unit, name, value) for value in super().history(unit, name, counters)]

    def _value(self, unit: str, name: str) -> Any:
        value = super()._value(unit, name)
        return self._veil(unit, name, value) if (unit, name) in self._slots else value

    def _veil(self, unit: str, name: str, value: Any) -> Any:
        if name not in self._turn.plan.personal or value is None:
            return value
        if self._masking:
            return Veiled(value)
        # That someone's option comes up again as an option gives nothing away.
        if self._turn.plan.declared[name].options is None:
            self._unmasked.append(value)
        return value

    def gives_away(self, view: View) -> bool:
        """Whether code has put a personal answer into options, rows or a script's data."""
        offers = [offer for action in view.actions.values() for offer in action.offers]
        questions = [*view.fields.values(), *(q for offer in offers for q in offer.questions)]
        parts = [view.data or "", *(str(offer.item) for offer in offers)]
        shown = "\n".join([*parts, *(text for q in questions for text in _made_by_code(q))])
        secrets = {text for text in _texts(self._unmasked) if len(text) >= _SHORTEST_SECRET}
        escaped = {text.encode("unicode_escape").decode() for text in secrets}
        escaped |= {self.stored(text).strip('"') for text in secrets}
        return any(text.lower() in shown.lower() for text in secrets | escaped)


def veiled_draft(visit: Visit, sent: Sent | None) -> Typed:
    """Of the personal fields, only what came with this very request."""
    personal = {field.name: field for field in visit.page.fields if field.personal}
    fresh = sent if sent and sent.visit == visit.player.visit else Sent(0)
    typed = {}
    for name, values in visit.draft().items():
        field = personal.get(name.partition("__")[0])
        if field is None or (name in fresh.files and field.upload_bytes()):
            typed[name] = values
        elif name in fresh.typed:
            typed[name] = fresh.typed[name]
    return typed


def _made_by_code(question: Question) -> Iterator[str]:
    for row in () if question.constant else question.inputs:
        yield from map(str, (row.name, row.label, row.min, row.max, row.unit))
        yield from (f"{option.token} {option.label}" for option in row.options)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | set):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif not (value is None or isinstance(value, bool)):
        yield str(value)
