"""How someone becomes a participant, or is recognised as one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proband.runtime import presence
from proband.runtime.turn import Turn
from proband.runtime.walker import Walker
from proband.store.events import Kind
from proband.study import limits
from proband.study.errors import ProbandError
from proband.study.language import Language
from proband.study.plan import Plan
from proband.study.units import player_key

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
# What a panel leaves in the link when it has not put in an ID: {{%PROLIFIC_PID%}}, %SURVEY_CODE%.
_PLACEHOLDER = re.compile(r"\$?\{.*\}|%.*%|\[.*\]|<.*>|\$\{?e://.*")
_START_KEY = re.compile(r"[\w-]{16,64}", re.ASCII)


class Closed(ProbandError):
    """The session admits nobody new."""


class BadLink(ProbandError):
    """The entry URL is past a limit."""


@dataclass(frozen=True)
class Arrival:
    params: Mapping[str, str] = field(default_factory=dict)
    languages: Sequence[str] = ()
    """Those that their browser asks for, best first."""
    start_key: str | None = None
    """From the Start button. A second press with the same key is the same person."""

    def __post_init__(self) -> None:
        texts = [*self.params, *self.params.values()]
        if len(self.params) > limits.URL_PARAMS or any(
            len(text) > limits.URL_PARAM_CHARS or _UNPRINTABLE.search(text) for text in texts
        ):
            raise BadLink(
                f"A link may have {limits.URL_PARAMS} parameters of {limits.URL_PARAM_CHARS} "
                "printable characters each."
            )

    def label(self, plan: Plan) -> str | None:
        labels = (self.params.get(name, "").strip() for name in plan.study.identify)
        return next((text for text in labels if text and not _PLACEHOLDER.fullmatch(text)), None)

    def language(self, plan: Plan) -> Language:
        return plan.best_language([self.params.get("lang", ""), *self.languages])

    @property
    def key(self) -> str | None:
        # A short key could be guessed, and would hand over someone else's link.
        return self.start_key if _START_KEY.fullmatch(self.start_key or "") else None


def known_token(turn: Turn, arrival: Arrival) -> str | None:
    """The token of someone who has been here before."""
    tx, session, label = turn.tx, turn.session.name, arrival.label(turn.plan)
    number = tx.state.labelled(session, label) if label else None
    if number is not None:
        return tx.tokens.of(session, number)
    return tx.tokens.started_with(session, arrival.key) if arrival.key else None


def admit(turn: Turn, arrival: Arrival) -> str:
    """Create a participant and take them to their first page. Gives their token."""
    plan, session = turn.plan, turn.session
    if not session.admits:
        raise Closed(f'The session "{session.name}" is {"closed" if session.closed else "full"}.')
    number = session.joined + 1
    unit = player_key(number)
    who = {"kind": "human", "agent": None, "language": arrival.language(plan).code}
    turn.emit(Kind.JOINED, unit, payload=who)
    if arrival.params:
        identity = {"label": arrival.label(plan), "params": dict(arrival.params)}
        turn.emit(Kind.IDENTIFIED, unit, payload=identity, owner=number)
    presence.save(turn, number)
    Walker(turn, number).enter(plan.root, ())
    return turn.tx.tokens.issue(session.name, number, arrival.key)
