"""This module has what the builder's games share: seats, matching, rules and rounds.

The games themselves are in `games`, and the types of seat in `seats`.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from proband.core import limits
from proband.study.agents import Scripted
from proband.study.builder_options import Argument, ChildList
from proband.study.built.calls import ConstructorCall, MultilineText
from proband.study.built.formulas import READ, Formula, Program, Strategy, literal
from proband.study.built.item_types.chats import ALONE, chat_page
from proband.study.built.item_types.seats import strategy_formula
from proband.study.built.item_types.shortcuts import add_agent, model
from proband.study.built.item_types.study_options import early_endings, early_way_out
from proband.study.built.item_types.terms import (
    SECONDS,
    Bounds,
    StoredTerm,
    Term,
    TermsProgram,
    as_argument,
    for_group,
    scaled,
    term_of,
)
from proband.study.built.items import Item, exact
from proband.study.built.sandbox import ATTRIBUTES
from proband.study.steps.flow import Block, Do, End, If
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
    Argument("rounds", "Rounds", "amount", "A number, or a formula: settings.rounds", default=1),
    Argument(
        "chance", "Or the chance of another round", "amount", "Such as 0.8, for a random length."
    ),
    Argument("instructions", "Instructions", "text", "Every seat reads them, before the rules."),
    Argument("chat", "Seconds to chat before deciding", "amount", "If empty, there is no chat."),
    Argument("chat_text", "Text above the chat", "text", rare=True),
    Argument("chat_once", "Chat only before the first round", "flag", rare=True),
    Argument("rules", "Explain the rules and who plays", "flag", default=True, rare=True),
    Argument("seconds", "Seconds for a decision", "amount", default=300, rare=True),
    Argument("lobby", "Seconds to wait for other people", "amount", default=600, rare=True),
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
_SEAT_WORDS = {
    "Person": ("a person", "people"),
    "Model": ("a language model", "language models"),
    "Strategy": ("a computer program", "computer programs"),
}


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
        self.size: Any = len(self.seats)
        """The number of players in a group, which a game may replace with a `Term`."""
        self._agents: dict[Any, str] = {}
        self._terms: dict[str, Term] = {}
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
        rounds = term_of(item, "rounds", Bounds(1, limits.PASSES))
        self._rounds = self.stored("rounds", rounds)
        self._chance_term = term_of(item, "chance", Bounds(0, 1, whole=False, below=True))
        self._chance = self.stored("chance", self._chance_term)
        self._seconds = term_of(item, "seconds", SECONDS)
        self._chat = term_of(item, "chat", SECONDS)
        if self._chat and sum(seat.kind.name != "Strategy" for seat in self.seats) < 2:
            raise item.error(
                "This game has a chat, but only one seat that can write.\n"
                "Give another seat to a person or a model, or empty the seconds to chat."
            )
        if item["chance"] is not None and item["rounds"] != 1:
            raise item.error(
                "This game has both a number of rounds and a chance of another round.\n"
                "Empty one of them."
            )

    def stored(self, ending: str, number: Any) -> Any:
        """Return a constant as it is. Have a `Term` stored in a variable, and return its name."""
        if not isinstance(number, Term):
            return number
        name = f"{self.name}_{ending}"
        whole = number.rule.bounds.whole
        self._terms[name] = Term(f"({number.source}) | int", number.rule) if whole else number
        return StoredTerm(name)

    def take_seats(
        self, moves: Sequence[Any], can_copy: bool = True, in_turn: bool = False
    ) -> None:
        """Add an agent to the study for each seat that is not a person's.

        `moves` has, for each seat, a list of its moves or the highest amount that it can give.
        `can_copy` says whether a strategy may copy the others' move. With `in_turn`, the second
        seat sees the first one's move before it chooses.
        """
        for place, seat in enumerate(self.seats):
            if seat.kind.name == "Person":
                continue
            key, name = self.roles[place] if self.roles else place + 1, f"{self.name}_{place + 1}"
            if seat.kind.name == "Model":
                add_agent(seat, name, model(seat))
            else:
                how = {"once": self.once, "can_copy": can_copy, "sees_move": in_turn and place > 0}
                move = Formula(strategy_formula(seat, self.name, moves[place], **how))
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
        known = {*ATTRIBUTES, *(f"{self.name}_{end}" for end in VARIABLES), *self._terms}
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

    def agreeing(
        self, amount: int | str | StoredTerm, singular: str = "point", plural: str = "points"
    ) -> str:
        """Return the word that goes with a number, or Jinja that picks it by a variable's name.

        A translated study always gets the plural, which its translations are filed under.
        """
        if self.item.shared.is_translated:
            return plural
        if isinstance(amount, int):
            return singular if amount == 1 else plural
        name = amount.name if isinstance(amount, StoredTerm) else amount
        return f"{{{{ '{singular}' if player.{name} == 1 else '{plural}' }}}}"

    def page(self, name: str, *content: Any, **options: Any) -> ConstructorCall:
        """Make a decision page. As others wait for it, a player who runs out of time leaves."""
        text = self.item["early_ending"] or self.item.shared.study.get("early_ending")
        late = self.item.call(End, "too_slow", text=text, **early_way_out(self.item))
        heading = "Your decision" if self.once else f"Round {{{{ player.{self.name}_round }}}}"
        options |= {"title": heading, "timeout": self._seconds, "on_timeout": late}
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
        shown = call(Page, f"{self.name}_result", result, title=heading, timeout=self._seconds)
        playing, counter = [choosing, call(Wait, settle), shown], f"{self.name}_round"
        if item["clock"]:
            # The slowest may still be reading a result. A Wait whose Block runs out is skipped, so
            # the points are worked out in the Wait after it.
            longest = scaled(self._seconds, 2, self._chat)
            playing.insert(1, call(Block, call(Wait), timeout=longest))
        if text := item["early_ending"]:
            shared.endings[:] = early_endings(item, text)
        playing = playing if item["chat_once"] else [*self._chat_steps(), *playing]
        if self._chance is not None:
            chance = for_group(self._chance_term)
            playing = [call(Loop, *playing, chance=chance, name=counter, per="group")]
        elif not self.once:
            playing = [call(Repeat, as_argument(self._rounds), *playing, name=counter)]
        playing = [*self._chat_steps(), *playing] if item["chat_once"] else playing
        match = call(
            Match,
            self.size,
            roles=self.roles or None,
            how="arrival",
            within=[name for name, _ in shared.treatments] or None,
            agents=self._agents or None,
            timeout=term_of(item, "lobby", SECONDS),
        )
        entering, leaving = [], []
        if self._agents:
            # An agent in a seat has skipped the earlier steps, so its treatment's variables are
            # set here. Its study ends with the game.
            seated = f"player.agent in [{', '.join(map(literal, self._agents.values()))}]"
            leaving = [call(If, Formula(seated), call(End))]
            if fills := [fill for _, fill in shared.treatments if fill]:
                entering = [call(If, Formula(seated), *fills)]
        if terms := list(self._terms.items()):
            entering.append(call(Do, TermsProgram(shared.name(f"set_up_{self.name}"), terms)))
        return call(Block, match, *entering, *self._rule_pages(rules), *playing, *leaving)

    def _chat_steps(self) -> list[ConstructorCall]:
        """Make the chat, if there is one, and the `Wait` with which all start it together."""
        if not self._chat:
            return []
        item, agents = self.item, list(self._agents.values())
        text = item["chat_text"] or "You can write to each other before you decide."
        page = chat_page(item, f"{self.name}_chat", text, self._chat, ALONE, agents, title="Chat")
        return [item.call(Wait, name=f"{self.name}_before_chat"), page]

    def _length(self) -> str:
        """Return the sentence of the rules that says how many rounds there are."""
        chance, rounds = self._chance, self._rounds
        if chance is not None:
            if isinstance(chance, StoredTerm):
                percent = f"{{{{ player.{chance.name} * 100 }}}}"
            else:
                percent = f"{(exact(chance) * Decimal(100)).normalize():f}"
            return f"After each round, there is another with a chance of {percent}%."
        one, several = "There is one round.", f"There are {rounds} rounds."
        if isinstance(rounds, StoredTerm):
            return f"{{% if player.{rounds.name} == 1 %}}{one}{{% else %}}{several}{{% endif %}}"
        return one if self.once else several

    def _rule_pages(self, rules: Sequence[str]) -> list[ConstructorCall]:
        """Make the page with the instructions and rules, one for each role if there are roles.

        The result is empty if there is nothing to show.
        """
        item, pages, length = self.item, [], self._length()
        for place, text in enumerate(rules if item["rules"] else [""]):
            seat_types = [seat.kind.name for seat in self.seats]
            if self.roles:
                who = f"You play with {_SEAT_WORDS[seat_types[1 - place]][0]}."
            elif isinstance(self.size, Term) or self.size != len(self.seats):
                who = f"With you, the group has {self.stored('size', self.size)} people."
            else:
                counted = [(seat_types.count(kind), *words) for kind, words in _SEAT_WORDS.items()]
                parts = [f"{n} {many}" if n > 1 else one for n, one, many in counted if n]
                who = f"With you, the group has {' and '.join(parts)}."
            explanation = f"{who} {length}\n\n{text}"
            content = [*filter(None, [item["instructions"], text and MultilineText(explanation)])]
            name = f"{self.name}_rules" + (f"_{self.roles[place]}" if text and rules[1:] else "")
            options = {
                "title": "How it works",
                "briefing": True,
                "timeout": scaled(self._seconds, 3),
            }
            pages += [item.call(Page, name, *content, **options)] if content else []
        return [self.by_role(pages[:1], pages[1:])] if pages[1:] else pages
