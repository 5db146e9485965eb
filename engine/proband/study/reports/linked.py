"""Tells `Compare` which attributes of a study's conjoints are not drawn independently.

A report may filter, copy and rebuild its rows, so the rows themselves cannot carry this.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from proband.core.codebook import Codebook, Variable
from proband.study.steps.conjoint import attributes_of, conjoints_in
from proband.study.steps.conjoint_design import column_name

Linked = Mapping[str, Mapping[str, float]]
"""Attributes that `forbid` ties together, by column, with the weights of their levels if any."""

_known: ContextVar[Sequence[Linked]] = ContextVar("linked", default=())


@contextmanager
def attributes_in(codebook: Codebook, only: str | None = None) -> Iterator[None]:
    """Make the linked attributes of a codebook's conjoints known, or of the one named `only`."""
    found = [
        {
            column_name(one.label): _weights(one)
            for one in attributes_of(codebook, name)
            if one.label in names
        }
        for name, loop in conjoints_in(codebook).items()
        if only in (None, name)
        for names in json.loads(loop.details.get("linked", "[]"))
    ]
    token = _known.set(found)
    try:
        yield
    finally:
        _known.reset(token)


def linked_to(column: str, columns: Collection[str]) -> Linked | None:
    """Return the attributes that a column is linked with, itself included, if rows have them."""
    return next((one for one in _known.get() if column in one and one.keys() <= {*columns}), None)


def _weights(attribute: Variable) -> dict[str, float]:
    listed = attribute.details.get("weights")
    chances = map(float, listed.split(",")) if listed else ()
    return dict(zip(attribute.options or (), chances, strict=False))
