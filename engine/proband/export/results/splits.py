"""Decides which players a summary covers, and into which arms it splits them.

Here an "arm" is any value that the results are split by: an assigned arm, a setting that differs
between sessions, a role, or a player's kind, agent or model.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from proband.core.codebook import Codebook
from proband.core.position import Scope, encloses
from proband.export.session_set import SETTING, SessionSet
from proband.export.snapshot import Person, value_of
from proband.store.queries.state import PlayerState
from proband.study.keys import key_text

EVERYONE = "All"
NO_ARM = "(none)"
ABOUT = ("kind", "agent", "model")
"""The attributes of a player that a summary can be split by if the session has agents."""


def split_variables(sessions: SessionSet, agents: bool) -> list[str]:
    """Return the names that a summary can be split by. `agents` adds those that describe agents."""
    codebook = sessions.codebook
    assigned = [v.name for v in codebook.variables if v.kind == "assigned"]
    assigned += [f"{SETTING}{key}" for key in sessions.varied_settings]
    roles = ["role"] if any(step.kind == "match" for step in codebook.steps) else []
    return list(dict.fromkeys([*assigned, *roles, *(ABOUT if agents else [])]))


@dataclass(frozen=True)
class Split:
    """Says which players a summary covers, and what it splits them by."""

    by: str = ""
    """One of the names from `split_variables`, or "" for no split."""
    who: str = "people"
    """The players to include: "people", "agents" or "all"."""
    finished: bool = False
    """If True, only players with the status "finished" are included."""

    def people(
        self, sessions: SessionSet, names: Collection[str] | None = None
    ) -> Iterator[Person]:
        """Yield a `Person` for each player who is included, with all variables or just `names`."""
        for part in sessions.parts:
            for player in part.throttle.through(part.tx.state.players(part.session.name)):
                if self.includes(player):
                    yield Person(part, player, names)

    def includes(self, player: PlayerState) -> bool:
        wanted = self.who == "all" or player.human == (self.who == "people")
        return wanted and not (self.finished and (player.active or player.left))

    def arms(self, person: Person) -> "PlayerArms":
        """Return the arms that a player has had under this split."""
        if self.by == "role":
            return PlayerArms([(seat.matched.scope, seat.role or NO_ARM) for seat in person.seats])
        if self.by in ABOUT:
            return PlayerArms([((), getattr(person.player, self.by) or NO_ARM)])
        if self.by.startswith(SETTING):
            setting = person.snapshot.settings.get(self.by.removeprefix(SETTING))
            return PlayerArms([((), key_text(setting))])
        if not self.by:
            return PlayerArms([((), EVERYONE)])
        values = (stored for stored in person.stored_values if stored.name == self.by)
        return PlayerArms([(stored.home, key_text(value_of(stored))) for stored in values])


@dataclass(frozen=True)
class PlayerArms:
    """Holds one player's arms, each with the pass in which it was assigned."""

    assigned: list[tuple[Scope, str]]

    @property
    def first(self) -> str:
        return self.assigned[0][1] if self.assigned else NO_ARM

    def at(self, scope: Scope) -> str:
        """Return the arm that applies in a pass, or NO_ARM if there is none."""
        return next((arm for home, arm in reversed(self.assigned) if encloses(home, scope)), NO_ARM)


def in_order(codebook: Codebook, by: str, arms: set[str]) -> list[str]:
    """Return all arms that the study lists, in its order, then the other `arms`, NO_ARM last."""
    listed = [arm for v in codebook.variables if v.name == by for arm in v.options or ()]
    return [*dict.fromkeys(listed), *sorted(arms - {*listed, NO_ARM}), *(arms & {NO_ARM})]


def status_of(player: PlayerState) -> str:
    """Return a player's status, or "gone" if they are active but have stopped responding."""
    return "gone" if player.active and player.gone else player.status
