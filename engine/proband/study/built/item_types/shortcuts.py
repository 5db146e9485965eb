"""This module defines the item types that each stand for a few lines of Python.

They are texts, pairs of opposites, shuffled questions, treatments, calculations, payments and
simulated participants.
"""

from typing import Any

from proband.core.errors import UsageError
from proband.study.agents import LLM
from proband.study.builder_options import CONDITION, Argument, BuilderForm, ChildList
from proband.study.built.calls import ConstructorCall
from proband.study.built.formulas import Formula, Program, literal
from proband.study.built.item_types.keywords import as_arguments
from proband.study.built.items import Item, composes, exact, name_problem
from proband.study.built.sandbox import check_text
from proband.study.fields.common_keywords import COMMON_FORM
from proband.study.fields.scales import Likert
from proband.study.steps.assign import Assign
from proband.study.steps.flow import Do, If, Shuffle

MODEL = (
    Argument("persona", "Persona", "text", "It may hold variables, such as {{ player.story }}."),
    Argument("model", "Model", "line", "If empty, the server's PROBAND_MODEL."),
    Argument("temperature", "Temperature", "number"),
    Argument("reasons", "Gives reasons before it answers", "flag"),
)
"""The options of a language model, both as a simulated participant and in a game's seat."""


@composes(
    "Prose",
    "content",
    BuilderForm(
        "Text",
        Argument("text", "Text", "text", "Markdown. {{ player.age }} shows a variable.", "Hello."),
        Argument("show_if", "Show only if", "formula", CONDITION, rare=True),
        about="Paragraphs, lists, tables and pictures.",
    ),
)
def _prose(item: Item) -> Any:
    if item["text"] and item["show_if"]:
        return item.call(If, item["show_if"], item["text"])
    if item["text"]:
        item["text"].where = item.where
    return item["text"] or []


@composes(
    "Opposites",
    "content",
    BuilderForm(
        "Pairs of opposites",
        *(o for o in COMMON_FORM.options if o.name in ("label", "name", "required")),
        Argument(
            "ends",
            "Rows",
            "table",
            start=[["warm", "Cold", "Warm"], ["fair", "Unfair", "Fair"]],
            among={"row": "Name in the data", "low": "Low end", "high": "High end"},
            needed=True,
        ),
        *(o for o in Likert.builder_form.options if o.name not in ("ends", "labels")),
        *(o for o in COMMON_FORM.options if o.rare and o.name != "correct"),
        about="A scale between two words in each row, known as a semantic differential.",
    ),
)
def _opposites(item: Item) -> ConstructorCall:
    """Make a `Likert` whose rows have ends of their own."""
    given = as_arguments(Likert, item, dict(item.values))
    ends = {str(row): [str(low), str(high)] for row, low, high in given.pop("ends")}
    if len(ends) < len(item["ends"]) or "" in ends:
        raise item.error("Two rows have the same name, or one has none.\nGive each its own.")
    for text in (text for pair in ends.values() for text in pair):
        try:
            check_text(text)
        except UsageError as error:
            raise item.error(f'"Rows" {error.message}') from None
    return item.call(Likert, given.pop("name"), given.pop("label", ""), ends=ends, **given)


@composes(
    "RandomOrder",
    "content",
    BuilderForm(
        "Random order",
        Argument("pick", "Show only this many", "amount"),
        Argument("name", "Name in the data", "name", start="questions"),
        ChildList("content", "content"),
        about="Shows the questions and texts inside it in a random order.",
    ),
)
def _random_order(item: Item) -> ConstructorCall:
    parts = [part for inner in item.inside["content"] if (part := inner.kind.make(inner))]
    # A list that is all that a Shuffle gets would itself be shuffled.
    parts = [parts] if len(parts) == 1 and isinstance(parts[0], list) else parts
    return item.call(Shuffle, *parts, pick=item["pick"], name=item["name"])


@composes(
    "Together",
    "content",
    BuilderForm(
        "Keep together",
        ChildList("content", "content"),
        about="In a random order, keeps a text or a follow-up with its question.",
    ),
)
def _together(item: Item) -> list[Any]:
    return item.made("content")


@composes(
    "Treatments",
    "step",
    BuilderForm(
        "Treatments",
        Argument("name", "Name in the data", "variable", start="arm", needed=True),
        Argument(
            "table",
            "Variables by treatment",
            "table",
            "A row for each treatment. Texts and personas show a column as {{ player.story }}.",
            [["treatment", "story"], ["control", ""], ["treated", ""]],
            needed=True,
        ),
        Argument(
            "quota",
            "Most people in each",
            "whole",
            'When all are full, later participants end with the status "full".',
            rare=True,
        ),
        Argument("independent", "Draw for each person alone, without balancing", "flag", rare=True),
        about="Balanced random arms, each with its own texts and numbers.",
    ),
)
def _treatments(item: Item) -> list[ConstructorCall]:
    """Make an `Assign` for the table's arms, and a `Do` that sets its other columns.

    The `Do` is left out if the table has only the column of arms.
    """
    name, ((_, *columns), *rows) = item["name"], item["table"]
    arms = [row[0] for row in rows]
    if "" in arms:
        raise item.error(f"Treatment {arms.index('') + 1} has no name.\nFill in its first cell.")
    for place, column in enumerate(columns):
        if problem := name_problem(column):
            raise item.error(f"Variable {place + 1}: {problem}")
        if column in (name, *columns[:place]):
            raise item.error(f'The name "{column}" is used twice here.\nChange one of them.')
    arms, fill = list(map(exact, arms)), None
    if columns:
        table_name = item.shared.name(f"BY_{name.upper()}")
        cells = (dict(zip(columns, map(exact, row[1:]), strict=True)) for row in rows)
        tables = {table_name: dict(zip(arms, cells, strict=True))}
        row = f"{table_name}[player[{literal(name)}]]"
        sets = [(column, Formula(f"{row}[{literal(column)}]", tables)) for column in columns]
        fill = item.call(Do, Program(item.shared.name(f"look_up_{name}"), sets))
    if item["independent"]:
        return [_independent_draw(item, arms), *filter(None, [fill])]
    item.shared.treatments.append((name, fill))
    item.shared.arms[name] = [dict(zip([name, *columns], map(exact, r), strict=True)) for r in rows]
    return [item.call(Assign, name, arms, quota=item["quota"]), *filter(None, [fill])]


def _independent_draw(item: Item, arms: list[Any]) -> ConstructorCall:
    if item["quota"] is not None:
        raise item.error("Arms that are not balanced cannot have a limit.\nRemove one of the two.")
    if len(set(arms)) < len(arms):
        raise item.error("Two treatments have the same name.\nGive each its own.")
    listed = item.shared.name(f"ARMS_OF_{item['name'].upper()}")
    draw = Formula(f"player.random.choice({listed})", {listed: arms})
    return item.call(Do, Program(item.shared.name(f"draw_{item['name']}"), [(item["name"], draw)]))


@composes(
    "Set",
    "step",
    BuilderForm(
        "Calculate",
        Argument("name", "Name in the data", "variable", start="score", needed=True),
        Argument(
            "value", "Formula", "formula", "Such as player.a + 2 * player.b", "0", needed=True
        ),
        about="A variable from a formula.",
    ),
)
def _set(item: Item) -> ConstructorCall:
    name = item.shared.name(f"set_{item['name']}")
    return item.call(Do, Program(name, [(item["name"], item["value"])]))


@composes(
    "Pay",
    "step",
    BuilderForm(
        "Pay",
        Argument("points", "Points", "formula", "Such as 10 * player.score", "1", needed=True),
        about="Points, which the study turns into money.",
    ),
)
def _pay(item: Item) -> ConstructorCall:
    return item.call(Do, Program(item.shared.name("pay"), [], item["points"]))


@composes(
    "Persona",
    "persona",
    BuilderForm(
        "Simulated participant",
        Argument("name", "Name in the data", "name", start="model", needed=True),
        *MODEL,
        about="A language model that takes a person's place in a simulation.",
    ),
)
def _persona(item: Item) -> list[ConstructorCall]:
    """Add a language model to the study's agents. This makes no step."""
    add_agent(item, item["name"], model(item))
    return []


def model(item: Item) -> ConstructorCall:
    """Make the call of `LLM` for an item that has a persona, and any other options of `MODEL`."""
    names = {option.name for option in item.kind.options}
    given = {option.name: item[option.name] for option in MODEL if option.name in names}
    # Unlike a page's text, a persona keeps its indentation.
    return item.call(LLM, **given | {"persona": item["persona"] and str(item["persona"])})


def add_model(item: Item) -> str:
    """Add the language model of a chat or an interview to the study, and return its name."""
    add_agent(item, name := f"{item['name']}_model", model(item))
    return name


def add_agent(item: Item, name: str, agent: ConstructorCall) -> None:
    """Add an agent to the study. Refuse a name that another agent has."""
    if item.shared.agents.setdefault(name, agent) is not agent:
        raise item.error(f'The name "{name}" is taken by another model or game.\nChange it.')
