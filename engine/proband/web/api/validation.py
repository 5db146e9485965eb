"""Parses a request's JSON body, and validates it against its schema in `schemas.py`."""

import json
from decimal import Decimal
from typing import Any

from flask import abort, request

from proband.core.errors import ProbandError, did_you_mean
from proband.web.api.schemas import SCHEMAS

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, Decimal),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def body(schema: str) -> dict[str, Any]:
    """Return the request's body, or raise an error unless it fits `SCHEMAS[schema]`."""
    try:
        # Read to the end first, so that a slow sender never holds the write lock.
        data = json.loads(request.get_data() or "{}", parse_float=Decimal, parse_constant=int)
        # JSON can spell half a surrogate pair, which could not be stored. Encoding it fails.
        json.dumps(data, default=str, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        abort(400, "The body is not JSON.")
    _validate(data, SCHEMAS[schema], "The body")
    return dict(data)


def idempotency_key() -> str | None:
    return request.headers.get("Idempotency-Key")


def _validate(value: Any, schema: dict[str, Any], name: str) -> None:
    """Raise an error if `value` does not fit `schema`. The message calls the value `name`.

    It knows only the few keywords that our schemas use. A misspelt key is refused, never ignored.
    """
    kinds = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", [])
    if kinds and not any(type(value) in _TYPES[kind] for kind in kinds):
        raise ProbandError(f"{name} must be of the type {' or '.join(kinds)}.")
    if "enum" in schema and value not in schema["enum"]:
        raise ProbandError(f"{name} must be one of: {', '.join(schema['enum'])}.")
    for item in value if "items" in schema else ():
        _validate(item, schema["items"], f"Each of {name}")
    if kinds == ["object"]:
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        for key in set(schema.get("required", ())) - value.keys():
            raise ProbandError(f'{name} lacks "{key}".')
        for key, part in value.items():
            if key not in known and others is False:
                hint = did_you_mean(key, known, f"It takes: {', '.join(known)}.")
                raise ProbandError(f'{name} cannot have "{key[:80]}".{hint}')
            _validate(part, known.get(key, others), f'"{key[:80]}"')
