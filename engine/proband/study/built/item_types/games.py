"""This module defines the builder's ready-made games.

Each function turns a game's item into the ordinary steps that an author would write for it.
"""

from decimal import Decimal
from functools import partial
from typing import Any

from proband.study.builder_options import Argument, BuilderForm
from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.formulas import Formula, Program, Total, literal
from proband.study.built.item_types.game_base import COMMON, NAME, Game
from proband.study.built.items import Item, composes, exact
from proband.study.fields.choice import Choice
from proband.study.fields.numeric import Integer
from proband.study.steps.flow import Do
from proband.study.steps.page import Page

_ENDOWMENT = Argument("endowment", "Points to start each round with", "whole", default=10)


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
            "A row for each pair of moves.",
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
    points = _payoffs(item)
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


def _payoffs(item: Item) -> dict[str, _Points]:
    """Return each role's points. The table needs exactly one row for each pair of moves."""
    first: _Points = {}
    second: _Points = {}
    for number, (one, other, *earned) in enumerate(item["payoffs"], 1):
        one, other = exact(one), exact(other)
        if "" in (one, other) or any(isinstance(points, str) for points in earned):
            raise item.error(f"Row {number} of the payoffs needs two moves and two numbers.")
        if Decimal in (type(one), type(other)) or set(f"{one}{other}") & set("{}|<>*_`\\\n"):
            raise item.error(
                f"Row {number} of the payoffs has a move that is not plain words or a whole number."
            )
        if other in first.setdefault(one, {}):
            raise item.error(f'The payoffs have two rows for "{one}" and "{other}".')
        first[one][other], second.setdefault(other, {})[one] = map(exact, earned)
    for one, other in ((a, b) for a in first for b in second if b not in first[a]):
        raise item.error(f'The payoffs have no row for "{one}" and "{other}".\nAdd one.')
    return {"first": first, "second": second}


def _markdown_table(own: _Points, theirs: _Points) -> str:
    """Write the payoffs as a Markdown table, as seen by the seat whose points are `own`."""
    head = "| You choose | Your partner chooses | Your points | Their points |\n|---|---|--:|--:|"
    rows = (f"| {a} | {b} | {own[a][b]} | {theirs[b][a]} |" for a in own for b in own[a])
    return "\n".join([head, *rows])


def _amounts(item: Item) -> range:
    """Return the amounts that a player can give, from the whole endowment down to 0."""
    if not 1 <= item["endowment"] <= 10**9:
        raise item.error("The points to start with must be a whole number from 1 to 1,000,000,000.")
    return range(item["endowment"], -1, -1)


@composes(
    "Dictator",
    "step",
    BuilderForm("Dictator game", NAME, _ENDOWMENT, *COMMON, about="The first seat divides a sum."),
    seats=["Person", "Person"],
)
def _dictator(item: Item) -> ConstructorCall:
    """Make a dictator game, in which the first seat gives some of its points to the second."""
    game, endowment = Game(item, ["dictator", "recipient"]), item["endowment"]
    game.take_seats([_amounts(item)] * 2, can_copy=False)
    ask = item.call(Integer, game.move, "How many points do you give?", min=0, max=endowment)
    choosing = game.by_role([game.page("choose", ask)], [])
    given, move, gives = f"{game.name}_given", literal(game.move), 'player.role == "dictator"'
    value = f"player[{literal(given)}]"
    sets = {
        given: Formula(f"player[{move}] if {gives} else player.other[{move}]"),
        game.points: Formula(f"{endowment} - {value} if {gives} else {value}"),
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
        Argument("share", "What each member gets for a point in the pot", "number", default=0.5),
        *COMMON,
        about="Each seat pays into a pot that benefits all.",
    ),
    seats=["Person"] * 3,
)
def _public_goods(item: Item) -> ConstructorCall:
    """Make a public-goods game, in which all seats earn a share of what they put into a pot."""
    game, endowment, share = Game(item), item["endowment"], item["share"]
    size, pot = len(game.seats), f"{game.name}_pot"
    if size > 20:
        raise item.error("This game can have up to 20 seats.")
    game.take_seats([_amounts(item)] * size)
    ask = item.call(Integer, game.move, "How many points do you put in?", min=0, max=endowment)
    own, total = f"player[{literal(game.move)}]", f"player[{literal(pot)}]"
    sets = {
        pot: Total(game.move),
        game.theirs: Formula(f"(({total} - {own}) / {size - 1}) | round(2)"),
        game.points: Formula(f"{endowment} - {own} + {literal(share)} * {total}"),
    }
    rules = (
        f"In a round, each of you gets {endowment} {game.agreeing(endowment)} and may put any "
        "number of them into a pot. You keep the rest. For each point in the pot, every member "
        f"earns {share}."
    )
    outcome = (
        f"You put in **{{{{ player.{game.move} }}}}** {game.agreeing(game.move)}, and all together "
        f"**{{{{ player.{pot} }}}}**."
    )
    return game.steps([rules], game.page("choose", ask), sets, outcome)
