"""Asks each of a study's models for one word, to find out whether it can be reached."""

from dataclasses import replace

from proband.agents.endpoints.client import ModelClient
from proband.agents.endpoints.provider import STREAMING, ModelRequest
from proband.agents.llm.settings import ModelSettings, build_request, default_model
from proband.core.errors import ProbandError
from proband.study.agents import LLM
from proband.study.loading.plan import Plan
from proband.study.text.renderer import is_function

_QUESTION = [{"role": "user", "content": "Reply with the one word: ready"}]
_MOST_SECONDS = 15


def try_models(plan: Plan) -> str:
    """Return a sentence on each model's reply. Raise an error that says what is wrong with one.

    Nothing is logged. Agents that differ only in their persona share one request.
    """
    in_chats = {chat.agent for page in plan.pages.values() for chat in page.model_chats}
    sentences: dict[str, str] = {}
    for name, llm in plan.models.items():
        request = _request(llm, streams=name in in_chats)
        if request.cache_key not in sentences:
            sentences[request.cache_key] = _ask(name, request)
    return " ".join(dict.fromkeys(sentences.values()))


def _request(llm: LLM, streams: bool) -> ModelRequest:
    """Return the request for a model. What varies by player is left to its default."""
    model, temperature = (None if is_function(one) else one for one in (llm.model, llm.temperature))
    settings = ModelSettings(llm, "", str(model or default_model()), temperature, False)
    request = build_request(settings, _QUESTION, None, "connection")
    parameters = {**(STREAMING if streams else {}), **request.parameters}
    return replace(request, parameters=parameters, timeout=min(llm.timeout, _MOST_SECONDS))


def _ask(name: str, request: ModelRequest) -> str:
    pieces: list[str] = []

    def on_text(text: str) -> bool:
        pieces.append(text)
        return True

    attempt = ModelClient(1).call(request, lambda *_: True, on_text, patience=0)[-1]
    if attempt.failure:
        raise ProbandError(f'The agent "{name}" cannot be asked. {attempt.failure.problem}')
    if attempt.reply and (attempt.reply.note or not attempt.reply.text.strip()):
        reason = attempt.reply.note or "If the model thinks before it writes, raise max_tokens=."
        raise ProbandError(f'The agent "{name}" was reached, but gave no whole reply.\n{reason}')
    is_blocked = "stream" in request.parameters and not pieces
    return (
        f'For the agent "{name}", "{request.model}" answered in {attempt.seconds:.1f} s.'
        + " It does not stream, so a chat's replies will appear all at once." * is_blocked
    )
