"""Counts how many participants reached each page and how many stopped there, by arm."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median

from proband.export.results import splits
from proband.export.session_set import SessionSet
from proband.export.snapshot import value_of


@dataclass
class FunnelStep:
    """Holds one page's counts by arm, and the seconds that participants spent on it."""

    page: str
    reached: Counter[str] = field(default_factory=Counter)
    lost: Counter[str] = field(default_factory=Counter)
    """Counts the participants who are gone or are leavers, and whose last page this was."""
    seconds: list[float] = field(default_factory=list)

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None


@dataclass(frozen=True)
class Funnel:
    """Holds the counts for every page, and how many joined and have each status, all by arm."""

    arms: list[str]
    joined: Counter[str]
    stages: list[FunnelStep]
    statuses: dict[str, Counter[str]]


def funnel(sessions: SessionSet, split: splits.Split) -> Funnel:
    """Count the session's funnel. Each participant counts under the first arm that they got."""
    steps = {
        step.id: FunnelStep(step.id) for step in sessions.codebook.steps if step.kind == "page"
    }
    timings = {f"{page}__seconds": step.seconds for page, step in steps.items()}
    joined, statuses = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for person in split.people(sessions):
        player, arm = person.player, split.arms(person).first
        joined[arm] += 1
        statuses[splits.status_of(player)][arm] += 1
        pages = sessions.tx.log.pages_seen(player.session, player.key)
        for page in set(pages):
            steps.setdefault(page, FunnelStep(page)).reached[arm] += 1
        if pages and (player.left or (player.active and player.gone)):
            steps[pages[-1]].lost[arm] += 1
        for stored in person.stored_values:
            if stored.name in timings:
                timings[stored.name].append(value_of(stored))
    order = splits.in_order(sessions.codebook, split.by, set(joined))
    return Funnel(order, joined, list(steps.values()), dict(sorted(statuses.items())))
