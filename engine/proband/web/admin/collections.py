"""Serves the Collections tab: each collection's progress, its chains, and its reviews."""

from functools import partial

from flask import Blueprint, Response, request

from proband.export.formats.text import as_text
from proband.export.results import collections
from proband.export.shapes.collections import collection_names, value_of_item
from proband.export.snapshot import Snapshot
from proband.services import interventions
from proband.store.queries.claims import StoredItem
from proband.web.access import current
from proband.web.admin import forms
from proband.web.admin.responses import SessionView, done, to, viewing
from proband.web.app_state import app_state

routes = Blueprint("collections", __name__)

_PER_PAGE = 20


@routes.get("/sessions/<name>/collections")
def show(name: str) -> str:
    with viewing(name) as view:
        snapshot = Snapshot(view.tx, name, personal=False)
        found = [collections.progress(snapshot, one) for one in collection_names(snapshot)]
        longest = max((max(len(c.chains), len(c.contributions)) for c in found), default=0)
        pages = max(1, -(-longest // _PER_PAGE))
        number = min(max(1, request.args.get("page", 1, type=int)), pages)
        return view.page(
            "collections.html",
            collections=found,
            text_of=partial(_text_of, view),
            first=(number - 1) * _PER_PAGE,
            per_page=_PER_PAGE,
            number=number,
            pages=pages,
        )


def _text_of(view: SessionView, item: StoredItem) -> str:
    value = value_of_item(view.tx, item)
    if isinstance(value, dict):
        return "\n".join(f"{key}: {as_text(one)}" for key, one in value.items())
    return "(erased)" if value is None else as_text(value)


@routes.post("/sessions/<name>/collections")
def review(name: str) -> Response:
    form = forms.read(forms.ReviewForm)
    item, passed = form.item.data or 0, form.decision.data == "pass"
    engine = app_state().engine
    interventions.review_item(engine, name, form.collection.data, item, passed, current.actor())
    note = f"{'Passed' if passed else 'Rejected'} item {item}."
    return done(note, to(".show", name=name, page=request.args.get("page")))
