"""Runs a study's own `report` function on a snapshot of the session.

This is the only module in `export` that needs the study's code.
"""

from collections.abc import Mapping
from typing import Any

from proband.core.errors import InfrastructureError, ProbandError, UsageError, as_study_error
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled
from proband.export.throttle import Throttle
from proband.runtime.context import NOWHERE, SessionContext
from proband.runtime.variables.access import StudyData
from proband.runtime.variables.players import PlayerAccess
from proband.runtime.variables.values import VariableAccess
from proband.study.reports import linked
from proband.study.reports.charts import Chart
from proband.study.reports.compare import Compare
from proband.study.units import Session

ReportBlock = str | Chart | Compare | list[Mapping[str, Any]]
"""One part of a report: a text, a chart, a comparison, or a table as a list of rows."""


class _ThrottledVariables(VariableAccess):
    """Pauses now and then, so that a report that reads everyone's values holds up no request."""

    def __init__(self, ctx: SessionContext, throttle: Throttle) -> None:
        super().__init__(ctx, 0, NOWHERE, writable=False)
        self._throttle = throttle

    def _value(self, unit: str, name: str) -> Any:
        self._throttle.pause()
        return super()._value(unit, name)


class _ReportData(StudyData):
    """Supplies the data behind the `session` that a report gets, including exported tables."""

    def __init__(self, ctx: SessionContext, sessions: SessionSet) -> None:
        super().__init__(ctx, 0, NOWHERE)
        self._sessions = sessions
        self._variables = _ThrottledVariables(ctx, sessions.throttle)

    @property
    def variables(self) -> VariableAccess:
        self._require_one_session("a variable of the session")
        return super().variables

    @property
    def players(self) -> PlayerAccess:
        self._require_one_session("session.players")
        return super().players

    @property
    def settings(self) -> Mapping[str, Any]:
        if self._sessions.varied_settings:
            self._require_one_session("session.settings")
        return super().settings

    def _require_one_session(self, what: str) -> None:
        if self._sessions.is_pooled:
            raise UsageError(
                f"reads {what}, which differs from one session to the next.\n"
                "To report on several sessions together, use only session.table()."
            )

    def table(self, shape: str) -> list[dict[str, Any]]:
        try:
            return pooled.table(self._sessions, shape)
        except InfrastructureError:
            raise
        except ProbandError as error:
            raise UsageError(f"asks for a table that does not exist. {error}") from None


def run_report(ctx: SessionContext, sessions: SessionSet | None = None) -> dict[str, ReportBlock]:
    """Run the study's report and return its blocks by title, or {} if it has no report.

    It covers `sessions`, by default that of `ctx`. Raises StudyError if the report fails or does
    not return a dict.
    """
    study = ctx.plan.study
    if study.report is None:
        return {}
    sessions = sessions or SessionSet(ctx.tx, [ctx.session.name])
    try:
        with linked.attributes_in(sessions.codebook):
            blocks = study.report(Session(_ReportData(ctx, sessions)))
        if not isinstance(blocks, Mapping):
            raise UsageError(
                f"returned {blocks!r:.60}.\n"
                "Return a dict from titles to texts, Charts, Compares, or tables as lists of dicts."
            )
        return {str(title): _block(block) for title, block in blocks.items()}
    except InfrastructureError:
        raise
    except Exception as error:
        raise as_study_error(error, "The report", study.where)  # noqa: B904 (it sets the cause)


def _block(block: Any) -> ReportBlock:
    """Convert one value that a report returned to a block. A dict becomes a table of one row."""
    if isinstance(block, Mapping):
        return [block]
    if isinstance(block, list | tuple) and all(isinstance(row, Mapping) for row in block):
        return list(block)
    return block if isinstance(block, Chart | Compare) else str(block)
