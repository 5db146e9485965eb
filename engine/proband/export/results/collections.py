"""Sums up a collection: how far its items are used, its chains, and what waits for a review."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from proband.export.snapshot import Snapshot
from proband.store.queries.claims import ItemState, StoredItem


@dataclass
class CollectionProgress:
    """Holds what the admin shows about one collection."""

    name: str
    times: int | None
    """How often each item is to be used, if that is the same for everyone."""
    generations: int | None
    by_uses: Counter[int] = field(default_factory=Counter)
    """How many of the items that can be claimed have been used so many times."""
    reserved: int = 0
    states: Counter[str] = field(default_factory=Counter)
    to_review: list[StoredItem] = field(default_factory=list)
    chains: list[list[StoredItem]] = field(default_factory=list)
    """The items of each chain, by generation. An item without a child is a chain only if the
    study has `generations=`."""
    contributions: list[StoredItem] = field(default_factory=list)
    """The items that participants have added and that are in no chain, newest first."""

    @property
    def uses(self) -> int:
        return sum(uses * items for uses, items in self.by_uses.items())

    @property
    def wanted(self) -> int | None:
        """How many uses complete the collection, or None if that is not known."""
        if self.times is None:
            return None
        if self.generations is None:
            return self.times * self.by_uses.total()
        return len(self.chains) * self.generations if self.times == 1 else None


def progress(snapshot: Snapshot, name: str) -> CollectionProgress:
    """Read one collection of the session."""
    found = CollectionProgress(
        name, _limit(snapshot, name, "times"), _limit(snapshot, name, "generations")
    )
    chains = defaultdict[int, list[StoredItem]](list)
    for item in snapshot.throttle.through(snapshot.tx.claims.items(snapshot.session.name, name)):
        chains[item.chain].append(item)
        found.states[item.state] += 1
        found.reserved += item.taken - item.uses
        if item.state == ItemState.REVIEW:
            found.to_review.append(item)
        is_last = found.generations is not None and item.generation >= found.generations
        if (item.state == ItemState.OFFERED and not is_last) or item.uses:
            found.by_uses[item.uses] += 1
    for items in chains.values():
        if items[1:] or found.generations:
            found.chains.append(sorted(items, key=lambda item: item.generation))
        elif items[0].author and items[0].state != ItemState.REVIEW:
            found.contributions.append(items[0])
    found.contributions.reverse()
    return found


def _limit(snapshot: Snapshot, name: str, argument: str) -> int | None:
    """Return the largest value that a `Claim` of the collection has for a constant argument."""
    stem = name.partition("-")[0]  # In a simulation, each cell's collection has a number.
    claims = (v for v in snapshot.codebook.variables if v.kind == "claimed")
    given = [v.details.get(argument) for v in claims if v.details["collection"] == stem]
    return max(int(text or 0) for text in given) if given and all(given) else None
