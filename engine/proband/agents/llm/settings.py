"""This module works out which model a player uses, and with which persona and parameters."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proband.agents.endpoints.provider import OPENAI, Endpoint, ModelRequest
from proband.core.errors import UsageError
from proband.core.numbers import to_decimal
from proband.core.position import Position
from proband.runtime.context import SessionContext
from proband.runtime.variables.masking import MaskedData, ModelData
from proband.store.queries.state import PlayerState
from proband.study.agents import LLM
from proband.study.loading.plan import Plan
from proband.study.text.renderer import is_function


@dataclass(frozen=True)
class ModelSettings:
    """Holds the arguments of an `LLM`, evaluated for one player."""

    llm: LLM
    persona: str
    model: str
    temperature: float | None
    reasons: bool


def model_settings(
    ctx: SessionContext, llm: LLM, player: PlayerState, at: Position, in_chat: bool = False
) -> ModelSettings:
    """Evaluate the arguments of `llm`, which may be functions of the player.

    With `in_chat`, the model talks to that player, and so gets none of their personal answers.
    """
    data = (MaskedData if in_chat else ModelData)(ctx, player.number, at)
    cell = ctx.cell(player.cell)
    renderer = data.renderer()
    with llm.reporting_errors():
        persona = data.render_plain_text(lambda: renderer.plain_text(llm.persona))
        model, temperature = renderer.value(llm.model), renderer.value(llm.temperature)
        # A simulation's model and temperature override those of the agents that it simulates.
        # Any other model, such as a partner or a judge, takes them only if it sets none itself.
        is_simulated = (
            bool(player.simulated)
            and ctx.plan_of(player.number).study.agents.get(player.agent or "") is llm
        )
        if cell and cell.model and (is_simulated or not model):
            model = cell.model
        if cell and cell.temperature is not None and (is_simulated or temperature is None):
            temperature = cell.temperature
        if isinstance(temperature, str) or (temperature and to_decimal(temperature) < 0):
            raise UsageError(f"has temperature={temperature!r}.\nGive a number from 0, or None.")
        return ModelSettings(
            llm,
            persona.strip(),
            str(model or default_model()),
            None if temperature is None else float(temperature),
            bool(renderer.value(llm.reasons)),
        )


def default_model() -> str:
    """Return the model for an `LLM` that names none, or "" if PROBAND_MODEL is not set."""
    return os.environ.get("PROBAND_MODEL", "").strip()


def unconnected(plan: Plan) -> list[str]:
    """Return the names of the study's `LLM` agents that lack a model or a key."""
    return [
        name
        for name, llm in plan.models.items()
        if not (is_function(llm.model) or llm.model or default_model())
        or Endpoint.of(llm).lacks_key
    ]


def build_request(
    settings: ModelSettings,
    messages: Sequence[Mapping[str, str]],
    schema: Mapping[str, Any] | None,
    replicate: str,
) -> ModelRequest:
    """Return the request for a prompt. Its seed comes from `replicate`, so a rerun repeats it."""
    endpoint = Endpoint.of(settings.llm)
    parameters: dict[str, Any] = {
        "seed": int(hashlib.sha256(replicate.encode()).hexdigest()[:7], 16)
    }
    if settings.temperature is not None:
        parameters["temperature"] = settings.temperature
    if settings.llm.max_tokens:
        # OpenAI's newer models refuse the old name, and other servers do not know the new one.
        name = "max_completion_tokens" if endpoint.name == OPENAI else "max_tokens"
        parameters[name] = settings.llm.max_tokens
    parameters |= settings.llm.parameters
    return ModelRequest(
        endpoint, settings.model, messages, parameters, schema, replicate, settings.llm.timeout
    )
