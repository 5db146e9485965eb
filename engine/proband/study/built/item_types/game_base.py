"""This module has what the builder's games share: seats, matching, rules and rounds.

The games themselves are in `games`.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from proband.core.statuses import INVALID, OWN_ENDINGS
from proband.study.agents import Scripted
from proband.study.builder_options import Argument, BuilderForm, ChildList
from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.formulas import READ, Formula, Program, Strategy, literal
from proband.study.built.item_types.shortcuts import MODEL, add_agent, model
from proband.study.built.items import Item, composes, exact
from proband.study.built.sandbox import ATTRIBUTES
from proband.study.steps.flow import Block, End, If
from proband.study.steps.loops import Loop, Repeat
from proband.study.steps.page import Page
from proband.study.steps.waiting import Match, Wait

NAME = Argument(
    "name",
    "Name",
    "variable",
    "The names of the game's variables start with this.",
    "game",
    needed=True,
)
COMMON = (
    Argument("rounds", "Rounds", "whole", default=1),
    Argument(
        "chance", "Or the chance of another round", "number", "Such as 0.8, for a random length."
    ),
    Argument("instructions", "Instructions", "text", "Every seat reads them, before the rules."),
    Argument("rules", "Explain the rules and who plays", "flag", default=True, rare=True),
    Argument("seconds", "Seconds for a decision", "whole", default=300, rare=True),
    Argument("lobby", "Seconds to wait for other people", "whole", default=600, rare=True),
    Argument("clock", "Show a clock to those who wait for a decision", "flag", rare=True),
    Argument(
        "early_ending",
        "Last page for those whose study ends early",
        "text",
        "Such as: You get {{ player.payment | money }}.",
        rare=True,
    ),
    ChildList("seats", "seat", "Seats"),
)
"""The options and the slot that every game has, after its own."""
VARIABLES = ("move", "others", "points", "round", "given", "pot")
"""The endings of a game's variables: a game named "pd" sets `pd_move`, and so on."""
_STRATEGIES = {
    "always": "Always the same move",
    "copy": "Tit for tat: copy the others' last move",
    "grim": "Grim: the move, until another plays differently",
    "random": "A random move",
}
_SEAT_WORDS = {
    "Person": ("a person", "people"),
    "Model": ("a language model", "language models"),
    "Strategy": ("a computer program", "computer programs"),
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


class Game:
    """Checks a game's item, and makes the steps that all games have in common.

    A game's function creates one, calls `take_seats`, makes its decision pages with `page`, and
    returns the result of `steps`. `roles` has the two roles of a two-player game, and is empty if
    all seats are alike.

    `move`, `theirs` and `points` are the names of the variables for a player's move, the others'
    move and the points of a round. `once` is True if there is only one round.
    """

    def __init__(self, item: Item, roles: Sequence[str] = ()) -> None:
        self.item, self.roles, self.seats = item, list(roles), item.inside["seats"]
        self.name = name = item["name"]
        self.move, self.theirs, self.points = f"{name}_move", f"{name}_others", f"{name}_points"
        self.once = item["chance"] is None and item["rounds"] == 1
        self._agents: dict[Any, str] = {}
        if len(self.seats) < 2 or (roles and len(self.seats) != len(roles)):
            wanted = "two" if roles else "at least two"
            raise item.error(f"This game needs {wanted} seats, and has {len(self.seats)}.")
        if not any(seat.kind.name == "Person" for seat in self.seats):
            raise item.error(
                "No seat is a person's.\n"
                'Change one seat to "Person". In a simulation, a model takes that seat too.'
            )
        if item.shared.shuffled:
            raise item.error(
                "A game cannot stand in a Shuffle, since its players could wait for each other.\n"
                "To vary the order of games, use Treatments and a Branch."
            )
        if item["rounds"] < 1 or not 0 <= (item["chance"] or 0) < 1:
            raise item.error(
                "A game needs at least 1 round. "
                "The chance of another round must be at least 0 and less than 1."
            )
        if item["chance"] is not None and item["rounds"] != 1:
            raise item.error(
                "This game has both a number of rounds and a chance of another round.\n"
                "Empty one of them."
            )

    def take_seats(
        self, moves: Sequence[Sequence[Any]], can_copy: bool = True, in_turn: bool = False
    ) -> None:
        """Add an agent to the study for each seat that is not a person's.

        `moves` has the possible moves of each seat. `can_copy` says whether a strategy may copy the
        others' move. With `in_turn`, the second seat sees the first one's move before it chooses.
        """
        for place, seat in enumerate(self.seats):
            if seat.kind.name == "Person":
                continue
            key, name = self.roles[place] if self.roles else place + 1, f"{self.name}_{place + 1}"
            if seat.kind.name == "Model":
                add_agent(seat, name, model(seat))
            else:
                move = Formula(
                    self._strategy_formula(seat, moves[place], can_copy, in_turn and place > 0)
                )
                script = Strategy(self.item.shared.name(f"play_{name}"), self.move, move)
                add_agent(seat, name, seat.call(Scripted, script))
            self._agents[key] = name
            self._require_known_variables(seat)

    def _require_known_variables(self, seat: Item) -> None:
        """Refuse instructions or a persona that read a variable which the agent lacks.

        An agent in a seat has not been on the pages before the game. It has only the game's
        variables and those of the Treatments.
        """
        shared = self.item.shared
        known = {*ATTRIBUTES, *(f"{self.name}_{end}" for end in VARIABLES)}
        for name, fill in shared.treatments:
            known |= {name, *(fill.args[0].writes if fill else ())}
        for item, text in (
            (self.item, self.item["instructions"]),
            (seat, seat.values.get("persona")),
        ):
            for prefix, name in READ.findall(text or ""):
                if shared.is_whole and prefix in ("player.", 'player["') and name not in known:
                    raise item.error(
                        f'This reads "{name}", which an agent in a seat does not have.\n'
                        "It has only the variables of the game and of Treatments steps. "
                        f'Use one of those, or write player.get("{name}").'
                    )

    def _strategy_formula(
        self, seat: Item, moves: Sequence[Any], can_copy: bool, sees_move: bool
    ) -> str:
        """Return the source of the formula that gives a fixed strategy's move.

        `moves` is a list of choices, or a range of amounts from the highest down. `sees_move` is
        True if the seat sees the other's move of the same round.
        """
        rule, given, amounts = seat["rule"], seat["move"], isinstance(moves, range)
        if given is None:
            first = moves[0]
        elif amounts:
            first = int(given) if re.fullmatch(r"[0-9]{1,10}", given) else -1
        else:
            first = next((move for move in moves if str(move) == given), None)
        if first not in moves:
            known = f"0 to {moves[0]}" if amounts else ", ".join(map(str, moves))
            raise seat.error(f'"{given}" is not a move of this seat.\nIts moves are {known}.')
        if rule == "random":
            listed = "" if amounts else ", ".join(map(literal, moves))
            return (
                f"player.random.{f'randint(0, {moves[0]})' if amounts else f'choice([{listed}])'}"
            )
        if rule != "always" and not can_copy:
            raise seat.error("This rule needs a game in which all seats have the same moves.")
        if rule == "always" or (self.once and not sees_move):
            return literal(first)
        start = literal(first)
        theirs = literal(self.theirs)
        last = f"player[{theirs}]" if sees_move else f"player.previous({theirs}, {start})"
        if rule == "copy":
            return f"{last} | round" if amounts else last
        worst = literal(0 if amounts else next((m for m in reversed(moves) if m != first), first))
        has_cooperated = (
            "" if self.once else f" and player.previous({literal(self.move)}, {start}) == {start}"
        )
        return f"{start} if {last} {'>=' if amounts else '=='} {start}{has_cooperated} else {worst}"

    def agreeing(self, amount: int | str, singular: str = "point", plural: str = "points") -> str:
        """Return the word that goes with a number, or Jinja that picks it by a variable's name.

        A translated study always gets the plural, which its translations are filed under.
        """
        if self.item.shared.is_translated:
            return plural
        if isinstance(amount, int):
            return singular if amount == 1 else plural
        return f"{{{{ '{singular}' if player.{amount} == 1 else '{plural}' }}}}"

    def page(self, name: str, *content: Any, **options: Any) -> ConstructorCall:
        """Make a decision page. As others wait for it, a player who runs out of time leaves."""
        late = self.item.call(End, "too_slow", text=self.item["early_ending"])
        heading = "Your decision" if self.once else f"Round {{{{ player.{self.name}_round }}}}"
        options |= {"title": heading, "timeout": self.item["seconds"], "on_timeout": late}
        return ConstructorCall(Page, self.item.where, [f"{self.name}_{name}", *content], options)

    def by_role(
        self, first: Sequence[ConstructorCall], second: Sequence[ConstructorCall]
    ) -> ConstructorCall:
        """Make an `If` with the steps `first` for the first role, and `second` for the other."""
        is_first = Formula(f"player.role == {literal(self.roles[0])}")
        return self.item.call(If, is_first, *first, otherwise=list(second) or None)

    def steps(
        self,
        rules: Sequence[str],
        choosing: ConstructorCall,
        sets: Mapping[str, Formula],
        outcome: str,
    ) -> ConstructorCall:
        """Make the whole game as one `Block`: the matching, the rules and the rounds.

        `rules` has one text for everyone, or one for each role. In each round, the players go
        through the step `choosing` and wait for each other. Then the variables in `sets` are
        calculated, the points are paid, and a page shows the text `outcome`.
        """
        item, call, shared = self.item, self.item.call, self.item.shared
        earned = Formula(f"player[{literal(self.points)}]")
        settle = Program(shared.name(f"settle_{self.name}"), list(sets.items()), earned)
        amount = f"**{{{{ player.{self.points} }}}}** {self.agreeing(self.points)}"
        result = MultilineText(f"{outcome}\n\nYou earn {amount}.")
        heading = "Result" if self.once else f"Result of round {{{{ player.{self.name}_round }}}}"
        shown = call(Page, f"{self.name}_result", result, title=heading, timeout=item["seconds"])
        playing, counter = [choosing, call(Wait, settle), shown], f"{self.name}_round"
        if item["clock"]:
            # The slowest may still be reading a result. A Wait whose Block runs out is skipped, so
            # the points are worked out in the Wait after it.
            playing.insert(1, call(Block, call(Wait), timeout=2 * item["seconds"]))
        if text := item["early_ending"]:
            statuses = (status for status in OWN_ENDINGS if status != INVALID)
            shared.endings[:] = [call(End, status, text) for status in statuses]
        if item["chance"] is not None:
            playing = [call(Loop, *playing, chance=item["chance"], name=counter, per="group")]
        elif not self.once:
            playing = [call(Repeat, item["rounds"], *playing, name=counter)]
        match = call(
            Match,
            len(self.seats),
            roles=self.roles or None,
            how="arrival",
            within=[name for name, _ in shared.treatments] or None,
            agents=self._agents or None,
            timeout=item["lobby"],
        )
        entering, leaving = [], []
        if self._agents:
            # An agent in a seat has skipped the earlier steps, so its treatment's variables are
            # set here. Its study ends with the game.
            seated = f"player.agent in [{', '.join(map(literal, self._agents.values()))}]"
            leaving = [call(If, Formula(seated), call(End))]
            if fills := [fill for _, fill in shared.treatments if fill]:
                entering = [call(If, Formula(seated), *fills)]
        return call(Block, match, *entering, *self._rule_pages(rules), *playing, *leaving)

    def _rule_pages(self, rules: Sequence[str]) -> list[ConstructorCall]:
        """Make the page with the instructions and rules, one for each role if there are roles.

        The result is empty if there is nothing to show.
        """
        item, pages = self.item, []
        if item["chance"] is not None:
            percent = f"{(exact(item['chance']) * Decimal(100)).normalize():f}"
            length = f"After each round, there is another with a chance of {percent}%."
        else:
            length = "There is one round." if self.once else f"There are {item['rounds']} rounds."
        for place, text in enumerate(rules if item["rules"] else [""]):
            seat_types = [seat.kind.name for seat in self.seats]
            if self.roles:
                who = f"You play with {_SEAT_WORDS[seat_types[1 - place]][0]}."
            else:
                counted = [(seat_types.count(kind), *words) for kind, words in _SEAT_WORDS.items()]
                parts = [f"{n} {many}" if n > 1 else one for n, one, many in counted if n]
                who = f"With you, the group has {' and '.join(parts)}."
            explanation = f"{who} {length}\n\n{text}"
            content = [*filter(None, [item["instructions"], text and MultilineText(explanation)])]
            name = f"{self.name}_rules" + (f"_{self.roles[place]}" if text and rules[1:] else "")
            options = {"title": "How it works", "briefing": True, "timeout": 3 * item["seconds"]}
            pages += [item.call(Page, name, *content, **options)] if content else []
        return [self.by_role(pages[:1], pages[1:])] if pages[1:] else pages
