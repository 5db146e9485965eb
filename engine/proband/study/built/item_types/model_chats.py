"""Defines the builder's items in which one person talks with a language model."""

from typing import Any

from proband.study.builder_options import SECONDS, Argument, BuilderForm
from proband.study.built.calls import ConstructorCall
from proband.study.built.item_types.shortcuts import add_model
from proband.study.built.items import Item, composes
from proband.study.chats.chat import Chat
from proband.study.chats.interview import Interview
from proband.study.steps.page import Page

_TITLE = Argument("title", "Heading", "label")
_BACKGROUND = Argument(
    "background",
    "What the model is told about the person",
    "text",
    "It gets this as a quotation. Put earlier answers here, such as {{ player.reason }}.",
    rare=True,
)
_MODEL = (
    Argument("model", "Model", "line", "If empty, the server's PROBAND_MODEL.", rare=True),
    Argument("temperature", "Temperature", "number", rare=True),
)


def _persona(start: str) -> Argument:
    hint = "People do not see them. They may hold a treatment's text, such as {{ player.story }}."
    return Argument("persona", "Instructions for the model", "text", hint, start)


def _given(item: Item, *names: str) -> dict[str, Any]:
    return {name: item[name] for name in names}


@composes(
    "ModelChat",
    "step",
    BuilderForm(
        "Chat with a model",
        Argument("name", "Name in the data", "variable", start="talk", needed=True),
        _TITLE,
        Argument("text", "Text above the chat", "text", start="Chat with a language model."),
        _persona("Be friendly, and answer in two or three sentences."),
        Argument("shown_as", "Name shown for the model", "label", "If empty, Assistant."),
        Argument("opening", "Its first message", "text", "If empty, the person begins."),
        Argument("min_turns", "Messages that a person must send", "whole"),
        Argument("max_turns", "Messages that they may send", "whole"),
        _BACKGROUND,
        SECONDS,
        *_MODEL,
        about="Lets each person chat with a language model of their own.",
    ),
)
def _model_chat(item: Item) -> ConstructorCall:
    options = _given(item, "shown_as", "opening", "background", "min_turns", "max_turns")
    chat = item.call(Chat, item["name"], agent=add_model(item), private=True, **options)
    content = filter(None, [item["text"], chat])
    return item.call(Page, item["name"], *content, **_given(item, "title", "timeout"))


@composes(
    "Interview",
    "step",
    BuilderForm(
        "Interview by a model",
        Argument("name", "Name in the data", "variable", start="interview", needed=True),
        _TITLE,
        Argument("text", "Text above the interview", "text"),
        Argument(
            "topics",
            "Topics",
            "lines",
            "One on each line, in order. Only the model sees them.",
            ["What they think of this study"],
            needed=True,
        ),
        Argument("questions", "Questions on each topic", "whole", default=3),
        Argument("opening", "First question", "text", "If empty, it asks if they are ready."),
        _persona("You are a friendly researcher."),
        Argument("closing", "Last message", "text", rare=True),
        Argument(
            "shown_as", "Name shown for the model", "label", "If empty, Interviewer.", rare=True
        ),
        Argument(
            "min_turns", "Answers that a person must give", "whole", "If empty, all.", rare=True
        ),
        _BACKGROUND,
        SECONDS,
        *_MODEL,
        about="Lets a language model ask each person follow-up questions on your topics.",
    ),
)
def _interview(item: Item) -> ConstructorCall:
    texts = _given(item, "title", "opening", "closing", "shown_as", "background")
    return item.call(
        Interview,
        item["name"],
        *filter(None, [item["text"]]),
        agent=add_model(item),
        **_given(item, "topics", "questions", "min_turns", "timeout"),
        **texts,
    )
