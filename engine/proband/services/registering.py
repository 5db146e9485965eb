"""Drafts a study's pre-registration, and records it in the sessions that are running."""

import datetime as dt
import textwrap
from collections.abc import Collection, Iterator
from contextlib import closing

from proband.core.codebook import Variable
from proband.core.encodings import decode
from proband.core.errors import ProbandError, SourceLocation, StudyError
from proband.core.ids import is_part
from proband.export.formats.text import as_text
from proband.export.results.report import run_report
from proband.export.shapes.labels import readable
from proband.runtime.context import EventWriter
from proband.runtime.sessions import lifecycle
from proband.runtime.sessions.lifecycle import SessionOptions
from proband.services.in_memory import engine_in_memory
from proband.store.database import Database
from proband.store.events import Cause
from proband.store.queries.state import SessionState
from proband.study.loading import registration
from proband.study.loading.loader import bundled
from proband.study.loading.plan import Plan
from proband.study.loading.registration import FILE_NAME, HEADING
from proband.study.reports.compare import Compare
from proband.study.steps.assign import Assign
from proband.study.steps.conjoint import attributes_of, conjoints_in

_BLANK = "[To fill in:"
_MOST_LISTED = 12
_FIRST = "the first level in sorted order"


def write_draft(plan: Plan, size: int | None, now: float) -> str:
    """Write the draft, or renew the fingerprint of an existing one. Return what was done."""
    if plan.folder.resolve() in {folder.resolve() for folder in bundled().values()}:
        raise ProbandError(
            f'"{plan.name}" comes with Proband.\n'
            f"Register a copy of it: proband new my_study --template {plan.name}"
        )
    path, files = plan.folder / FILE_NAME, {name: one.digest for name, one in plan.files.items()}
    earlier = registration.read_registration(plan.folder)
    is_outdated = path.exists() and (size or not earlier or earlier.files != files)
    if path.exists():
        text = decode(path.read_bytes(), SourceLocation(str(path))).replace("\r\n", "\n")
        text = text.rpartition(HEADING)[0] if HEADING in text else text + "\n"
        done = f"Renewed the fingerprint in {path}. Check that your answers still fit the study."
    else:
        text, done = "\n".join(_questions(plan, size)), f"Wrote {path}."
    if earlier and earlier.files == files:
        done = f"{path} has the fingerprint of the study as it is now."
    else:
        try:
            path.write_text(text + _fingerprint_section(files, now), "utf-8")
        except OSError as error:
            raise ProbandError(f"{path} was not written: {error.strerror}.") from None
    if is_outdated:
        facts = (line for line in _questions(plan, size) if line.startswith(("- ", "We plan")))
        if lacking := [line for line in facts if line not in text]:
            done += "\nYour text was kept. A new draft would have these lines, which it lacks:"
            done += "".join(f"\n  {line}" for line in lacking)
    if blanks := text.count(_BLANK):
        done += f"\nBlanks left to fill in: {blanks}. Afterwards, run this command again."
    return f"{done}\nFingerprint: {registration.fingerprint(files)}"


def record_in_running(db: Database, plan: Plan, now: float) -> list[SessionState]:
    """Log the registration in each running session of the study that lacks it, and return those."""
    with db.write(exclusive=True) as tx:
        own = (one for one in tx.state.sessions() if one.study == plan.name and not one.design)
        return [
            session
            for session in own
            if lifecycle.is_running(tx, session)
            if lifecycle.record_registration(
                EventWriter(tx, session, now, Cause.ADMIN), plan.folder
            )
        ]


def _questions(plan: Plan, size: int | None) -> Iterator[str]:
    """Yield the draft's lines. Its sections have the topics of AsPredicted's eight questions."""
    book = plan.codebook
    measures = {
        v.name: v for v in book.variables if v.kind == "score" or (v.asked and not is_part(v.name))
    }
    planned = f"We plan {size:,} participants." if size else _blank("how many participants")
    settings = [f"- Setting `{key}`: {as_text(one)}" for key, one in plan.study.settings.items()]
    sections = {
        "Data collection": [
            _blank("whether you have any data for this study yet, pilots included")
        ],
        "Hypothesis": [_blank("your main question, and what you expect")],
        "Dependent variables": [
            _blank("which of these are the main outcomes"),
            "",
            *(_measure(v) for v in measures.values() if not v.personal),
        ],
        "Conditions": [*_conditions(plan)] or ["The study assigns no arms."],
        "Analyses": [*_analyses(plan)] or [_blank("the exact test for each hypothesis")],
        "Outliers and exclusions": [
            *_exclusions(plan),
            _blank("whom you leave out, and by what rule"),
        ],
        "Sample size": [planned, _blank("why this number, and when you stop collecting")],
        "Anything else": [
            *settings,
            *[""] * bool(settings),
            _blank("further analyses, or nothing"),
        ],
    }
    yield from (f"# Pre-registration: {readable(book.title)}", "")
    for number, (title, lines) in enumerate(sections.items(), 1):
        yield from (f"## {number}. {title}", "", *lines, "")
    yield ""


def _blank(what: str) -> str:
    return f"{_BLANK} {what}.]"


def _measure(variable: Variable) -> str:
    details = [
        f"{key} {variable.details[key]}" for key in ("min", "max") if key in variable.details
    ]
    details += [f"options: {_some(variable.options)}"] if variable.options else []
    details += [f"rows: {_some(variable.rows)}"] if variable.rows else []
    details += [f"in each pass of {loop}" for loop in variable.loops[-1:]]
    about = "; ".join([variable.kind.replace("_", " "), *details])
    return f"- `{variable.name}` ({about}): {textwrap.shorten(readable(variable.label), 200)}"


def _conditions(plan: Plan) -> Iterator[str]:
    for node in plan.nodes.values():
        if isinstance(step := node.step, Assign):
            unit = "participant" if step.per == "player" else step.per
            how = (
                "with adaptive chances" if step.probabilities is not None else "in balanced blocks"
            )
            how += (
                f", with the weights {as_text(step.weights)}"
                if isinstance(step.weights, list | tuple | dict)
                else ""
            )
            how += f", within {', '.join(step.within)}" if step.within else ""
            how += f", anew in each pass of {node.loops[-1]}" if node.loops else ""
            for one in (one for one in step.variables() if one.kind == "assigned"):
                arms = ", ".join(one.options) if one.options else "arms that the code works out"
                yield f"- `{one.name}`: {arms}. Each {unit} gets one at random, {how}."
    for name in conjoints_in(plan.codebook):
        for one in attributes_of(plan.codebook, name):
            levels = _some(one.options or ())
            yield f"- Conjoint `{name}`, drawn for each profile. {one.label}: {levels}."


def _analyses(plan: Plan) -> Iterator[str]:
    """Yield a line for each `Compare` that the report has, even before there are any data."""
    engine = engine_in_memory(plan, SessionOptions("draft", test=True))
    with closing(engine.db), engine.db.read() as tx:
        try:
            report = run_report(engine.context(tx, "draft"))
        except StudyError:
            return
    for title, block in report.items():
        if isinstance(block, Compare):
            bases = "".join(
                f" The base of `{x}` is {as_text(block.base.get(x, _FIRST))}." for x in block.x
            )
            yield f"- {title}, between the levels of {', '.join(block.x)}. {block.method}{bases}"


def _exclusions(plan: Plan) -> Iterator[str]:
    ends = (node.step for node in plan.nodes.values() if node.step.kind == "end")
    if early := sorted({str(getattr(end, "status", "")) for end in ends} - {"finished", ""}):
        yield f"The study itself can end someone with the status {' or '.join(early)}."


def _some(names: Collection[str]) -> str:
    return ", ".join([*names][:_MOST_LISTED]) + " and more" * (len(names) > _MOST_LISTED)


def _fingerprint_section(files: dict[str, str], now: float) -> str:
    return (
        f"{HEADING}\n\nProband writes this last section. Do not edit it.\n\n"
        f"Fingerprint: {registration.fingerprint(files)}\n\n"
        f"It was made on {dt.datetime.fromtimestamp(now, dt.UTC):%Y-%m-%d at %H:%M} UTC, and is "
        "the SHA-256 digest of the list below. It changes if any of these files does. It proves a "
        "date only once it is lodged with someone else, such as AsPredicted or OSF.\n\n"
        f"```\n{registration.listing(files)}```\n"
    )
