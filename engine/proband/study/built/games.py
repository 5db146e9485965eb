"""Ready-made games, as the ordinary steps that an author would write for them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from proband.study.agents import Scripted
from proband.study.built.formulas import Formula, Program, Strategy, Total, literal
from proband.study.built.items import Item, composes, exact
from proband.study.built.recipe import Make, Prose
from proband.study.built.variables import MODEL, add_agent, model
from proband.study.fields.choice import Choice
from proband.study.fields.numeric import Integer
from proband.study.offers import Argument, Offer, Slot
from proband.study.steps.flow import Block, Do, End, If
from proband.study.steps.loops import Loop, Repeat
from proband.study.steps.page import Page
from proband.study.steps.together import Match, Wait

_NAME = Argument("name", "Name", "variable", "Its variables start with it.", "game", needed=True)
_COMMON = (
    Argument("rounds", "Rounds", "whole", default=1),
    Argument(
        "chance", "Or the chance of another round", "number", "Such as 0.8, for a random length."
    ),
    Argument("instructions", "Instructions", "text", "Every seat reads them, before the rules."),
    Argument("rules", "Explain the rules and who plays", "flag", default=True, rare=True),
    Argument("seconds", "Seconds for a decision", "whole", default=300, rare=True),
    Argument("lobby", "Seconds to wait for other people", "whole", default=600, rare=True),
    Slot("seats", "seat", "Seats"),
)
_ENDOWMENT = Argument("endowment", "Points to start each round with", "whole", default=10)
_STRATEGIES = {
    "always": "Always the same move",
    "copy": "Tit for tat: copy the others' last move",
    "grim": "Grim: the move, until another plays differently",
    "random": "A random move",
}
_NATURES = {
    "Person": ("a person", "people"),
    "Model": ("a language model", "language models"),
    "Strategy": ("a computer program", "computer programs"),
}


@composes("Person", "seat", Offer("Person", about="A participant. In a simulation, a model."))
@composes("Model", "seat", Offer("Language model", *MODEL, about="It plays this game only."))
@composes(
    "Strategy",
    "seat",
    Offer(
        "Fixed strategy",
        Argument("rule", "Rule", "pick", among=_STRATEGIES, default="always"),
        Argument(
            "move", "The move, or the first one", "line", "If empty, the first or the highest."
        ),
        about="A program that follows a rule.",
    ),
)
def _seat(item: Item) -> None:
    """Its game makes it."""


class _Game:
    def __init__(self, item: Item, roles: Sequence[str] = ()) -> None:
        self.item, self.roles, self.seats = item, list(roles), item.inside["seats"]
        self.name = name = item["name"]
        self.move, self.theirs, self.points = f"{name}_move", f"{name}_others", f"{name}_points"
        self.once = item["chance"] is None and item["rounds"] == 1
        self._agents: dict[Any, str] = {}
        if len(self.seats) < 2 or (roles and len(self.seats) != len(roles)):
            wanted = "two" if roles else "at least two"
            raise item.mistake(f"This game needs {wanted} seats, and has {len(self.seats)}.")
        if not any(seat.kind.name == "Person" for seat in self.seats):
            raise item.mistake(
                "No seat is a person's.\nMake one so. In a simulation, a model takes that seat too."
            )
        if item["rounds"] < 1 or not 0 <= (item["chance"] or 0) < 1:
            raise item.mistake("A game has at least 1 round, and a chance from 0 to below 1.")
        if item["chance"] is not None and item["rounds"] != 1:
            raise item.mistake("This game has both rounds and a chance.\nEmpty one of them.")

    def take_seats(self, moves: Sequence[Sequence[Any]], can_copy: bool = True) -> None:
        """`moves` has each seat's, the most cooperative first."""
        for place, seat in enumerate(self.seats):
            if seat.kind.name == "Person":
                continue
            key, name = self.roles[place] if self.roles else place + 1, f"{self.name}_{place + 1}"
            if seat.kind.name == "Model":
                add_agent(seat, name, model(seat))
            else:
                move = Formula(self._strategy(seat, moves[place], can_copy))
                script = Strategy(self.item.kitchen.name(f"play_{name}"), self.move, move)
                add_agent(seat, name, seat.call(Scripted, script))
            self._agents[key] = name

    def _strategy(self, seat: Item, moves: Sequence[Any], can_copy: bool) -> str:
        rule, given, amounts = seat["rule"], seat["move"], isinstance(moves, range)
        first = int(given) if amounts and given and given.isdecimal() else given
        first = moves[0] if given is None else first
        if first not in moves:
            known = f"0 to {moves[0]}" if amounts else ", ".join(moves)
            raise seat.mistake(f'"{given}" is not a move of this seat.\nIts moves are {known}.')
        if rule == "random":
            listed = "" if amounts else ", ".join(map(literal, moves))
            return (
                f"player.random.{f'randint(0, {moves[0]})' if amounts else f'choice([{listed}])'}"
            )
        if rule != "always" and not can_copy:
            raise seat.mistake("This rule needs a game in which all seats have the same moves.")
        if rule == "always" or self.once:
            return literal(first)
        start = literal(first)
        last = f"player.previous({literal(self.theirs)}, {start})"
        if rule == "copy":
            return f"{last} | round" if amounts else last
        worst = literal(0 if amounts else next((m for m in reversed(moves) if m != first), first))
        kept = f"player.previous({literal(self.move)}, {start}) == {start}"
        return f"{start} if {last} {'>=' if amounts else '=='} {start} and {kept} else {worst}"

    def page(self, name: str, *content: Any, **options: Any) -> Make:
        """One on which a seat is waited for."""
        late = self.item.call(End, "too_slow")
        heading = "Your decision" if self.once else f"Round {{{{ player.{self.name}_round }}}}"
        options |= {"title": heading, "timeout": self.item["seconds"], "on_timeout": late}
        return Make(Page, self.item.where, [f"{self.name}_{name}", *content], options)

    def by_role(self, first: Sequence[Make], second: Sequence[Make]) -> Make:
        is_first = Formula(f"player.role == {literal(self.roles[0])}")
        return self.item.call(If, is_first, *first, otherwise=list(second) or None)

    def steps(
        self,
        rules: Sequence[str],
        choosing: Make,
        sets: Mapping[str, Formula],
        outcome: str,
    ) -> Make:
        """`rules` has one text, or one for each role."""
        item, call, kitchen = self.item, self.item.call, self.item.kitchen
        earned = Formula(f"player[{literal(self.points)}]")
        settle = Program(kitchen.name(f"settle_{self.name}"), list(sets.items()), earned)
        result = Prose(f"{outcome}\n\nYou earn **{{{{ player.{self.points} }}}}** points.")
        heading = "Result" if self.once else f"Result of round {{{{ player.{self.name}_round }}}}"
        shown = call(Page, f"{self.name}_result", result, title=heading, timeout=item["seconds"])
        playing, counter = [choosing, call(Wait, settle), shown], f"{self.name}_round"
        if item["chance"] is not None:
            playing = [call(Loop, *playing, chance=item["chance"], name=counter, per="group")]
        elif not self.once:
            playing = [call(Repeat, item["rounds"], *playing, name=counter)]
        match = call(
            Match,
            len(self.seats),
            roles=self.roles or None,
            how="arrival",
            within=[name for name, _ in kitchen.treatments] or None,
            agents=self._agents or None,
            timeout=item["lobby"],
        )
        entering, leaving = [], []
        if self._agents:
            # Whoever has only a seat needs their treatment's row, and is done after the game.
            seated = f"player.agent in [{', '.join(map(literal, self._agents.values()))}]"
            leaving = [call(If, Formula(seated), call(End))]
            if fills := [fill for _, fill in kitchen.treatments if fill]:
                entering = [call(If, Formula(seated), *fills)]
        return call(Block, match, *entering, *self._rules(rules), *playing, *leaving)

    def _rules(self, rules: Sequence[str]) -> list[Make]:
        item, pages = self.item, []
        if item["chance"] is not None:
            percent = f"{(exact(item['chance']) * Decimal(100)).normalize():f}"
            length = f"After each round, there is another with a chance of {percent}%."
        else:
            length = "There is one round." if self.once else f"There are {item['rounds']} rounds."
        for place, text in enumerate(rules if item["rules"] else [""]):
            natures = [seat.kind.name for seat in self.seats]
            if self.roles:
                who = f"You play with {_NATURES[natures[1 - place]][0]}."
            else:
                counted = [(natures.count(kind), *words) for kind, words in _NATURES.items()]
                parts = [f"{n} {many}" if n > 1 else one for n, one, many in counted if n]
                who = f"With you, the group has {' and '.join(parts)}."
            told = f"{who} {length}\n\n{text}"
            content = [*filter(None, [item["instructions"], text and Prose(told)])]
            name = f"{self.name}_rules" + (f"_{self.roles[place]}" if text and rules[1:] else "")
            options = {"title": "How it works", "briefing": True, "timeout": 3 * item["seconds"]}
            pages += [item.call(Page, name, *content, **options)] if content else []
        return [self.by_role(pages[:1], pages[1:])] if pages[1:] else pages


@composes(
    "TableGame",
    "step",
    Offer(
        "Two-player game",
        _NAME,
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
        *_COMMON,
        about="Any game with a table of payoffs, such as a prisoner's dilemma.",
    ),
    seats=["Person", "Model"],
)
def _table_game(item: Item) -> Make:
    game, call = _Game(item, ["first", "second"]), item.call
    points = _payoffs(item)
    moves = [list(points[role]) for role in game.roles]
    game.take_seats(moves, can_copy=set(moves[0]) == set(moves[1]))
    move, theirs, page = game.move, game.theirs, partial(game.page, button=None)
    ask = [call(Choice, move, "What do you choose?", options=m, widget="buttons") for m in moves]
    see = (theirs, Formula(f"player.other[{literal(move)}]"))
    if item["sequential"]:
        look = call(Do, Program(item.kitchen.name(f"look_at_{game.name}"), [see]))
        seen = f"Your partner has chosen **{{{{ player.{theirs} }}}}**."
        chosen = Formula(f"{literal(move)} in player.players[0]")  # Of the group.
        waiting = {"until": chosen, "button": None, "per": "group"}
        watch = Make(Page, item.where, [f"{game.name}_watch", "Your partner is choosing."], waiting)
        second = [watch, look, page("respond", seen, ask[1])]
        choosing = game.by_role([page("choose", ask[0])], second)
    elif moves[0] == moves[1]:
        choosing = page("choose", ask[0])
    else:
        choosing = game.by_role([page("choose", ask[0])], [page("respond", ask[1])])
    title = item.kitchen.name(f"POINTS_IN_{game.name.upper()}")
    earned = f"{title}[player.role][player[{literal(move)}]][player[{literal(theirs)}]]"
    orders = ["You choose first, and your partner sees your choice.", "You see their choice first."]
    if not item["sequential"]:
        orders = ["You both choose without seeing the other's choice."] * 2
    rules = [
        f"{orders[0]}\n\n{_table(points['first'], points['second'])}",
        f"{orders[1]}\n\n{_table(points['second'], points['first'])}",
    ]
    outcome = (
        f"You chose **{{{{ player.{move} }}}}**, and your partner **{{{{ player.{theirs} }}}}**."
    )
    sets = {theirs: see[1], game.points: Formula(earned, {title: points})}
    return game.steps(rules, choosing, sets, outcome)


_Points = dict[str, dict[str, Any]]
"""By one's own move, and then by the other's."""


def _payoffs(item: Item) -> dict[str, _Points]:
    first: _Points = {}
    second: _Points = {}
    for number, (one, other, *earned) in enumerate(item["payoffs"], 1):
        one, other = str(one), str(other)
        if not (one and other) or any(isinstance(points, str) for points in earned):
            raise item.mistake(f"Row {number} of the payoffs needs two moves and two numbers.")
        if set(one + other) & set("{}|<>*_`\\\n"):
            raise item.mistake(f"Row {number} of the payoffs has a move that is not plain words.")
        if other in first.setdefault(one, {}):
            raise item.mistake(f'The payoffs have two rows for "{one}" and "{other}".')
        first[one][other], second.setdefault(other, {})[one] = map(exact, earned)
    for one, other in ((a, b) for a in first for b in second if b not in first[a]):
        raise item.mistake(f'The payoffs have no row for "{one}" and "{other}".\nAdd one.')
    return {"first": first, "second": second}


def _table(own: _Points, theirs: _Points) -> str:
    head = "| You choose | Your partner chooses | Your points | Their points |\n|---|---|--:|--:|"
    rows = (f"| {a} | {b} | {own[a][b]} | {theirs[b][a]} |" for a in own for b in own[a])
    return "\n".join([head, *rows])


def _amounts(item: Item) -> range:
    if not 1 <= item["endowment"] <= 10**9:
        raise item.mistake("The points to start with are a whole number from 1.")
    return range(item["endowment"], -1, -1)


@composes(
    "Dictator",
    "step",
    Offer("Dictator game", _NAME, _ENDOWMENT, *_COMMON, about="The first seat divides a sum."),
    seats=["Person", "Person"],
)
def _dictator(item: Item) -> Make:
    game, whole = _Game(item, ["dictator", "recipient"]), item["endowment"]
    game.take_seats([_amounts(item)] * 2, can_copy=False)
    ask = item.call(Integer, game.move, "How many points do you give?", min=0, max=whole)
    choosing = game.by_role([game.page("choose", ask)], [])
    given, move, gives = f"{game.name}_given", literal(game.move), 'player.role == "dictator"'
    value = f"player[{literal(given)}]"
    sets = {
        given: Formula(f"player[{move}] if {gives} else player.other[{move}]"),
        game.points: Formula(f"{whole} - {value} if {gives} else {value}"),
    }
    rules = [
        f"You get {whole} points, and may give any number of them to your partner.",
        f"Your partner gets {whole} points, and may give any number of them to you.",
    ]
    outcome = f"Of the {whole} points, **{{{{ player.{given} }}}}** were given."
    return game.steps(rules, choosing, sets, outcome)


@composes(
    "PublicGoods",
    "step",
    Offer(
        "Public-goods game",
        _NAME,
        _ENDOWMENT,
        Argument("share", "What each member gets for a point in the pot", "number", default=0.5),
        *_COMMON,
        about="Each seat pays into a pot that benefits all.",
    ),
    seats=["Person"] * 3,
)
def _public_goods(item: Item) -> Make:
    game, whole, share = _Game(item), item["endowment"], item["share"]
    size, pot = len(game.seats), f"{game.name}_pot"
    if size > 20:
        raise item.mistake("This game can have up to 20 seats.")
    game.take_seats([_amounts(item)] * size)
    ask = item.call(Integer, game.move, "How many points do you put in?", min=0, max=whole)
    own, total = f"player[{literal(game.move)}]", f"player[{literal(pot)}]"
    sets = {
        pot: Total(game.move),
        game.theirs: Formula(f"(({total} - {own}) / {size - 1}) | round(2)"),
        game.points: Formula(f"{whole} - {own} + {literal(share)} * {total}"),
    }
    rules = (
        f"In a round, each of you gets {whole} points and may put any number of them into a pot. "
        f"You keep the rest. For each point in the pot, every member earns {share}."
    )
    outcome = (
        f"You put in **{{{{ player.{game.move} }}}}** points, and all together "
        f"**{{{{ player.{pot} }}}}**."
    )
    return game.steps([rules], game.page("choose", ask), sets, outcome)
