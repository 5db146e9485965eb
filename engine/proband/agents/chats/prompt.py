"""Writes the prompt for a model's turn in a chat, and reads what people may see of its reply.

Only the author's persona and Proband's own instructions go into the system message. What people
have written is in the other messages, and in a group it is also in quotation marks.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from proband.agents.endpoints.provider import count_prompt_tokens
from proband.agents.endpoints.responses import storable
from proband.agents.llm.questionnaire import quote
from proband.agents.llm.reply_parser import without_thoughts
from proband.agents.llm.settings import ModelSettings
from proband.core import limits
from proband.runtime.chats.model_chat import ModelChat
from proband.runtime.variables.masking import personal_text_mask
from proband.store import codec
from proband.store.events import ERASED, Event
from proband.study.chats.chat import sender_name
from proband.study.chats.conversation import Message

_PASS = "[PASS]"
_PASSES = re.compile(r"""["'*`\s]*(\[pass\]|pass\W*\Z)""", re.IGNORECASE)
_MAY_PASS = re.compile(r"""["'*`\s]*\[?(p|pa|pas|pass)?""", re.IGNORECASE)
_MAY_BE_TAG = re.compile(r"</?[a-z]*\Z", re.IGNORECASE)


@dataclass(frozen=True)
class ChatPrompt:
    """Holds what is logged of a chat's prompt. It names the messages, and does not repeat them."""

    chat: str
    system: str
    start: str
    """The text before the first message: any background, and a note that the chat begins."""
    end: str = ""
    """A note after the last message."""
    lines: tuple[int, ...] = ()
    """The event numbers of the messages."""
    masked: Mapping[str, str] = field(default_factory=dict)
    """By event number, the text that the model got for a message that holds a personal answer."""
    speakers: Mapping[str, str] = field(default_factory=dict)
    """In a group, each player's name by their number."""
    turn: int = 1

    def to_payload(self) -> dict[str, Any]:
        return {
            "system": self.system,
            "page": self.start,
            "request": self.end,
            "try": self.turn,
            "in_call": True,
            "memory": [],
            "chat": self.chat,
            "lines": list(self.lines),
            "masked": dict(self.masked),
            "speakers": dict(self.speakers),
        }

    def messages(self, lines: Sequence[Message]) -> list[dict[str, str]]:
        """Return the whole prompt. Its roles alternate, as many chat templates demand."""
        parts = [("user", self.start)]
        for line in (line for line in lines if line.id in self.lines):
            text = self.masked.get(str(line.id), line.text)
            if name := self.speakers.get(str(line.sender)):
                text = f"{name}: {quote(text)}"
            parts.append(("assistant" if line.sender is None else "user", text))
        chat = [{"role": "system", "content": self.system}]
        for role, text in (part for part in (*parts, ("user", self.end)) if part[1]):
            if chat[-1]["role"] == role:
                chat[-1]["content"] += f"\n\n{text}"
            else:
                chat.append({"role": role, "content": text})
        return chat


def logged_messages(p: Mapping[str, Any], event_of: Callable[[int], Event]) -> list[dict[str, str]]:
    """Put the prompt of a chat's `sent` or `prompted` event together again."""
    if "masked" not in p:  # An erasure has taken out what the model got.
        return [{"role": "system", "content": ERASED}]
    texts = p["system"], p["page"], p["request"]
    prompt = ChatPrompt(p["chat"], *texts, tuple(p["lines"]), p["masked"], p["speakers"])
    rows = ((seq, event_of(seq).payload.get("row", {})) for seq in prompt.lines)
    return prompt.messages([Message.from_row(seq, codec.decode(row)) for seq, row in rows])


def write(
    found: ModelChat, settings: ModelSettings, forgotten: int, is_silent: bool
) -> tuple[ChatPrompt, list[dict[str, str]]]:
    """Return the prompt for the model's next turn, as it is logged and as it is sent.

    The messages before the event `forgotten` are left out. `is_silent` says that the model is asked
    because nobody has written.
    """
    chat, talk, renderer = found.chat, found.conversation(), found.renderer()
    language, say = renderer.language, renderer.language.message
    mask = personal_text_mask(found.ctx, found.host.number)
    with chat.reporting_errors():
        background = mask(renderer.words(chat.background))
    system = [
        settings.persona,
        say("prompt_chat", language=language.name),
        "" if found.is_private else say("prompt_group", word=_PASS),
        chat.instruction(talk, renderer),
    ]
    start = [background and say("prompt_background", text=quote(background)), say("prompt_begins")]
    lines = [line for line in talk.messages if line.text and line.id >= forgotten]
    # The model's own message may have come after one that it had not read, and would be the last.
    has_last_word = bool(lines) and lines[-1].sender is None
    players = (line for line in lines if line.sender is not None and not found.is_private)
    prompt = ChatPrompt(
        chat.name,
        mask("\n\n".join(filter(None, system))),
        "\n\n".join(filter(None, start)),
        say("prompt_silence") if is_silent else "…" if has_last_word else "",
        tuple(line.id for line in lines),
        {str(line.id): text for line in lines if (text := mask(line.text)) != line.text},
        {str(p.sender): sender_name(p.member or 0, p.role, language) for p in players},
        talk.turn + 1,
    )
    context = settings.llm.context
    while (
        context and len(prompt.lines) > 1 and count_prompt_tokens(prompt.messages(lines)) > context
    ):
        prompt = replace(prompt, lines=prompt.lines[len(prompt.lines) // 2 :])
    return prompt, prompt.messages(lines)


def finished_text(reply: str, may_pass: bool) -> str:
    """Return what people see of a reply. It is "" if the model stays silent."""
    text = storable(without_thoughts(reply)).replace("\0", "")[: limits.REPLY_CHARS]
    if not may_pass:
        return text
    return "" if _PASSES.match(text) else text.replace(_PASS, "").strip()


def text_so_far(reply: str, may_pass: bool) -> str:
    """Return what people see of a reply's start. What may yet turn into a mark is held back."""
    text = finished_text(_MAY_BE_TAG.sub("", reply), may_pass)
    return "" if may_pass and _MAY_PASS.fullmatch(text) else text
