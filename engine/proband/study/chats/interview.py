"""Defines `Interview`, the step in which a language model asks a person about given topics."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from proband.core import limits
from proband.study.chats.chat import Chat
from proband.study.chats.conversation import Conversation, Message
from proband.study.steps.page import Page
from proband.study.text.language import Language
from proband.study.text.renderer import Label, Renderer, ValueOrFunction, is_function
from proband.study.units import Player


class Interview(Page):
    """Lets a language model interview a person about each of a list of topics.

        Interview("why", agent="interviewer", topics=["What they chose and why"], questions=3)

    The model only words the questions. Proband decides which topic comes next, and when the
    interview is over. If the model fails, a fixed question stands in. The messages are in
    `player.records("why")`. Texts after the name are shown above the interview.

        agent        the name of one of the study's `LLM`s
        topics       a list of topics, or a dict that gives each its fixed question
        questions    how many questions the model asks on each topic
        opening      the fixed first question
        closing      the fixed last message
        shown_as     the name that people see beside the questions
        background   a text that the model gets as a quotation, such as an earlier answer
        min_turns    after how many answers a person may go on. By default, after the last
        title        the page's heading
        timeout      a time limit in seconds
        humans_only  True makes agents skip the interview
    """

    def __init__(
        self,
        name: str,
        *texts: Any,
        agent: str | None = None,
        topics: Sequence[Label] | Mapping[Label, Label | None] = (),
        questions: int = 3,
        opening: Label | None = None,
        closing: Label | None = None,
        shown_as: Label | None = None,
        background: Label | None = None,
        min_turns: int | None = None,
        title: Label | None = None,
        timeout: ValueOrFunction = None,
        humans_only: bool = False,
    ) -> None:
        self.name = name
        is_list = isinstance(topics, Mapping | list | tuple)
        if not (
            topics and is_list and all(t and (isinstance(t, str) or is_function(t)) for t in topics)
        ):
            raise self.error(
                f"{self} needs a list of texts for topics=.\n"
                'Write topics=["What they chose and why", "What would change it"].'
            )
        if not agent:
            raise self.error(
                f"{self} needs an agent who asks.\n"
                'Write agent="interviewer", and Study(..., agents={"interviewer": LLM()}).'
            )
        if type(questions) is not int or not 0 < questions * len(topics) < limits.MODEL_CHAT_TURNS:
            raise self.error(
                f"{self} has questions={questions!r:.60} for each of its topics.\n"
                f"Give a whole number from 1, and fewer than {limits.MODEL_CHAT_TURNS} in all."
            )
        turns = 1 + questions * len(topics)
        self.chat = InterviewChat(
            name,
            agent=agent,
            shown_as=shown_as,
            opening=opening,
            background=background,
            min_turns=turns if min_turns is None else min_turns,
            max_turns=turns,
            private=True,
        )
        fixed = topics if isinstance(topics, Mapping) else {}
        self.chat.topics = [(topic, fixed.get(topic)) for topic in topics]
        self.chat.questions, self.chat.closing = questions, closing
        options = {"title": title, "timeout": timeout, "humans_only": humans_only}
        super().__init__(name, *texts, self.chat, **options)

    def __str__(self) -> str:
        return f'interview "{self.name}"'


class InterviewChat(Chat):
    """Holds an interview's topics, and works out from the number of answers what comes next."""

    default_name = "interviewer"
    topics: Sequence[tuple[Label, Label | None]] = ()
    """Each topic, with the question that stands in for the model's."""
    questions = 1
    closing: Label | None = None

    def __str__(self) -> str:
        return f'interview "{self.name}"'

    def fixed_message(self, talk: Conversation, renderer: Renderer) -> str | None:
        topic, say = self._topic(talk), renderer.language.message
        with self.reporting_errors():
            if not talk.messages:
                return renderer.words(self.opening) or say("interview_opening")
            if talk.awaits_reply and topic is None:
                return renderer.words(self.closing) or say("interview_closing")
            if topic is None or not talk.messages[-1].problem:
                return None
            fixed = renderer.words(self.topics[topic - 1][1])
        is_new = fixed and all(message.text != fixed for message in talk.messages)
        return fixed if is_new else say("interview_fallback")

    def instruction(self, talk: Conversation, renderer: Renderer) -> str:
        with self.reporting_errors():
            topic = renderer.words(self.topics[(self._topic(talk) or 1) - 1][0])
        return renderer.language.message("prompt_interview", topic=topic)

    def reply_columns(self, talk: Conversation) -> dict[str, Any]:
        return {"topic": self._topic(talk)}

    def answer_columns(self, player: Player) -> dict[str, Any]:
        return {"topic": player.records(self.name)[-1].get("topic")}

    def texts(self) -> Iterable[ValueOrFunction]:
        listed = (text for pair in self.topics for text in pair)
        return tuple(filter(None, (*super().texts(), *listed, self.closing)))

    def _topic(self, talk: Conversation) -> int | None:
        """Return the number of the next question's topic, or None for the opening and closing."""
        answers = sum(message.sender is not None for message in talk.messages)
        number = (answers - 1) // self.questions + 1
        return number if 1 <= number <= len(self.topics) else None

    # A fixed question makes up for any failure, so none ends the interview or needs a notice.

    def _has_run_out(self, talk: Conversation) -> bool:
        return False

    def _lets_go(self, talk: Conversation) -> bool:
        return False

    def _notice(self, message: Message, language: Language) -> str:
        return ""
