"""Counts how many people have done each wave, by arm, and lists who is due for one."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from proband.core.position import Position
from proband.core.waves import PersonWave, WaveState
from proband.export.results import splits
from proband.export.session_set import SessionSet
from proband.export.snapshot import Person

OPEN, NOT_YET = "open", "not yet open"


@dataclass
class WaveCounts:
    """Holds one wave's counts, and the people who have yet to do it."""

    name: str
    """The wave's name, with its round if it is in a loop."""
    states: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each of "done", "partial", "missed", `OPEN` and `NOT_YET`, the number in each arm."""
    due: list[str] = field(default_factory=list)
    """The labels of those for whom it is open."""
    coming: list[str] = field(default_factory=list)
    """The labels of those for whom it is not open yet."""
    next_opening: float | None = None
    last_opening: float | None = None
    without_label: int = 0


@dataclass(frozen=True)
class Retention:
    """Holds the counts of every wave that someone has reached, and how many are in each arm."""

    arms: list[str]
    people: Counter[str]
    waves: list[WaveCounts]


def retention(sessions: SessionSet, split: splits.Split, now: float) -> Retention:
    """Count the session's waves. Each person counts under the first arm that they got."""
    by_person, (snapshot,) = defaultdict[int, list[PersonWave]](list), sessions.parts
    for wave in sessions.throttle.through(sessions.tx.waves.all(snapshot.session.name)):
        by_person[wave.number].append(wave)
    found, people = dict[Position, WaveCounts](), Counter[str]()
    for person in split.people(sessions, names=[split.by]):
        arm = split.arms(person).first
        people[arm] += bool(by_person[person.player.number])
        for wave in by_person[person.player.number]:
            if wave.at not in found:
                found[wave.at] = WaveCounts(_name(sessions, wave.at))
            _count(found[wave.at], wave, person, arm, now)
    places = {step.id: place for place, step in enumerate(sessions.codebook.steps)}
    loops = {v.name: places.get(v.step, 0) for v in sessions.codebook.variables}

    def order(at: Position) -> list[int]:
        passes = (n for loop, number in at.scope for n in (loops.get(loop, 0), number))
        return [*passes, places.get(at.step, 0)]

    arms = splits.in_order(sessions.codebook, split.by, set(+people))
    return Retention(arms, people, [found[at] for at in sorted(found, key=order)])


def _name(sessions: SessionSet, at: Position) -> str:
    passes = (f"{loop} {number}" for loop, number in at.scope)
    return ", ".join([sessions.codebook.waves.get(at.step, at.step), *passes])


def _count(counts: WaveCounts, wave: PersonWave, person: Person, arm: str, now: float) -> None:
    if wave.is_over:
        counts.states[wave.state][arm] += 1
        return
    is_open = wave.state is WaveState.BEGUN or wave.early or wave.opens <= now
    counts.states[OPEN if is_open else NOT_YET][arm] += 1
    if not is_open:
        counts.next_opening = min(wave.opens, counts.next_opening or wave.opens)
        counts.last_opening = max(wave.opens, counts.last_opening or wave.opens)
    if label := person.player.label:
        (counts.due if is_open else counts.coming).append(label)
    else:
        counts.without_label += 1
