"""Converts values to JSON and back, without pickle.

A type that JSON lacks gets a tag. For example, Decimal("1.5") becomes {"$": "decimal", "v": "1.5"}.
"""

import base64
import dataclasses
import datetime as dt
import json
import math
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from proband.core import custom_types, limits
from proband.core.errors import UsageError
from proband.study.units import Unit

_to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def dumps(value: Any) -> str:
    """Return compact JSON. Most answers are numbers or flags, which need no encoder set up."""
    if type(value) is bool:
        return "true" if value else "false"
    return str(value) if type(value) is int else _to_json(value)


loads = json.JSONDecoder().decode
_scan = json.JSONDecoder().raw_decode

_BASES: dict[type, Callable[[Any], Any]] = {
    str: "".join,
    int: int,
    float: float,
    list: list,
    dict: dict,
}
_FACTORIES = {cls.__name__: cls for cls in (int, float, list, dict, set, str, Decimal)}

# A rule has a type, its tag, a function that turns a value into simpler values, and its inverse.
_Rule = tuple[type, str, Callable[[Any], Any], Callable[[Any], Any]]
_RULES: tuple[_Rule, ...] = (
    (float, "float", repr, float),
    (int, "int", hex, lambda v: int(v, 16)),
    (Decimal, "decimal", str, Decimal),
    (Fraction, "fraction", lambda f: [f.numerator, f.denominator], lambda v: Fraction(*v)),
    (complex, "complex", lambda c: [c.real, c.imag], lambda v: complex(*v)),
    (bytes, "bytes", lambda b: base64.b64encode(b).decode(), base64.b64decode),
    (bytearray, "bytearray", bytes, bytearray),
    (UUID, "uuid", str, UUID),
    (range, "range", lambda r: [r.start, r.stop, r.step], lambda v: range(*v)),
    (dt.datetime, "datetime", lambda t: _encode_datetime(t), lambda v: _decode_datetime(*v)),
    (dt.date, "date", dt.date.isoformat, dt.date.fromisoformat),
    (dt.time, "time", dt.time.isoformat, dt.time.fromisoformat),
    (
        dt.timedelta,
        "timedelta",
        lambda t: [t.days, t.seconds, t.microseconds],
        lambda v: dt.timedelta(*v),
    ),
    (tuple, "tuple", list, tuple),
    (set, "set", lambda s: _sorted_members(s), lambda v: set(map(_hashable, v))),
    (frozenset, "frozenset", lambda s: _sorted_members(s), lambda v: frozenset(map(_hashable, v))),
    (deque, "deque", lambda d: [list(d), d.maxlen], lambda v: deque(*v)),
    (Counter, "counter", dict, Counter),
    (OrderedDict, "ordered", dict, OrderedDict),
    (
        defaultdict,
        "default",
        lambda d: _encode_defaultdict(d),
        lambda v: defaultdict(_FACTORIES[v[0]], v[1]),
    ),
    (dict, "dict", lambda d: [list(pair) for pair in d.items()], lambda v: _from_pairs(v)),
)
_BY_TYPE = {rule[0]: rule for rule in _RULES}
_BY_TAG = {rule[1]: rule for rule in _RULES}


def encode(value: Any, depth: int = 0) -> Any:
    """Return the value as data that JSON can hold. Raise `UsageError` if it has no such form."""
    cls = type(value)
    if value is None or cls is str or cls is bool:
        return value
    if (cls is int and value.bit_length() < 1024) or (cls is float and math.isfinite(value)):
        return value
    if depth > limits.VALUE_DEPTH:
        raise UsageError(
            f"stores a value that contains itself or is nested more than {limits.VALUE_DEPTH} "
            "deep.\nStore a value with fewer levels."
        )
    if cls is list:
        return [encode(part, depth + 1) for part in value]
    if cls is dict and "$" not in value and all(type(key) is str for key in value):
        return {key: encode(part, depth + 1) for key, part in value.items()}
    if rule := _BY_TYPE.get(cls):
        simpler = rule[2](value)
        if type(simpler) is list:
            return {"$": rule[1], "v": [encode(part, depth + 1) for part in simpler]}
        return {"$": rule[1], "v": encode(simpler, depth)}
    tag, name, simpler = _encode_custom(value)
    return {"$": tag, "t": name, "v": encode(simpler, depth + 1)} if tag else encode(simpler, depth)


def decode(data: Any, plain: bool = False) -> Any:
    """Return the value that `encode` turned into this data.

    A value of one of the author's own types stays plain data if `plain` is set or its type is
    unknown.
    """
    if type(data) is list:
        return [decode(part, plain) for part in data]
    if type(data) is not dict:
        return data
    if "$" not in data:
        return {key: decode(part, plain) for key, part in data.items()}
    tag, value = data["$"], decode(data.get("v"), plain)
    if rule := _BY_TAG.get(tag):
        return rule[3](value)
    return value if plain else _decode_custom(tag, data.get("t", ""), value)


def to_text(value: Any) -> str:
    return dumps(encode(value))


def from_text(text: str, plain: bool = False) -> Any:
    value = _scan(text, 0)[0]
    return decode(value, plain) if text[0] in "[{" else value


def from_texts(texts: Iterable[str], plain: bool = True) -> list[Any]:
    """Decode many values. This is several times quicker than one by one."""
    joined = ",".join(texts)
    values: list[Any] = loads(f"[{joined}]")
    return decode(values, plain) if '"$"' in joined else values


def _encode_custom(value: Any) -> tuple[str, str, Any]:
    """Return the tag, the type's name and simpler data for a value that no rule covers."""
    cls = type(value)
    for conversion in filter(None, map(custom_types.conversions.get, cls.__mro__)):
        return "own", conversion.name, conversion.encode(value)
    if isinstance(value, Enum):
        return "enum", custom_types.class_name(cls), value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return "dataclass", custom_types.class_name(cls), fields
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return "namedtuple", custom_types.class_name(cls), value._asdict()
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and not value.dtype.names:
        if isinstance(value, numpy.ndarray):
            return "ndarray", f"{value.dtype.str} {dumps(value.shape)}", value.tolist()
        if not isinstance(value.item(), numpy.generic):
            return "numpy", value.dtype.str, value.item()
    for base in filter(lambda base: isinstance(value, base), _BASES):
        return "", "", _BASES[base](value)
    if isinstance(value, Unit):
        raise UsageError(
            f"stores {value!r} itself.\nStore its number instead, as in player.number."
        )
    raise UsageError(
        f"stores a {cls.__name__}, which Proband cannot store.\n"
        "Convert it, as with list(...), or register its type with register_type(...)."
    )


def _decode_custom(tag: str, name: str, value: Any) -> Any:
    """Rebuild a value that `_encode_custom` encoded, or return its plain data if that fails."""
    if tag == "own" and name in custom_types.conversions_by_name:
        return custom_types.conversions_by_name[name].decode(value)
    if tag in ("numpy", "ndarray"):
        return _from_numpy(name, value)
    cls = custom_types.find_class(name) if tag in ("enum", "dataclass", "namedtuple") else None
    if cls is None:
        return value
    try:
        if tag == "enum":
            return cls(value)
        return cls(**value) if tag == "namedtuple" else _from_fields(cls, value)
    except (TypeError, ValueError):
        return value  # The class has been edited since, and no longer fits.


def _from_fields(cls: Any, values: dict[str, Any]) -> Any:
    # Skip __init__, because __post_init__ has already been applied to these values.
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in values:
            value = values[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        elif (value := field.default) is dataclasses.MISSING:
            raise TypeError(field.name)
        object.__setattr__(instance, field.name, value)
    return instance


def _from_numpy(name: str, value: Any) -> Any:
    try:
        import numpy
    except ImportError:
        return value
    dtype, _, shape = name.partition(" ")
    array = numpy.array(value, dtype)
    return array.reshape(loads(shape)) if shape else array[()]


def _sorted_members(members: Any) -> list[Any]:
    """Sort a set's members, so that equal sets are stored alike in every process."""
    return sorted(members, key=to_text)


def _hashable(value: Any) -> Any:
    """Return the value, or its JSON text if it cannot be hashed.

    A dict's key or a set's member whose class is unknown is decoded as a dict, which has no hash.
    """
    try:
        hash(value)
    except TypeError:
        return to_text(value)
    return value


def _from_pairs(pairs: list[list[Any]]) -> dict[Any, Any]:
    return {_hashable(key): value for key, value in pairs}


def _encode_defaultdict(mapping: defaultdict[Any, Any]) -> list[Any]:
    name = getattr(mapping.default_factory, "__name__", "")
    if _FACTORIES.get(name, name) is not mapping.default_factory:
        raise UsageError(
            "stores a defaultdict whose default comes from a function that Proband cannot store.\n"
            "Convert it with dict(...)."
        )
    return [name, dict(mapping)]


def _encode_datetime(time: dt.datetime) -> list[Any]:
    return [time.isoformat(), getattr(time.tzinfo, "key", None)]


def _decode_datetime(text: str, zone: str | None) -> dt.datetime:
    time = dt.datetime.fromisoformat(text)
    try:
        return time.astimezone(ZoneInfo(zone)) if zone else time
    except KeyError:
        return time  # This machine lacks the zone; the offset still gives the right instant.
