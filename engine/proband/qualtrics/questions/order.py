"""This module decides in which order a field's options or rows come, and who gets which."""

import re
from dataclasses import dataclass, field
from typing import Any

from proband.core import limits
from proband.qualtrics.expressions import logic
from proband.qualtrics.expressions.conditions import (
    ALWAYS,
    Condition,
    all_of,
    any_of,
    compare,
    negated,
    one_of,
)
from proband.qualtrics.questions.parts import Entry
from proband.qualtrics.state import ImportState
from proband.qualtrics.values import Json, count, is_on, keyed, listed, text
from proband.study.built.formulas import constant

RANDOM_SLOT, SUBSET_SLOT = "{~Randomized~}", "{~SubSet~}"


@dataclass
class RandomSet:
    """Holds things that are drawn in a random order. A participant gets `pick` of them."""

    ids: list[str]
    pick: int


def arrangement(state: ImportState, ids: list[str], advanced: Json) -> list[str | RandomSet | None]:
    """Read an advanced randomisation of choices or questions.

    Each element of the result is a place: a fixed id, or the pool that fills it. The ids that are
    never displayed are not in it.
    """
    known = set(ids)

    def among(key: str) -> list[str]:
        return [id for id in dict.fromkeys(map(text, listed(advanced.get(key)))) if id in known]

    subset = among("RandomSubSet")
    pick = min(count(advanced.get("TotalRandSubset")) or len(subset), len(subset))
    everything = among("RandomizeAll")
    pools = {
        RANDOM_SLOT: RandomSet(everything, len(everything)),
        SUBSET_SLOT: RandomSet(subset, pick),
    }
    drawn, hidden = {*everything, *subset}, set(among("Undisplayed"))
    left = {slot: pool.pick for slot, pool in pools.items()}
    places: list[str | RandomSet | None] = []
    for slot in map(text, listed(advanced.get("FixedOrder"))):
        if left.get(slot):
            left[slot] -= 1
            places.append(pools[slot])
        elif slot in known and slot not in drawn | hidden:
            drawn.add(slot)
            places.append(slot)
    places += [pools[slot] for slot, number in left.items() for _ in range(number)]
    if unplaced := [id for id in ids if id not in drawn | hidden]:
        state.account.todo(
            f"Its randomisation does not say where {', '.join(unplaced[:12])} go. They come last "
            "here. Check that."
        )
    return places + unplaced


@dataclass
class Order:
    """Says how a field lists its options or its rows."""

    entries: list[Entry]
    shuffle: bool | str = False
    pinned: list[Any] = field(default_factory=list)
    offered: dict[Any, Condition] = field(default_factory=dict)
    """The condition for each code that not everyone gets."""


def order_of(state: ImportState, entries: list[Entry], settings: Json, name: str) -> Order:
    """Return the order that the "Randomization" of a question gives to its options or rows."""
    order, kind = Order(entries), text(settings.get("Type"))
    ids = [entry.id for entry in entries]
    subset = RandomSet([], 0)
    if kind == "ScaleReversal":
        order.shuffle = "reverse"
        if not is_on(settings.get("ConsistentScaleReversal", True)):
            state.account.changed("It is reversed for the same people as other reversed scales.")
    elif kind in ("All", "SubSet"):
        order.shuffle = True
        subset = RandomSet(ids, count(settings.get("TotalRandSubset")) if kind == "SubSet" else 0)
    elif kind == "Advanced":
        order, subset = _advanced(state, entries, keyed(settings, "Advanced"))
    offers = {entry.code: logic.offered(state, entry) for entry in order.entries}
    if 0 < subset.pick < len(subset.ids):
        codes = [entry.code for entry in entries if entry.id in subset.ids]
        draw = f"player.random.sample([{', '.join(map(constant, codes))}], {subset.pick})"
        drawn = state.calculate(f"{name}_drawn", draw)
        offers |= {c: all_of([offers[c], compare(constant(c), "in", drawn)]) for c in codes}
        if is_on(
            settings.get("EvenPresentation", keyed(settings, "Advanced").get("EvenPresentation"))
        ):
            state.account.changed(UNEVEN)
    order.offered = {code: offer for code, offer in offers.items() if offer != ALWAYS}
    return order


UNEVEN = (
    "Its random subset is drawn for each person alone, and not presented evenly. "
    "Use Treatments if the numbers must be equal."
)


def _advanced(state: ImportState, entries: list[Entry], advanced: Json) -> tuple[Order, RandomSet]:
    by_id = {entry.id: entry for entry in entries}
    places = arrangement(state, list(by_id), advanced)
    pools = list({id(pool): pool for pool in places if isinstance(pool, RandomSet)}.values())
    unplaced = {id(pool): list(pool.ids) for pool in pools}
    ids = []
    for place in places:
        if isinstance(place, RandomSet):
            # The first place of a subset also takes those of its choices that are left over.
            is_first = len(unplaced[id(place)]) == len(place.ids)
            taken = 1 + (len(place.ids) - place.pick) * is_first
            ids += [unplaced[id(place)].pop(0) for _ in range(taken)]
        elif place:
            ids.append(place)
    subset = next((pool for pool in pools if pool.pick < len(pool.ids)), RandomSet([], 0))
    spots = [n for n, place in enumerate(places) if place is subset]
    if len(pools) > 1 or (spots and spots[-1] - spots[0] >= len(spots)):
        state.account.changed("Its shuffled choices can take each other's places. Look at it.")
    pinned = [by_id[place].code for place in places if isinstance(place, str)] if pools else []
    return Order([by_id[one] for one in ids], bool(pools), pinned), subset


def formula_for(state: ImportState, order: Order, subject: str) -> str:
    """Return the formula that says whether the `subject`, "option" or "row", is offered."""
    by_text: dict[str, list[Any]] = {}
    for code, offer in order.offered.items():
        general = _for_any_code(offer, code, subject) if len(order.offered) > 1 else ""
        by_text.setdefault(general or offer.text, []).append(code)
    if len(by_text) == 1 and len(order.offered) == len(order.entries):
        whole = next(iter(by_text))
        if logic.fits(next(iter(order.offered.values()))):
            return whole
    parts = []
    for written, codes in by_text.items():
        offer = order.offered[codes[0]]
        offer = offer if written == offer.text else Condition(written, f"not ({written})")
        parts.append(any_of([negated(one_of(subject, codes)), offer]))
    if logic.fits(together := all_of(parts)):
        return together.text
    return f"{subject} not in {_hidden_codes(state, order)}"


def _for_any_code(offer: Condition, code: Any, subject: str) -> str:
    """Turn a condition such as `2 in player.brands` for the code 2 into one for every code."""
    value = re.escape(constant(code))
    if not offer.joiner and (
        found := re.fullmatch(rf"{value}( (?:not )?in player\S*(?: \[\]\))?)", offer.text)
    ):
        return subject + found[1]
    found = None if offer.joiner else re.fullmatch(rf"(player\S* [=!]= ){value}", offer.text)
    return found[1] + subject if found else ""


def _hidden_codes(state: ImportState, order: Order) -> str:
    """Have steps before the page list the codes that are not offered, and return how to read it."""
    lists = ["[]"]
    for code, offer in order.offered.items():
        short = offer if len(offer.text) < 400 and logic.fits(offer) else logic.stored(state, offer)
        piece = f"([] if {short.text} else [{constant(code)}])"
        if len(" + ".join([*lists, piece])) > limits.FORMULA_CHARS or len(lists) > 12:
            lists = [state.calculate("not_offered", " + ".join(lists))]
        lists.append(piece)
    return state.calculate("not_offered", " + ".join(lists))


def any_offered(order: Order) -> Condition:
    """Return the condition that at least one option or row is left."""
    if len(order.offered) < len(order.entries):
        return ALWAYS
    general = {_for_any_code(offer, code, "code") for code, offer in order.offered.items()}
    if len(general) == 1 and (found := re.fullmatch("code (not )?in (.*)", general.pop())):
        if all(entry.carried for entry in order.entries):
            size = f"{found[2]} | length"
            return (
                compare(size, "<", str(len(order.entries))) if found[1] else compare(size, ">", "0")
            )
        if "player.get(" not in found[2]:
            return ALWAYS  # A random subset is never empty.
    return any_of(order.offered.values())
