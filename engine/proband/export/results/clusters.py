"""Works out whose answers may depend on each other, so that standard errors can allow for it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from proband.core.ids import SESSION
from proband.export.session_set import SETTING, SessionSet
from proband.export.snapshot import Snapshot
from proband.store.events import ValueSource
from proband.store.queries.state import PlayerState

UNITS = ("participant", "group", "cohort", "session")
"""What standard errors can be clustered by, from the narrowest to the widest."""


@dataclass(frozen=True)
class Clusters:
    """Says what the independent observations are, and why."""

    unit: str
    reason: str
    linked: dict[tuple[str, int], int]
    """Numbers each set of players who are linked through their groups, by session and player."""

    def of(self, player: PlayerState) -> int:
        """Return the number of a player's cluster within their session."""
        if self.unit in ("participant", "session"):
            return player.number if self.unit == "participant" else 0
        return self.linked.get((player.session, player.number), player.number)


def clusters(sessions: SessionSet, by: str, wanted: str = "") -> Clusters:
    """Return the wider of the unit that got the arm `by` and the people who have interacted.

    `wanted` overrides that with "participant", "group" or "session".
    """
    linked, has_cohorts = dict[tuple[str, int], int](), False
    for part in sessions.parts:
        groups = [
            [member.number for member in part.tx.groups.members(part.session.name, group)]
            for group in part.throttle.through(range(1, part.session.groups + 1))
        ]
        first = _linked(groups)
        linked |= {(part.session.name, number): head for number, head in first.items()}
        sizes = Counter(first.values())
        has_cohorts |= any(len(group) < sizes[first[group[0]]] for group in groups if group)
    together = "cohort" if has_cohorts else "group"
    if wanted in UNITS:
        return Clusters(wanted if wanted in ("participant", "session") else together, "", linked)
    if by.startswith(SETTING) or any(_is_assigned(part, by) for part in sessions.parts):
        return Clusters("session", f"A whole session has the same {by}.", linked)
    if any(map(_has_shared_actions, sessions.parts)):
        return Clusters("session", "People have acted or chatted with the whole session.", linked)
    if has_cohorts:
        reason = "A cohort is everyone who is linked through a group, or through others' groups."
        return Clusters("cohort", reason, linked)
    if linked:
        return Clusters("group", "The members of a group can influence each other.", linked)
    return Clusters("participant", "", linked)


def _linked(groups: Iterable[list[int]]) -> dict[int, int]:
    """Map each member to one player, who stands for all that are linked with them."""
    sets: dict[int, list[int]] = {}
    for group in filter(None, groups):
        largest, *others = sorted((sets.setdefault(n, [n]) for n in group), key=len, reverse=True)
        for other in others:
            if sets[other[0]] is not largest:
                largest += other
                sets |= dict.fromkeys(other, largest)
    return {number: members[0] for number, members in sets.items()}


def _is_assigned(snapshot: Snapshot, name: str) -> bool:
    return any(v.name == name and v.source == ValueSource.ASSIGNED for v in snapshot.session_values)


def _has_shared_actions(snapshot: Snapshot) -> bool:
    """Return True if a player has made a record that the whole session shares."""
    variables, name = snapshot.tx.variables, snapshot.session.name
    return any(
        record.owner
        for kind in variables.record_names(name)
        for record in variables.last_records(name, SESSION, kind, 50)
    )
