"""This module defines the item types that take values from a link or from a table."""

from typing import Any

from proband.study.builder_options import STEPS, Argument, BuilderForm
from proband.study.built.calls import ConstructorCall
from proband.study.built.formulas import Formula, Program, literal
from proband.study.built.items import Item, composes, exact, name_problem
from proband.study.keys import key_text
from proband.study.steps.flow import Do
from proband.study.steps.loops import ForEach
from proband.study.units import Player

OVER_ROWS = ("TableLoop", "Ratings")
"""The types of item whose steps read the current row of their table "rows"."""


@composes(
    "FromLink",
    "step",
    BuilderForm(
        "From the link",
        Argument(
            "parameters",
            "Parameters",
            "table",
            "For a link that ends in ?source=flyer, write source. Without it, the text is empty.",
            [["source", "source"]],
            among={"parameter": "In the link", "name": "Name in the data"},
            needed=True,
        ),
        about="Variables from the link by which the participant came.",
    ),
)
def _from_link(item: Item) -> ConstructorCall:
    sets = []
    for parameter, name in item["parameters"]:
        if problem := name_problem(name):
            raise item.error(problem)
        sets.append((name, Formula(f"player.params | parameter({literal(str(parameter))})")))
    return item.call(Do, Program(item.shared.name("read_link"), sets))


@composes(
    "TableLoop",
    "step",
    BuilderForm(
        "For each row",
        Argument(
            "name",
            "Name of the row",
            "variable",
            "Texts show the column price as {{ player.name.price }}.",
            "product",
            needed=True,
        ),
        Argument(
            "rows",
            "Rows",
            "table",
            "The first cell of each row names its columns in the data.",
            [["key", "price"], ["tea", 2], ["coffee", 3]],
            needed=True,
        ),
        Argument("shuffle", "In a random order", "flag"),
        Argument("pick", "Show only this many", "amount", rare=True),
        STEPS,
        about="Runs steps once for each row of a table.",
    ),
)
def _table_loop(item: Item) -> ConstructorCall:
    options = {"shuffle": item["shuffle"] or None, "pick": item["pick"], "key": "key"}
    return item.call(ForEach, item["name"], rows_of(item), *item.made("steps"), **options)


def rows_of(item: Item) -> list[dict[str, Any]]:
    """Check an item's table "rows", and return each row as a dict with its first cell as "key"."""
    (_, *columns), *rows = item["rows"]
    for place, column in enumerate(columns):
        if not str(column).isidentifier() or column in ("key", *columns[:place]):
            raise item.error(
                f'"{column}" cannot name a column here.\n'
                'Give each a word of its own other than "key", without spaces.'
            )
    table = [dict(zip(["key", *columns], map(exact, row), strict=True)) for row in rows]
    keys = [key_text(row["key"]) for row in table]
    if not keys or "" in keys or len(set(keys)) < len(keys):
        raise item.error("Each row needs a first cell of its own.\nFill them in.")
    return table


class PointsSum(Formula):
    """Adds to a variable the points for those answers that the player has given."""

    def __init__(self, name: str, points: list[tuple[str, Any, Any, Any]]) -> None:
        """`points` has a question, its row or None, an answer and the points for that answer."""
        self.name, self.points, self.tables = name, points, {}
        self.reads = [question for question, *_ in points]

    def __call__(self, player: Player) -> Any:
        total = player.get(self.name, 0)
        for question, row, answer, points in self.points:
            total += points * has_answer(player.get(question), row, answer)
        return total

    def python(self) -> str:
        terms = [
            f"{literal(points)} * has_answer(p.get({literal(question)}), {literal(row)}, "
            f"{literal(answer)})"
            for question, row, answer, points in self.points
        ]
        lines = "".join(f"\n            {term}," for term in terms)
        return f"p.get({literal(self.name)}, 0) + sum(\n        [{lines}\n        ]\n    )"


def has_answer(given: Any, row: Any, answer: Any) -> bool:
    """Return True if `answer` was given or ticked, in that row if the question has rows."""
    given = given if row is None else (given or {}).get(row)
    several = given if isinstance(given, list) else [given]
    return answer in several or str(answer).lower() in [str(one).lower() for one in several]


@composes(
    "Points",
    "step",
    BuilderForm(
        "Add to a score",
        Argument("name", "Name of the score", "variable", start="score", needed=True),
        Argument(
            "points",
            "Points for answers",
            "table",
            "Write an answer as it is stored. Leave Row empty unless the question is a grid.",
            [["answer", "", "One", 1]],
            among={"question": "Question", "row": "Row", "answer": "Answer", "points": "Points"},
            needed=True,
        ),
        about="Points for certain answers, as in a quiz. Several steps can add to one score.",
    ),
)
def _points(item: Item) -> ConstructorCall:
    rows = []
    for question, row, answer, points in item["points"]:
        if isinstance(points, str):
            raise item.error(f'The points for "{question}" are not a number.\nGive one, such as 1.')
        rows.append(
            (str(question), None if row == "" else exact(row), exact(answer), exact(points))
        )
    name = item["name"]
    return item.call(
        Do, Program(item.shared.name(f"add_to_{name}"), [(name, PointsSum(name, rows))])
    )
