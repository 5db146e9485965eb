"""This module defines the builder's ready-made games.

Each function turns a game's item into the ordinary steps that an author would write for it.
"""

import re
from decimal import Decimal
from functools import partial
from typing import Any

from proband.core.errors import UsageError
from proband.study.builder_options import Argument, BuilderForm
from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.formulas import Formula, Program, Total, literal
from proband.study.built.item_types.game_base import COMMON, NAME, Game
from proband.study.built.item_types.terms import (
    ANY_POINTS,
    GROUP_SIZE,
    Bounds,
    StoredTerm,
    as_argument,
    checked_term,
    source_of,
    term_of,
)
from proband.study.built.items import Item, composes, exact
from proband.study.fields.choice import Choice
from proband.study.fields.numeric import Integer
from proband.study.steps.flow import Do
from proband.study.steps.page import Page

_ENDOWMENT = Argument("endowment", "Points to start each round with", "amount", default=10)
_MOST_POINTS = 10**9


@composes(
    "TableGame",
    "step",
    BuilderForm(
        "Two-player game",
        NAME,
        Argument(
            "payoffs",
            "Payoffs",
            "table",
            "A row for each pair of moves. Points may be a formula, such as settings.reward.",
            [["A", "A", 20, 20], ["A", "B", 0, 28], ["B", "A", 28, 0], ["B", "B", 8, 8]],
            needed=True,
            among={
                "first": "First seat's move",
                "second": "Second seat's move",
                "first_points": "First seat's points",
                "second_points": "Second seat's points",
            },
        ),
        Argument("sequential", "The second seat sees the first one's move", "flag"),
        *COMMON,
        about="Any game with a table of payoffs, such as a prisoner's dilemma.",
    ),
    seats=["Person", "Model"],
)
def _table_game(item: Item) -> ConstructorCall:
    """Make a two-player game from a table of payoffs, with moves at once or in sequence."""
    game, call = Game(item, ["first", "second"]), item.call
    points = _payoffs(game)
    moves = [list(points[role]) for role in game.roles]
    game.take_seats(moves, set(moves[0]) == set(moves[1]), in_turn=bool(item["sequential"]))
    move, theirs, page = game.move, game.theirs, partial(game.page, button=None)
    ask = [call(Choice, move, "What do you choose?", options=m, widget="buttons") for m in moves]
    tables = [
        _markdown_table(points["first"], points["second"]),
        _markdown_table(points["second"], points["first"]),
    ]
    pages = [
        [q, MultilineText(table)] if item["rules"] else [q]
        for q, table in zip(ask, tables, strict=True)
    ]
    partner_move = (theirs, Formula(f"player.other[{literal(move)}]"))
    if item["sequential"]:
        read_move = call(Do, Program(item.shared.name(f"look_at_{game.name}"), [partner_move]))
        seen = f"Your partner has chosen **{{{{ player.{theirs} }}}}**."
        chosen = Formula(f"{literal(move)} in player.players[0]")  # `player` is the group here.
        waiting = {"until": chosen, "button": None, "per": "group"}
        waiting_page = ConstructorCall(
            Page, item.where, [f"{game.name}_watch", "Your partner is choosing."], waiting
        )
        second = [waiting_page, read_move, page("respond", seen, *pages[1])]
        choosing = game.by_role([page("choose", *pages[0])], second)
    elif tables[0] == tables[1]:
        choosing = page("choose", *pages[0])
    else:
        choosing = game.by_role([page("choose", *pages[0])], [page("respond", *pages[1])])
    table_name = item.shared.name(f"POINTS_IN_{game.name.upper()}")
    earned = f"{table_name}[player.role][player[{literal(move)}]][player[{literal(theirs)}]]"
    if any(
        isinstance(cell, StoredTerm) for row in points["first"].values() for cell in row.values()
    ):
        earned = f"player[{earned}]"
        points = {
            role: {own: {b: cell.name for b, cell in row.items()} for own, row in rows.items()}
            for role, rows in points.items()
        }
    orders = ["You choose first, and your partner sees your choice.", "You see their choice first."]
    if not item["sequential"]:
        orders = ["You both choose without seeing the other's choice."] * 2
    rules = [f"{order}\n\n{table}" for order, table in zip(orders, tables, strict=True)]
    outcome = (
        f"You chose **{{{{ player.{move} }}}}**, and your partner **{{{{ player.{theirs} }}}}**."
    )
    sets = {theirs: partner_move[1], game.points: Formula(earned, {table_name: points})}
    return game.steps(rules, choosing, sets, outcome)


_Points = dict[Any, dict[Any, Any]]
"""A seat's points, by its own move and then by the other seat's move."""


def _payoffs(game: Game) -> dict[str, _Points]:
    """Return each role's points. The table needs exactly one row for each pair of moves."""
    first: _Points = {}
    second: _Points = {}
    item, cells = game.item, _payoff_cells(game)
    for number, (one, other, *earned) in enumerate(item["payoffs"], 1):
        one, other = exact(one), exact(other)
        if "" in (one, other, *earned):
            raise item.error(f"Row {number} of the payoffs needs two moves and two numbers.")
        if Decimal in (type(one), type(other)) or set(f"{one}{other}") & set("{}|<>*_`\\\n"):
            raise item.error(
                f"Row {number} of the payoffs has a move that is not plain words or a whole number."
            )
        if other in first.setdefault(one, {}):
            raise item.error(f'The payoffs have two rows for "{one}" and "{other}".')
        first[one][other], second.setdefault(other, {})[one] = (cells[cell] for cell in earned)
    for one, other in ((a, b) for a in first for b in second if b not in first[a]):
        raise item.error(f'The payoffs have no row for "{one}" and "{other}".\nAdd one.')
    return {"first": first, "second": second}


def _payoff_cells(game: Game) -> dict[Any, Any]:
    """Return the points for each cell of the payoffs: numbers, or else all as `StoredTerm`s.

    Equal cells share a variable, so that a symmetric game still has one page for both seats.
    """
    item, cells = game.item, dict[Any, Any]()
    written = [
        (n, cell) for n, row in enumerate(item["payoffs"], 1) for cell in row[2:] if cell != ""
    ]
    if not any(isinstance(cell, str) for _, cell in written):
        return {cell: exact(cell) for _, cell in written}
    for number, cell in written:
        if cell not in cells:
            label = f"Row {number} of the payoffs"
            try:
                formula = Formula(cell if isinstance(cell, str) else literal(cell))
            except UsageError as error:
                raise item.error(f"{label} {error.message}") from None
            term = checked_term(item, formula, label, ANY_POINTS)
            cells[cell] = game.stored(f"payoff_{len(cells) + 1}", term)
    return cells


def _markdown_table(own: _Points, theirs: _Points) -> str:
    """Write the payoffs as a Markdown table, as seen by the seat whose points are `own`."""
    head = "| You choose | Your partner chooses | Your points | Their points |\n|---|---|--:|--:|"
    rows = (f"| {a} | {b} | {own[a][b]} | {theirs[b][a]} |" for a in own for b in own[a])
    return "\n".join([head, *rows])


def _endowment(game: Game) -> Any:
    """Return the points to start with. A formula must give enough for every fixed move."""
    lowest = 1
    if isinstance(game.item["endowment"], Formula):
        moves = (seat.values.get("move", "") for seat in game.seats)
        lowest = max([1, *(int(move) for move in moves if re.fullmatch("[0-9]{1,10}", move))])
    return game.stored("endowment", term_of(game.item, "endowment", Bounds(lowest, _MOST_POINTS)))


@composes(
    "Dictator",
    "step",
    BuilderForm("Dictator game", NAME, _ENDOWMENT, *COMMON, about="The first seat divides a sum."),
    seats=["Person", "Person"],
)
def _dictator(item: Item) -> ConstructorCall:
    """Make a dictator game, in which the first seat gives some of its points to the second."""
    game = Game(item, ["dictator", "recipient"])
    endowment = _endowment(game)
    game.take_seats([endowment] * 2, can_copy=False)
    most = as_argument(endowment)
    ask = item.call(Integer, game.move, "How many points do you give?", min=0, max=most)
    choosing = game.by_role([game.page("choose", ask)], [])
    given, move, gives = f"{game.name}_given", literal(game.move), 'player.role == "dictator"'
    value = f"player[{literal(given)}]"
    sets = {
        given: Formula(f"player[{move}] if {gives} else player.other[{move}]"),
        game.points: Formula(f"{source_of(endowment)} - {value} if {gives} else {value}"),
    }
    points, were = f"{endowment} {game.agreeing(endowment)}", game.agreeing(given, "was", "were")
    rules = [
        f"You get {points}, and may give any number of them to your partner.",
        f"Your partner gets {points}, and may give any number of them to you.",
    ]
    outcome = f"Of the {points}, **{{{{ player.{given} }}}}** {were} given."
    return game.steps(rules, choosing, sets, outcome)


@composes(
    "PublicGoods",
    "step",
    BuilderForm(
        "Public-goods game",
        NAME,
        _ENDOWMENT,
        Argument("share", "What each member gets for a point in the pot", "amount", default=0.5),
        Argument(
            "multiplier",
            "Or what the pot is multiplied by",
            "amount",
            "Such as 1.6. The pot is then shared equally.",
        ),
        Argument("size", "People in a group", "amount", "If empty, one for each seat."),
        *COMMON,
        about="Each seat pays into a pot that benefits all.",
    ),
    seats=["Person"] * 3,
)
def _public_goods(item: Item) -> ConstructorCall:
    """Make a public-goods game, in which all seats earn a share of what they put into a pot."""
    game = Game(item)
    endowment, size, pot = _endowment(game), _group_size(game), f"{game.name}_pot"
    own, total = f"player[{literal(game.move)}]", f"player[{literal(pot)}]"
    returned, returns = _returns(game, total, size)
    game.take_seats([endowment] * len(game.seats))
    most = as_argument(endowment)
    ask = item.call(Integer, game.move, "How many points do you put in?", min=0, max=most)
    others = f"({source_of(size)} - 1)" if isinstance(size, StoredTerm) else size - 1
    sets = {
        pot: Total(game.move),
        game.theirs: Formula(f"(({total} - {own}) / {others}) | round(2)"),
        game.points: Formula(f"{source_of(endowment)} - {own} + {returned}"),
    }
    rules = (
        f"In a round, each of you gets {endowment} {game.agreeing(endowment)} and may put any "
        f"number of them into a pot. You keep the rest. {returns}"
    )
    outcome = (
        f"You put in **{{{{ player.{game.move} }}}}** {game.agreeing(game.move)}, and all together "
        f"**{{{{ player.{pot} }}}}**."
    )
    return game.steps([rules], game.page("choose", ask), sets, outcome)


def _group_size(game: Game) -> Any:
    """Return the number of players in a public-goods game, and have the game match that many."""
    item = game.item
    if len(game.seats) > GROUP_SIZE.high:
        raise item.error(f"This game can have up to {GROUP_SIZE.high} seats.")
    if item["size"] is not None:
        if any(seat.kind.name != "Person" for seat in game.seats):
            raise item.error(
                'With "People in a group", every seat must be a person\'s.\n'
                "Empty it, or change the other seats."
            )
        game.size = term_of(item, "size", GROUP_SIZE)
    return game.stored("size", game.size)


def _returns(game: Game, total: str, size: Any) -> tuple[str, str]:
    """Return the formula for what a member gets from the pot, and the rule that says so."""
    item = game.item
    if item["multiplier"] is None:
        share = game.stored("share", term_of(item, "share", ANY_POINTS))
        rule = f"For each point in the pot, every member earns {share}."
        return f"{source_of(share)} * {total}", rule
    if "share" in item.values:
        raise item.error(
            "This game says both what a point in the pot earns and what the pot is multiplied by.\n"
            "Empty one of them."
        )
    factor = game.stored("multiplier", term_of(item, "multiplier", ANY_POINTS))
    rule = f"The pot is multiplied by {factor}, and shared equally among all members."
    return f"({source_of(factor)} * {total} / {source_of(size)}) | round(2)", rule
