"""Does for a `Claim` or a `Contribute` what it asks for while a player passes through it."""

from collections.abc import Iterable
from typing import Any, cast

from proband.core import limits
from proband.core.errors import UsageError
from proband.core.ids import COLLECTIONS, SESSION, Pool, player_key
from proband.core.position import Position
from proband.runtime.claims import places
from proband.runtime.context import SessionContext
from proband.runtime.variables.access import StudyData
from proband.store import codec, payloads
from proband.store.events import EventKind
from proband.store.queries.claims import StoredItem
from proband.study.steps.claims import start_items
from proband.study.steps.contexts import ClaimedItem, Wanted
from proband.study.text.renderer import is_function


class RuntimeClaimContext:
    """Implements `ClaimContext`, from `study.steps.contexts`, for one player at one position."""

    def __init__(self, ctx: SessionContext, number: int, at: Position) -> None:
        self._ctx, self._number, self._at = ctx, number, at
        self._unit, self._session = player_key(number), ctx.session.name
        self._plan, self._claims = ctx.plan_of(number), ctx.tx.claims

    def reserve(self, wanted: Wanted) -> ClaimedItem | None:
        self._stock(wanted.collection)
        item = self.first_free(wanted)
        if item is None:
            return None
        value = codec.from_text(places.stored_value(self._ctx.tx, item))
        payload = payloads.Claimed(
            collection=item.collection, item=item.item, author=item.author, times=wanted.times
        )
        self._ctx.emit(EventKind.CLAIMED, self._unit, self._at, payload)
        return ClaimedItem(value, item.item, item.author, item.chain, item.generation)

    def first_free(self, wanted: Wanted) -> StoredItem | None:
        """Return the item that `reserve` would give the player now."""
        name = self._stored_name(wanted.collection)
        offered = self._claims.on_offer(self._session, name, wanted.times, wanted.generations)
        return self._first_allowed(wanted, offered)

    def may_come_free(self, wanted: Wanted) -> bool:
        reserved = self._claims.reserved(self._session, self._stored_name(wanted.collection))
        last = wanted.generations
        unfinished = (item for item in reserved if last is None or item.generation < last)
        return self._first_allowed(wanted, unfinished) is not None

    def wait(self) -> None:
        pool = Pool(COLLECTIONS, self._plan.claims[self._at.step].collection)
        self._ctx.emit(EventKind.QUEUED, self._unit, self._at, payloads.Queued(pool=str(pool)))

    def complete(self) -> bool | None:
        claim = self._claims.claim(self._session, self._number, self._at)
        if claim is None:
            return None
        counted = places.use(self._ctx, self._number, claim, through=True)
        places.free(self._ctx, self._number, self._at)  # A return must not give it back.
        return counted

    def contribute(self, collection: str, value: Any, review: bool) -> None:
        encoded, name = codec.encode(value), self._stored_name(collection)
        if len(codec.dumps(encoded)) > limits.VALUE_BYTES:
            raise UsageError(f"adds more than {limits.VALUE_BYTES // limits.MB} MB.\nAdd less.")
        self._stock(collection)
        payload = payloads.Contributed(
            collection=name,
            item=self._claims.size(self._session, name) + 1,
            parent=self._claimed_around(name),
            review=review,
            values={"value": encoded},
        )
        self._ctx.emit(EventKind.CONTRIBUTED, self._unit, self._at, payload, self._number)
        self._ctx.changed_units[COLLECTIONS] = None

    def _claimed_around(self, name: str) -> int | None:
        """Return the player's item of this collection, if they are inside its `Claim`."""
        for outer in self._plan.nodes[self._at.step].ancestors():
            if outer.id in self._plan.claims:
                at = Position(outer.id, self._at.scope[: len(outer.loops)])
                claim = self._claims.claim(self._session, self._number, at)
                if claim and claim.collection == name:
                    return claim.item
        return None

    def _first_allowed(self, wanted: Wanted, items: Iterable[StoredItem]) -> StoredItem | None:
        """Return the first item that is of no chain that the player has met, and fits `where=`."""
        met = self._claims.chains_met(
            self._session, self._number, self._stored_name(wanted.collection)
        )
        new, where = (item for item in items if item.chain not in met), wanted.where
        if where is None:
            return next(new, None)

        def search(player: Any) -> StoredItem | None:
            values = ((i, codec.from_text(places.stored_value(self._ctx.tx, i))) for i in new)
            return next((item for item, value in values if where(player, value)), None)

        player = StudyData(self._ctx, self._number, self._at).player
        found: StoredItem | None = self._ctx.plan.code_timer.call(search, player)
        return found

    def _stock(self, collection: str) -> None:
        """Give a collection its `start` items, unless it has items already."""
        name = self._stored_name(collection)
        starts = (c.start for c in self._plan.claims.values() if c.collection == collection)
        start = next((start for start in starts if start is not None), None)
        if start is None or self._claims.size(self._session, name):
            return
        if is_function(start):
            session = StudyData(self._ctx, self._number, self._at).player.session
            start = start_items(self._ctx.plan.code_timer.call(cast(Any, start), session))
        if start:
            payload = payloads.Stocked(collection=name, items=[*map(codec.encode, start)])
            self._ctx.emit(EventKind.STOCKED, SESSION, self._at, payload)

    def _stored_name(self, collection: str) -> str:
        """Return a collection's name in the store. Each cell of a simulation has its own."""
        cell = self._ctx.player(self._number).cell
        return f"{collection}-{cell + 1}" if cell else collection
