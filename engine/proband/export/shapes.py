"""The shapes by name."""

from collections.abc import Callable

from proband.export import lists, people
from proband.export.source import Sheet, Snapshot
from proband.study.errors import ProbandError, did_you_mean

SHAPES: dict[str, Callable[[Snapshot], Sheet]] = {
    "wide": people.wide,
    "long": people.long,
    "answers": lists.answers,
    "payments": lists.payments,
    "log": lists.log,
}


def sheet(snapshot: Snapshot, shape: str) -> Sheet:
    """Its rows must be read while the snapshot's transaction is open."""
    if shape.startswith("records:"):
        return lists.records(snapshot, shape.removeprefix("records:"))
    if shape not in SHAPES:
        cure = did_you_mean(shape, SHAPES, f"Use one of: {', '.join(SHAPES)}, records:NAME.")
        raise ProbandError(f'There is no shape "{shape}".{cure}')
    return SHAPES[shape](snapshot)
