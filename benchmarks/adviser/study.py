"""Has one page, on which a person chats with a language model."""

from proband import LLM, Chat, Page, Study

study = Study("Advice", Page("chat", Chat("talk", agent="adviser")), agents={"adviser": LLM()})
