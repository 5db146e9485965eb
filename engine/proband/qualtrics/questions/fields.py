"""This module writes one field of a question as an item of a study.json."""

from typing import Any

from proband.qualtrics.account import Unsupported, excerpt
from proband.qualtrics.expressions.conditions import ALWAYS, Condition, all_of
from proband.qualtrics.expressions.piped import PIPE, as_number, whole_value
from proband.qualtrics.questions import order, validation
from proband.qualtrics.questions.parts import Entry, FieldPlan
from proband.qualtrics.state import ImportState
from proband.qualtrics.survey import Wording
from proband.qualtrics.texts import writing
from proband.qualtrics.values import Json, is_on, keyed, number, text
from proband.study.built.document import JsonItem
from proband.study.built.formulas import constant

_BLANK = "&nbsp;"
_LISTED = ("Choice", "Choices", "Ranking")


def field_of(state: ImportState, part: FieldPlan, label: str) -> tuple[JsonItem, Condition]:
    """Return a field's item, and the condition that it has any option and row to show."""
    item: JsonItem = {"type": part.type, "name": part.name, "label": label}
    item |= {"required": validation.required(part.question), **part.settings}
    for key, source in part.formulas.items():
        try:
            item[key] = as_number(whole_value(state, source.strip()))
        except Unsupported as reason:
            state.account.todo(f"One of its limits depends on {reason}, and is left out. Set it.")
    _add_texts(state, part, item)
    conditions = [_add_rows(state, part, item), _add_options(state, part, item)]
    _add_default(state, part, item)
    return item, all_of(conditions)


def _words(state: ImportState, wording: Wording) -> str:
    return writing.line(state, wording) or _BLANK


def _add_texts(state: ImportState, part: FieldPlan, item: JsonItem) -> None:
    for key, wordings in part.wordings.items():
        if key in ("help", "unit"):
            codes = {code for wording in wordings for code in wording}
            joined = {c: " … ".join(one.get(c, one[""]) for one in wordings) for c in codes}
            item[key] = writing.line(state, joined)
            continue
        texts = item[key] = [_words(state, wording) for wording in wordings]
        if part.type == "Opposites":
            item[key] = [[row.code, *texts[2 * n : 2 * n + 2]] for n, row in enumerate(part.rows)]
        elif key == "opt_out":
            item[key] = [["NA", texts[0]]]
        elif part.type == "Slider" and len(texts) == 1:
            item[key] = [[number(round((item["min"] + item["max"]) / 2, 6)), texts[0]]]


def _labelled(state: ImportState, entries: list[Entry]) -> list[list[Any]]:
    pairs = []
    for entry in entries:
        picture, mark = keyed(entry.data, "Image"), ""
        if picture:
            names = text(picture.get("Display")), text(picture.get("ImageLocation"))
            mark = writing.missing_picture(state, *names) + " "
        pairs.append([entry.code, writing.line(state, entry.wording, mark).strip() or _BLANK])
    return pairs


def _add_rows(state: ImportState, part: FieldPlan, item: JsonItem) -> Condition:
    if not part.rows:
        return ALWAYS
    rows = order.order_of(state, part.rows, keyed(part.question.data, "Randomization"), part.name)
    if part.type == "Opposites":
        ends = {row[0]: row for row in item["ends"]}
        item["ends"] = [ends[row.code] for row in rows.entries]
    else:
        item["each"] = _labelled(state, rows.entries)
    if rows.shuffle == "reverse" and part.type in ("Likert", "Opposites", "Choice"):
        item["shuffle"] = "reverse"
        state.account.remark("Its scale is reversed for half the people, and not its statements.")
    elif rows.shuffle == "reverse":
        state.account.todo("Its rows were reversed for half the people, and are not here.")
    elif rows.shuffle and len(rows.entries) > 1:
        item |= {"shuffle_rows": True} | ({"pinned_rows": rows.pinned} if rows.pinned else {})
    if rows.offered:
        item["rows_if"] = order.formula_for(state, rows, "row")
    has_box = part.question.type != "TE" and any(row.has_text_box for row in part.rows)
    if item["required"] is True and has_box:
        state.account.todo("Its row with a text box must be answered too. Check that.")
    return order.any_offered(rows)


def _add_options(state: ImportState, part: FieldPlan, item: JsonItem) -> Condition:
    are_answers = bool(part.rows or part.only_row)
    settings = keyed(part.question.data, "AnswerRandomization" if are_answers else "Randomization")
    if part.type not in _LISTED:
        item |= (
            {"shuffle": "reverse"}
            if part.options and settings.get("Type") == "ScaleReversal"
            else {}
        )
        return ALWAYS
    options = order.order_of(state, part.options, settings, part.name)
    item["options"] = _labelled(state, options.entries)
    if options.shuffle and len(options.entries) > 1:
        item |= {"shuffle": options.shuffle} | (
            {"pinned": options.pinned} if options.pinned else {}
        )
    if options.offered:
        item["options_if"] = order.formula_for(state, options, "option")
    alone = [one.code for one in options.entries if is_on(one.data.get("ExclusiveAnswer"))]
    if alone and part.type == "Choices":
        item["exclusive"] = alone
        if options.shuffle and not set(alone) <= set(options.pinned):
            state.account.changed("An exclusive choice keeps its place when the others move.")
    _add_text_boxes(state, [one for one in options.entries if one.has_text_box], item)
    return order.any_offered(options)


def _add_text_boxes(state: ImportState, options: list[Entry], item: JsonItem) -> None:
    if not options:
        return
    forced = {is_on(option.data.get("TextEntryForceResponse")) for option in options}
    item["text_for"] = [option.code for option in options]
    item |= {} if forced == {True} else {"text_required": False}
    if len(forced) > 1:
        state.account.todo("Only some of its text boxes were forced. Now none is. Check that.")
    for check in filter(None, (text(one.data.get("TextEntryValidation")) for one in options)):
        state.account.todo(f"The check {excerpt(check)} of a text box is left out. Check that.")


def _add_default(state: ImportState, part: FieldPlan, item: JsonItem) -> None:
    defaults = keyed(part.question.data, "DefaultChoices")
    if not defaults or part.is_side_box or part.type in ("Upload", "Ranking", "Date"):
        return
    try:
        if part.rows:
            found = {r.code: _default(state, part, keyed(defaults, r.id)) for r in part.rows}
            found = {row: value or text(item.get("default")) for row, value in found.items()}
            pairs = [f"{constant(row)}: {value}" for row, value in found.items() if value]
            formula = f"{{{', '.join(pairs)}}}" if pairs else ""
        else:
            own = (
                keyed(defaults, part.row_id) if part.row_id else keyed(defaults, "TEXT") or defaults
            )
            formula = _default(state, part, own)
    except Unsupported as reason:
        state.account.todo(f"Its default depends on {reason}, and is left out. Set one.")
        return
    if formula:
        item["default"] = formula if number(formula) is None else number(formula)


def _default(state: ImportState, part: FieldPlan, given: Json) -> str:
    """Return the formula for the default of one answer, or an empty text."""
    if part.options:
        chosen = [o.code for o in part.options if is_on(keyed(given, o.id).get("Selected"))]
        written = ", ".join(map(constant, chosen if part.type == "Choices" else chosen[:1]))
        return f"[{written}]" if written and part.type == "Choices" else written
    given = keyed(given, part.column_id) if part.column_id else given
    source = text(given.get("Text", given.get("Value"))).strip()
    is_text = part.type in ("Text", "LongText", "Email")
    if PIPE.search(source):
        value = whole_value(state, source)
        formula = (
            state.calculate("default", value.formula)
            if "random" in value.formula
            else value.formula
        )
        return f"{formula} | text or none" if is_text else f"{formula} | number"
    if is_text:
        return constant(source) if source else ""
    return "" if number(source) is None else constant(number(source))
