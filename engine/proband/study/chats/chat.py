"""Defines `Chat`, in which people write to each other or to a language model.

This module says what a chat shows and allows. `runtime.chats` decides when its model writes, and
`agents.chats` asks the model.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markupsafe import escape

from proband.core import limits
from proband.core.code_timer import CodeTimer
from proband.core.codebook import Variable
from proband.core.errors import UsageError
from proband.study.actions import Action
from proband.study.chats.conversation import FAILURES, Conversation, Message, ReplyProblem
from proband.study.fields.text import LongText, Text
from proband.study.forms.view import ActionButton, ActionView, ChatLine, FormData
from proband.study.steps.base import seconds
from proband.study.text.language import Language
from proband.study.text.markdown import simple_html
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function
from proband.study.units import Player, Unit

_SILENCE_SECONDS = 45


class Chat(Action):
    """Lets the players who share a page write messages to each other, or to a language model.

    The player's group shares the chat:

        Match(2),
        Page("discuss", "Agree on a plan.", Chat("talk", label="Your message")),

    Each message is a record, which your code reads with `group.records("talk")`. If the page has
    `per="session"`, or the player is in no group, the whole session shares the chat, and the
    messages are in `session.records("talk")`. `show_typing=False` hides who is typing.

    With `agent`, the name of one of the study's `LLM`s, that model takes part without a seat:

        Page("advice", Chat("talk", agent="adviser"), timeout=300)

    Someone who is in no group then has the chat to themselves, and its messages are in
    `player.records("talk")`. These keywords are only for a chat with a model:

        shown_as    the name that people see beside the model's messages
        opening     a fixed first message
        background  a text that the model gets as a quotation, such as an earlier answer
        min_turns   how many messages a person must send before they can go on
        max_turns   how many they may send
        private     True gives each member of a group a chat of their own
        silence     in a group, the seconds without a message after which the model is asked
    """

    default_name = "assistant"
    """The key of the message that names the model unless `shown_as` does."""

    def __init__(
        self,
        name: str,
        *,
        label: Label | None = None,
        show_if: ValueOrFunction = True,
        show_typing: bool = True,
        agent: str | None = None,
        shown_as: Label | None = None,
        opening: Label | None = None,
        background: Label | None = None,
        min_turns: ValueOrFunction = 0,
        max_turns: ValueOrFunction = None,
        private: bool = False,
        silence: Any = _SILENCE_SECONDS,
    ) -> None:
        box, longest = (LongText, limits.MODEL_CHAT_CHARS) if agent else (Text, limits.CHAT_CHARS)
        text = box("text", label or "", max=longest)
        super().__init__(name, lambda player, text: None, text, show_if=show_if)
        self.agent, self.private, self.show_typing = agent, private, show_typing
        self.shown_as, self.opening, self.background = shown_as, opening, background
        self.min_turns, self.max_turns = min_turns, max_turns
        if agent is not None and not (agent and isinstance(agent, str)):
            raise self.error(
                f"{self} needs an agent's name for agent=.\n"
                'Write agent="adviser", and Study(..., agents={"adviser": LLM()}).'
            )
        for_model = shown_as, opening, background, min_turns, max_turns, private
        if not agent and (any(for_model) or silence != _SILENCE_SECONDS):
            raise self.error(
                f"{self} has a keyword that is only for a chat with a language model.\n"
                "Give it agent=, or keep only label=, show_if= and show_typing=."
            )
        for spec in filter(is_function, (shown_as, opening, background, min_turns, max_turns)):
            self.require_function(spec, "an argument that varies", "player")
        with self.reporting_errors():
            self.silence = None if silence is None else seconds(silence)
            _turns(*(None if is_function(one) else one for one in (min_turns, max_turns)))

    def __str__(self) -> str:
        return f'chat "{self.name}"'

    def is_private_for(self, player: Player) -> bool:
        """Return True if this player has the chat and its model to themselves."""
        return bool(self.agent) and (self.private or player.member is None)

    def audience(self, player: Player, shared: Unit) -> Unit:
        if not self.agent:
            return shared
        return player if self.is_private_for(player) else player.group

    def is_shown(self, renderer: Renderer) -> bool:
        return bool(super().rows(renderer))

    def conversation(self, renderer: Renderer) -> Conversation:
        """Return what has been written in the player's chat with the model, in this round."""
        player = renderer.player
        return renderer.source.conversation(self.audience(player, player), self.name)

    def rows(self, renderer: Renderer) -> dict[str, Any]:
        rows = super().rows(renderer)
        is_over = rows and self.agent and self._is_over(self.conversation(renderer), renderer)
        return {} if is_over else rows

    def refusal(self, renderer: Renderer) -> str | None:
        is_busy = self.is_private_for(renderer.player) and self.conversation(renderer).awaits_reply
        return renderer.language.message("chat_wait") if is_busy else None

    def hold(self, renderer: Renderer) -> str | None:
        has_hold = self.agent and self.is_shown(renderer)
        return self._hold(self.conversation(renderer), renderer) if has_hold else None

    def view(self, typed: FormData, renderer: Renderer, shared: Unit) -> ActionView | None:
        if not self.is_shown(renderer):
            return None
        view, say = super().view(typed, renderer, shared), renderer.language.message
        offers = (
            tuple(_as_message_box(one, renderer.language) for one in view.offers) if view else ()
        )
        player = renderer.player
        is_group = self.audience(player, shared) not in (player, player.session)
        if not self.agent:
            rows = renderer.source.last_records(shared, self.name, limits.CHAT_LINES_SHOWN)
            lines = self._lines([Message.from_row(*row) for row in rows], renderer)
            return ActionView(
                self.name, offers, (*lines,), shows_typing=is_group and self.show_typing
            )
        talk = self.conversation(renderer)
        messages = talk.messages[-limits.CHAT_LINES_SHOWN :] if is_group else talk.messages
        is_busy, hold = not is_group and talk.awaits_reply, self._hold(talk, renderer)
        note = say("chat_slow") if talk.is_slow else hold or ""
        return ActionView(
            self.name,
            offers,
            (*self._lines(messages, renderer, hides_repeats=is_group),),
            shows_typing=is_group and self.show_typing,
            model=self._model_name(renderer),
            draft=simple_html(talk.draft),
            turn=talk.turn,
            is_busy=is_busy,
            holds=bool(hold),
            note=note or ("" if offers or is_busy or is_group else say("chat_over")),
        )

    def perform(
        self, player: Player, shared: Unit, answers: Mapping[str, Any], timer: CodeTimer
    ) -> str | None:
        who = {"sender": player.number, "member": player.member, "role": player.role}
        # To a whole session, a seat's number would name several people.
        if shared == player.session:
            who |= {"member": None, "role": None}
        shared.record(self.name, **who, text=answers["text"], **self.answer_columns(player))
        return None

    def fixed_message(self, talk: Conversation, renderer: Renderer) -> str | None:
        """Return the message that the model's side sends now without asking the model, if any."""
        with self.reporting_errors():
            return None if talk.messages else renderer.words(self.opening)

    def instruction(self, talk: Conversation, renderer: Renderer) -> str:
        """Return what the model is told about its next message, besides its persona."""
        return ""

    def reply_columns(self, talk: Conversation) -> dict[str, Any]:
        """Return further columns for the record of the model's next message."""
        return {}

    def answer_columns(self, player: Player) -> dict[str, Any]:
        """Return further columns for the record of the player's next message."""
        return {}

    def variables(self) -> Iterable[Variable]:
        """Return the codebook's entries for what a chat with a model sets."""
        labels = {
            "turns": "Messages that they wrote in the chat",
            "slow": "Whether they were told that a reply was slow in the chat",
            "failed": "Whether a reply failed in the chat",
        }
        return [
            Variable(f"{self.name}__{part}", f"chat_{part}", f"{label} {self.name}")
            for part, label in labels.items()
        ]

    def texts(self) -> Iterable[ValueOrFunction]:
        return tuple(filter(None, (self.shown_as, self.opening, self.background)))

    def dynamic_arguments(self) -> Iterable[ValueOrFunction]:
        return (*super().dynamic_arguments(), self.min_turns, self.max_turns)

    def turn_limits(self, renderer: Renderer) -> tuple[int, int | None]:
        """Return the least and the most messages that this player sends."""
        with self.reporting_errors():
            least, most = _turns(renderer.value(self.min_turns), renderer.value(self.max_turns))
        is_private = self.is_private_for(renderer.player)
        return least, most or (limits.MODEL_CHAT_TURNS if is_private else None)

    def _is_over(self, talk: Conversation, renderer: Renderer) -> bool:
        """Return True if the player can send no more messages."""
        most = self.turn_limits(renderer)[1]
        if most and talk.written_by(renderer.player.number) >= most:
            return True
        return self.is_private_for(renderer.player) and self._has_run_out(talk)

    def _has_run_out(self, talk: Conversation) -> bool:
        return any(message.problem == ReplyProblem.LIMIT for message in talk.messages)

    def _lets_go(self, talk: Conversation) -> bool:
        """Return True if the model's trouble lets people go on before their least turns."""
        return talk.has_failed or talk.is_slow

    def _hold(self, talk: Conversation, renderer: Renderer) -> str | None:
        player, say = renderer.player, renderer.language.message
        if self._lets_go(talk):
            return None
        left = self.turn_limits(renderer)[0] - talk.written_by(player.number)
        if left > 0:
            return say("chat_more", number=left)
        # The last required message counts once it has its reply. An agent waits for every reply.
        must_wait = left == 0 or player.kind != "human"
        is_busy = self.is_private_for(player) and talk.awaits_reply
        return say("chat_wait") if is_busy and must_wait else None

    def _model_name(self, renderer: Renderer) -> str:
        with self.reporting_errors():
            return renderer.words(self.shown_as) or renderer.language.message(self.default_name)

    def _notice(self, message: Message, language: Language) -> str:
        """Return what people are told about a model's message that is missing or incomplete."""
        return language.message(f"chat_{message.problem}") if message.problem in FAILURES else ""

    def _lines(
        self, messages: Sequence[Message], renderer: Renderer, hides_repeats: bool = False
    ) -> Iterator[ChatLine]:
        """Yield the lines to show. With `hides_repeats`, a run of failures gets one notice."""
        language, me, last = renderer.language, renderer.player.number, ""
        model = self._model_name(renderer)
        for message in messages:
            if message.sender is not None:
                own = message.sender == me
                name = sender_name(message.member or message.sender, message.role, language)
                yield ChatLine(
                    message.id, language.message("you") if own else name, message.text, own
                )
                continue
            notice = self._notice(message, language)
            shown, last = "" if hides_repeats and notice == last else notice, notice
            if message.text or shown:
                html = simple_html(message.text)
                yield ChatLine(message.id, model, message.text, False, html, shown)


def sender_name(number: int, role: str | None, language: Language) -> str:
    """Return what others in a chat call a player, such as "Participant 2 (buyer)"."""
    name = language.message("participant", number=number)
    return f"{name} ({language.translate(role)})" if role else name


def _as_message_box(offer: ActionButton, language: Language) -> ActionButton:
    (question,) = offer.questions
    label = question.html or escape(language.message("message"))
    box = replace(question, html=label, constant=False)
    return replace(offer, html=escape(language.message("send")), questions=(box,))


def _turns(least: Any, most: Any) -> tuple[int, int | None]:
    """Check `min_turns=` and `max_turns=`, and return them."""
    for name, value, lowest in (("min_turns", least, 0), ("max_turns", most, 1)):
        is_whole = type(value) is int and lowest <= value <= limits.MODEL_CHAT_TURNS
        if not (value is None or is_whole):
            raise UsageError(
                f"has {name}={value!r:.60}.\n"
                f"Give a whole number from {lowest} to {limits.MODEL_CHAT_TURNS}."
            )
    if least and most and least > most:
        raise UsageError(
            f"asks for at least {least} messages, but allows only {most}.\nLower min_turns=."
        )
    return least or 0, most
