"""Defines the steps at which a player waits: `Wait`, `Call` and `Match`.

Their `enter` methods only put the player into a queue. The code in `proband.runtime.groups` decides
when the player goes on.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from proband.core.codebook import Variable
from proband.core.errors import UsageError, did_you_mean
from proband.core.names import variable_problem
from proband.study.chats.chat import Chat
from proband.study.keys import as_list
from proband.study.steps.base import (
    NextStep,
    Node,
    Per,
    Step,
    StepContext,
    StepResult,
    count,
    seconds,
)
from proband.study.steps.flow import End, function_name
from proband.study.steps.page import Page
from proband.study.text.renderer import Label, ValueOrFunction, is_function

POLICIES = ("end", "continue")
"""The values of `Match(dropout=...)` that are not the name of an agent."""
_WAYS = ("arrival", "random", "perfect_stranger")


class WaitingStep(Step):
    """This is the base class of the steps that show a waiting page."""

    text: Label | None = None
    default_message: ClassVar[str] = "waiting"
    """The key of the built-in message that is shown if the author gives no `text`."""
    on_release: Callable[[Any], object] | None = None
    """The author's function that runs once, just before the waiting players go on."""
    chat_page: Page | None = None
    """A page that holds only the chat of those who wait, if they have one."""

    def add_chat(self, chat: Chat | None, per: Per) -> None:
        """Let the waiting players write to each other, within their group or the session."""
        if chat is None:
            return
        if not isinstance(chat, Chat):
            raise self.error(f'{self} has chat={chat!r:.60}.\nWrite chat=Chat("talk").')
        if chat.agent:
            raise self.error(f"{self} has a chat with a model.\nPut that chat on a Page.")
        self.actions = [chat]
        self.chat_page = Page("waiting", chat, button=None, per=per)

    def texts(self) -> Iterable[ValueOrFunction]:
        return (self.text,)

    def require_common_order(self, node: Node, per: Per) -> None:
        """Refuse a place inside a random order that differs between those who wait for each other.

        Two players who reach the same two waiting steps in opposite orders would wait for ever.
        """
        for outer in node.ancestors():
            if outer.step.reorders and outer.step.per not in (per, "session"):
                raise self.error(
                    f"{self} is inside a {type(outer.step).__name__} whose order differs between "
                    "those who wait for each other, so they could hang.\n"
                    f'Give the {type(outer.step).__name__} per="{per}".'
                )


class Wait(WaitingStep):
    """Holds each player until the rest of their group has got there too.

    If you give it a function, it then runs that once with the group, usually to work out the
    payoffs. After a `Wait`, you can safely read what the others have answered.

        def add_up(group):
            group["pot"] = sum(player["contribution"] for player in group.players)
        Wait(add_up)

    `text` is shown on the waiting page, and `chat` takes a `Chat` for those who wait.
    `per="session"` waits for everyone in the session, and gives the function the session. Put a
    `Wait` after an `If`, not inside it: it does not wait for someone who has taken another branch.
    """

    kind = "wait"
    runs_code = True

    def __init__(
        self,
        fn: Callable[[Any], object] | None = None,
        text: Label | None = None,
        *,
        chat: Chat | None = None,
        per: Per = "group",
        name: str | None = None,
    ) -> None:
        super().__init__(name, per)
        self.on_release, self.text = fn, text
        if per == "player":
            raise self.error(
                f'{self} has per="player", so there is nobody to wait for.\n'
                'Use per="group" or "session".'
            )
        if fn is not None:
            self.require_function(fn, "its first argument", per)
        self.add_chat(chat, per)

    def __str__(self) -> str:
        return f"Wait({self.name or self.stem() or ''})"

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        if context.is_done():
            return StepResult.DONE
        context.wait()
        return StepResult.STAY

    def check(self, node: Node) -> None:
        self.require_common_order(node, self.per)

    def stem(self) -> str | None:
        return function_name(self.on_release)

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.on_release,)


class Call(WaitingStep):
    """Runs a slow function, such as a request to a web service, while the participant waits.

    Other participants are not held up. Give the name of a variable, and a function whose result is
    stored in it:

        def count_words(player):
            return len(player["essay"].split())
        Call("words", count_words, timeout=30, on_timeout=0)

    The function can read variables, but cannot set them or pay points. It may run twice if the
    server crashes meanwhile. After `timeout` seconds, `on_timeout` counts instead: a value, a
    function of the player, or an `End`. `text` is shown on the waiting page.
    """

    kind = "call"
    default_message = "working"
    exclusive = True

    def __init__(
        self,
        name: str,
        fn: Callable[[Any], object],
        *,
        timeout: ValueOrFunction = None,
        on_timeout: ValueOrFunction = None,
        text: Label | None = None,
        per: Per = "player",
    ) -> None:
        if problem := variable_problem(name):
            raise self.error(problem)
        super().__init__(name, per)
        self.variable, self.fn, self.text = name, fn, text
        self.timeout, self.on_timeout = timeout, on_timeout
        self.branches = ([on_timeout],) if isinstance(on_timeout, End) else ()
        self.require_function(fn, "its second argument", per)
        self.check_constant(timeout, seconds)

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        if context.is_done():
            return StepResult.DONE
        context.start_clock(self.timeout)
        context.wait(start_job=True)
        return StepResult.STAY

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.variable

    def variables(self) -> Iterable[Variable]:
        return [Variable(self.variable, "result", "Result of a call")]

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.fn, self.timeout, self.on_timeout)


class Match(WaitingStep):
    """Forms groups of the given size. Participants wait in a lobby until their group is complete.

    Put it before a loop for fixed groups, or inside for new partners in each round:

        Match(2, roles=["buyer", "seller"], timeout=300),
        Page("intro", "You are the {{ player.role }}."),

    These keywords are optional:

        min_size    the size of the smallest group that may be formed of those who are left over
        roles       a role for each seat, or counts such as {"buyer": 3, "seller": 3}
        how         "arrival" (the default outside loops), "random" (the default inside),
                    "perfect_stranger", or a function that divides a list of players into groups
        within      variables whose values all members of a group must share
        keep_roles  True lets everyone keep the role that they had in their last group
        timeout     the most seconds in the lobby, after which a person ends as "unmatched"
        fill        the name of an agent that takes the empty seats instead
        agents      seats that agents always take, such as {"seller": "computer"}
        dropout     what follows when a member leaves: "end", "continue" or an agent's name
        on_leave    a function that is called with each member who leaves
        text        the text of the lobby
        chat        a `Chat` for those in the lobby
        name        a variable in which to store the group's number

    Random and perfect-stranger matching wait for everyone, so the session must have a size or be
    closed, unless you match within cohorts. See docs/reference/groups.md.
    """

    kind = "match"

    def __init__(
        self,
        size: ValueOrFunction,
        *,
        min_size: int | None = None,
        roles: ValueOrFunction = None,
        how: str | Callable[[list[Any]], Any] | None = None,
        within: Sequence[str] | str = (),
        keep_roles: bool = False,
        timeout: ValueOrFunction = None,
        fill: str | None = None,
        agents: ValueOrFunction = None,
        dropout: str = "end",
        on_leave: Callable[[Any], object] | None = None,
        text: Label | None = None,
        chat: Chat | None = None,
        name: str | None = None,
    ) -> None:
        if name is not None and (problem := variable_problem(name)):
            raise self.error(problem)
        super().__init__(name)
        self.size, self.roles, self.how, self.keep_roles = size, roles, how, keep_roles
        self.timeout, self.fill, self.agents, self.dropout = timeout, fill, agents, dropout
        self.within = [within] if isinstance(within, str) else list(within)
        self.text, self.min_size, self.on_leave = text, min_size, on_leave
        if on_leave is not None:
            self.require_function(on_leave, "on_leave=", "player")
        if chat is not None and self.within:
            raise self.error(
                f"{self} has both chat= and within=, so people in separate lobbies would read each "
                "other's messages.\nPut the chat on a page after the Match."
            )
        self.add_chat(chat, "session")
        self._check_min_size()
        if is_function(how):
            self.require_function(how, "how=", "players", may_yield=True)
        elif how not in (None, *_WAYS):
            hint = did_you_mean(str(how), _WAYS, f"Use {', '.join(_WAYS)} or a function.")
            raise self.error(f"{self} cannot match by {how!r}.{hint}")
        if keep_roles and roles is None:
            raise self.error(f"{self} has keep_roles= but no roles.\nGive it roles=[...].")
        self.check_constant(timeout, seconds)
        for spec in filter(is_function, (size, roles, agents)):
            self.require_function(spec, "an argument that varies", "player", may_yield=True)
        if not (is_function(size) or is_function(roles)):
            with self.reporting_errors():
                self.seats(size, roles, None if is_function(agents) else agents)

    def enter(self, context: StepContext) -> NextStep:
        context.forbid_back()
        context.queue(self.within, self.timeout)
        return StepResult.STAY

    def _check_min_size(self) -> None:
        smallest = self.min_size
        if smallest is None:
            return
        if (
            type(smallest) is not int
            or smallest < 1
            or (type(self.size) is int and smallest > self.size)
        ):
            raise self.error(
                f"{self} has min_size={smallest!r}.\nGive a whole number from 1 up to its size."
            )
        if self.fill or self.agents or self.keep_roles or self.how == "perfect_stranger":
            raise self.error(
                f"{self} cannot have min_size= together with fill=, agents=, keep_roles= or "
                "perfect strangers.\nRemove one of them."
            )

    def way(self, node: Node) -> str | Callable[[list[Any]], Any]:
        """Return `how`, or its default: "random" inside a loop, and "arrival" outside."""
        return self.how or ("random" if node.loops else "arrival")

    def seats(self, size: Any, roles: Any, agents: Any) -> list[tuple[str | None, str | None]]:
        """Check the evaluated arguments, and return (role, agent's name) for each seat.

        The agent is None for a seat that is meant for a person.
        """
        size = count(size, "its size")
        if isinstance(roles, Mapping):
            roles = Counter({role: count(n, "a role") for role, n in roles.items()}).elements()
        listed: list[Any] = [None] * size if roles is None else as_list(roles, "roles=")
        if not size or len(listed) != size:
            raise UsageError(
                f"has {size} seats and {len(listed)} roles.\n"
                'Give a role per seat, or counts: roles={"buyer": 2, "seller": 2}.'
            )
        if not all(role is None or isinstance(role, str) for role in listed):
            raise UsageError('has roles that are not text.\nName them, as in roles=["A", "B"].')
        keys = listed if roles is not None else list(range(1, size + 1))
        agents = agents or {}
        if not isinstance(agents, Mapping) or not agents.keys() <= set(keys):
            raise UsageError(
                f"has {agents!r} for agents=.\n"
                f"Give a dict from some of {sorted(set(keys))} to agents' names."
            )
        if all(agents.get(key) for key in keys):
            raise UsageError("gives every seat to an agent.\nLeave one for the person who arrives.")
        return [(role, agents.get(key)) for role, key in zip(listed, keys, strict=True)]

    def check(self, node: Node) -> None:
        if self.way(node) != "arrival":
            self.require_common_order(node, "session")

    def agent_names(self) -> Iterable[str]:
        seated = self.agents.values() if isinstance(self.agents, Mapping) else ()
        standing_in = None if self.dropout in POLICIES else self.dropout
        return [name for name in (*seated, self.fill, standing_in) if name is not None]

    def own_id(self) -> str | None:
        return None

    def stem(self) -> str | None:
        return self.name

    def variables(self) -> Iterable[Variable]:
        return [Variable(self.name, "group", "Number of the group")] if self.name else []

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (self.size, self.roles, self.timeout, self.agents, self.on_leave)

    def reads(self) -> Iterable[str]:
        return self.within
