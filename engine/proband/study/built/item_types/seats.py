"""This module defines who can take a seat in a game, and how a fixed strategy moves."""

import re
from typing import Any

from proband.study.builder_options import Argument, BuilderForm
from proband.study.built.formulas import literal
from proband.study.built.item_types.shortcuts import MODEL
from proband.study.built.item_types.terms import StoredTerm, source_of
from proband.study.built.items import Item, composes

_STRATEGIES = {
    "always": "Always the same move",
    "copy": "Tit for tat: copy the others' last move",
    "grim": "Grim: the move, until another plays differently",
    "random": "A random move",
}


@composes("Person", "seat", BuilderForm("Person", about="A participant. In a simulation, a model."))
@composes("Model", "seat", BuilderForm("Language model", *MODEL, about="It plays this game only."))
@composes(
    "Strategy",
    "seat",
    BuilderForm(
        "Fixed strategy",
        Argument("rule", "Rule", "pick", among=_STRATEGIES, default="always"),
        Argument(
            "move",
            "The move, or the first one",
            "line",
            "If empty, the first move in the table or the highest amount.",
        ),
        about="A program that follows a rule.",
    ),
)
def _seat(item: Item) -> None:
    """Do nothing, because `Game.take_seats` makes the agent for a seat."""


def strategy_formula(
    seat: Item, game: str, moves: Any, *, once: bool, can_copy: bool, sees_move: bool
) -> str:
    """Return the source of the formula that gives a fixed strategy's move.

    `game` is the game's name, and `once` is True if it has one round. `moves` is a list of choices,
    or the highest amount. `sees_move` is True if the seat sees the other's move of the same round.
    """
    rule, given, amounts = seat["rule"], seat["move"], not isinstance(moves, list)
    if given is None:
        first = moves if amounts else moves[0]
    elif amounts:
        first = int(given) if re.fullmatch(r"[0-9]{1,10}", given) else -1
    else:
        first = next((move for move in moves if str(move) == given), None)
    # The bounds of an amount that a formula gives keep it above every fixed move.
    is_stored = isinstance(moves, StoredTerm)
    if first == -1 and is_stored:
        raise seat.error(f'"{given}" is not a move of this seat.\nGive a whole number.')
    if not is_stored and first not in (range(moves + 1) if amounts else moves):
        known = f"0 to {moves}" if amounts else ", ".join(map(str, moves))
        raise seat.error(f'"{given}" is not a move of this seat.\nIts moves are {known}.')
    if rule == "random":
        listed = "" if amounts else ", ".join(map(literal, moves))
        draw = f"randint(0, {source_of(moves)})" if amounts else f"choice([{listed}])"
        return f"player.random.{draw}"
    if rule != "always" and not can_copy:
        raise seat.error("This rule needs a game in which all seats have the same moves.")
    if rule == "always" or (once and not sees_move):
        return source_of(first)
    start, own = source_of(first), literal(f"{game}_move")
    theirs = literal(f"{game}_others")
    last = f"player[{theirs}]" if sees_move else f"player.previous({theirs}, {start})"
    if rule == "copy":
        return f"{last} | round" if amounts else last
    worst = literal(0 if amounts else next((m for m in reversed(moves) if m != first), first))
    has_cooperated = "" if once else f" and player.previous({own}, {start}) == {start}"
    return f"{start} if {last} {'>=' if amounts else '=='} {start}{has_cooperated} else {worst}"
