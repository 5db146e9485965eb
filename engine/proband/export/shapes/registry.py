"""Lists the shapes by name, and builds the table for a given name."""

from collections.abc import Callable

from proband.core.errors import ProbandError, did_you_mean
from proband.export.formats import statistical
from proband.export.shapes import (
    bonuses,
    codes,
    collections,
    conjoints,
    payment_runs,
    payments,
    rows,
    transcripts,
    wide_long,
)
from proband.export.snapshot import Sheet, Snapshot
from proband.study.steps.conjoint import conjoints_in

UPLOADS = "uploads"
"""The name that is given in place of a shape to get a zip of the uploaded files."""


def codebook(snapshot: Snapshot) -> Sheet:
    """Build the shape `codebook`, which has a row for each column of `wide`."""
    return codebook_for(wide_long.wide(snapshot))


def codebook_for(wide: Sheet) -> Sheet:
    names = [statistical.legal_names(wide.columns, program) for program in statistical.PROGRAMS]

    def row(column: str, *renamed: str) -> list[object]:
        described = wide.column_labels[column]
        variable, options = described.variable, described.options
        details = variable.details if variable else {}
        return [
            *(column, described.label, variable and variable.kind, variable and variable.step),
            options and {statistical.stored_as(v, options): label for v, label in options.items()},
            {key: text for key, text in details.items() if not key.startswith("row ")} or None,
            bool(variable and variable.personal),
            *renamed,
        ]

    columns = ["column", "label", "kind", "step", "values", "details", "personal", "stata", "spss"]
    return Sheet(columns, map(row, wide.columns, *names))


SHAPES: dict[str, Callable[[Snapshot], Sheet]] = {
    "wide": wide_long.wide,
    "long": wide_long.long,
    "answers": rows.answers,
    "payments": payments.payments,
    "bonuses": bonuses.bonuses,
    "payment_runs": payment_runs.payment_runs,
    "balances": payment_runs.balances,
    "transcripts": transcripts.transcripts,
    "codes": codes.codes,
    "codebook": codebook,
    "log": rows.log,
}
_NAMED_SHAPES: dict[str, Callable[[Snapshot, str], Sheet]] = {
    "records:": rows.records,
    "conjoint:": conjoints.conjoint,
    "collection:": collections.collection,
}
"""The shapes that take a name, by what stands before it."""


def require_shape(shape: str) -> None:
    """Raise ProbandError unless `shape` is in SHAPES or is like `records:NAME`."""
    if shape not in SHAPES and not shape.startswith(tuple(_NAMED_SHAPES)):
        known = [*SHAPES, *(f"{prefix}NAME" for prefix in _NAMED_SHAPES)]
        hint = did_you_mean(shape, known, f"Use one of: {', '.join(known)}.")
        raise ProbandError(f'There is no shape "{shape}".{hint}')


def sheet(snapshot: Snapshot, shape: str) -> Sheet:
    """Build a shape by name. Read its rows while the snapshot's transaction is still open."""
    require_shape(shape)
    if shape in SHAPES:
        return SHAPES[shape](snapshot)
    prefix, colon, name = shape.partition(":")
    return _NAMED_SHAPES[prefix + colon](snapshot, name)


def named_shapes(snapshot: Snapshot) -> list[str]:
    """Return the session's conjoints, collections and records, as the names of their shapes."""
    tx, session = snapshot.tx, snapshot.session.name
    return [
        *(f"conjoint:{name}" for name in conjoints_in(snapshot.codebook)),
        *(f"collection:{name}" for name in tx.claims.names(session)),
        *(f"records:{name}" for name in tx.variables.record_names(session)),
    ]
