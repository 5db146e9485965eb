"""Decides whether a claim still has its place on an item, and takes or frees that place."""

from typing import NamedTuple

from proband.core.errors import ErasedValue
from proband.core.ids import COLLECTIONS, player_key
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.store import codec, payloads
from proband.store.events import EventKind
from proband.store.queries.claims import ClaimState, ItemState, StoredClaim, StoredItem
from proband.store.transaction import Transaction
from proband.study.steps.base import Node


class Authorship(NamedTuple):
    """Names the author of a claimed item, and the position at which they added it."""

    claimant: int
    claim: Position
    author: int
    at: Position


def stored_value(tx: Transaction, item: StoredItem) -> str:
    """Return an item's value as JSON text. Raise `ErasedValue` if it has been erased."""
    if item.text is not None:
        return item.text
    values = tx.log.event(item.seq).read(payloads.Contributed)["values"]
    if "value" not in values:
        raise ErasedValue(f'reads item {item.item} of "{item.collection}", which has been erased.')
    return codec.dumps(values["value"])


def use(ctx: SessionContext, number: int, claim: StoredClaim, through: bool) -> bool:
    """Count a claim as one use of its item. Return False if someone else has taken its place."""
    if claim.state == ClaimState.REJECTED:
        return False
    if claim.state in (ClaimState.AWAY, ClaimState.LAPSED):
        item = ctx.tx.claims.item(ctx.session.name, claim.collection, claim.item)
        if item.state != ItemState.OFFERED or item.taken >= claim.times:
            return False
    if through or claim.state != ClaimState.USED:
        ctx.emit(EventKind.USED, player_key(number), claim.at, payloads.Used(through=through))
        ctx.changed_units[COLLECTIONS] = None
    return True


def may_affect_author(ctx: SessionContext, link: Authorship) -> bool:
    """Return True if a claimant's code may pay the author, or set their variables.

    That cannot be undone, so it counts as the item's use. Otherwise the claimant could leave, and
    the next one would pay the author again.
    """
    claim = ctx.tx.claims.claim(ctx.session.name, link.claimant, link.claim)
    return claim is not None and use(ctx, link.claimant, claim, through=False)


def free(ctx: SessionContext, number: int, at: Position) -> None:
    """Offer a player's reserved item to others again. The player can still finish with it."""
    claim = ctx.tx.claims.claim(ctx.session.name, number, at)
    if claim and claim.state in (ClaimState.RESERVED, ClaimState.AWAY):
        ctx.emit(EventKind.FREED, player_key(number), at)
        ctx.changed_units[COLLECTIONS] = None


def free_within(ctx: SessionContext, number: int, node: Node) -> None:
    """Free a player's reservations inside a step whose time has run out."""
    if ctx.plan_of(number).claims:
        inside = {inner.id for inner in node.walk()}
        for claim in ctx.tx.claims.unfinished(ctx.session.name, number):
            if claim.at.step in inside:
                free(ctx, number, claim.at)
