"""study.json: its mistakes, its confinement, and its Python twin."""

import json
import random
import subprocess
import sys
from decimal import Decimal

import pytest

from proband import StudyError
from proband.export.session_set import SessionSet
from proband.export.shapes import pooled
from proband.study import public
from proband.study.builder_options import Argument, BuilderForm
from proband.study.built import document, editing, unsafe_edits
from proband.study.built.catalogue import catalogue
from proband.study.built.to_python import as_python
from proband.study.fields.text import Text
from proband.study.loading.loader import bundled, load
from proband.testing import Sandbox, in_process


def item(type, **values):
    return {"type": type, **values}


def page(name, *content, **values):
    parts = [item("Prose", text=part) if isinstance(part, str) else part for part in content]
    return item("Page", name=name, content=parts, **values)


def saved(folder, *steps, **values):
    folder.mkdir(parents=True, exist_ok=True)
    study = {"format": 1, "title": "T", "steps": list(steps), **values}
    (folder / "study.json").write_text(json.dumps(study))
    return folder


def problem(folder):
    with pytest.raises(StudyError) as raised:
        Sandbox(folder).join().text  # noqa: B018
    return str(raised.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"format": 1,\n"title": "x",}', "study.json:2: This is not JSON"),
        (b"", "not JSON"),
        (b"[]", "not a Proband study"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": 1, "title": "a", "title": "b"}', '"title" twice'),
        (b'{"format": 1, "titel": "a"}', 'Did you mean "title"'),
        (b'{"format": 1, "title": "\\ud800"}', '"title" cannot be'),
        (b'{"format": 1, "point_value": NaN}', "Give a number"),
        (b'{"format": 1, "steps": [{"type": ["Page"]}]}', "item at 1: The type"),
        (b'{"format": 1, "steps": [{"type": "Do"}]}', 'The type "Do" cannot stand here'),
        (b"[" * 100_000, "too deep"),
        (b" " * 1_000_001, "more than the 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_the_cause(tmp_path, content, words):
    (tmp_path / "study.json").write_bytes(content)
    assert words in problem(tmp_path)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (page("p", item("Integer", name="n", min="(")), 'Page "p" > Whole number "n": "Lowest"'),
        (page("p", item("Likert", name="n", points=40)), 'Likert scale "n": field "n" has 40'),
        (page("p", item("Text", name="other")), "Every player has player.other"),
        (page("p", item("Text", name="t", pattern="(a+)+$")), 'Text has no "pattern"'),
        (page("p", template="x.html"), 'Page has no "template"'),
        (page("p", "{{ player.agee }}", item("Integer", name="age")), 'Did you mean "age"'),
        (item("If", condition="player.x = 1", steps=[page("p")]), "compare with =="),
        (item("If", condition="player.x", steps=[page("p")]), 'Branch at 1: If reads "x"'),
        (item("If", condition="age > 1", steps=[page("p")]), "Write player.age"),
        (page("p", "{{ " + "1" * 5000 + " }}"), "too long a number"),
        (
            item("Shuffle", steps=[item("Dictator", name="g", seats=[item("Person")] * 2)]),
            "cannot stand in a Shuffle",
        ),
        (
            item(
                "Dictator",
                name="g",
                instructions="{{ player.age }}",
                seats=[item("Person"), item("Model")],
            ),
            "in a seat does not have",
        ),
        (
            item(
                "Dictator",
                name="g",
                endowment=10**9,
                seats=[item("Strategy", move="half"), item("Person")],
            ),
            "is not a move",
        ),
        (item("Treatments", name="t", table=[["t", "a b"], ["x", 1]]), "Variable 1"),
        (item("Dictator", name="g", seats=[item("Model")] * 2), "No seat is a person's"),
        (item("Dictator", name="g", seats=[item("Model", base_url="http://x")]), 'no "base_url"'),
    ],
)
def test_a_mistake_names_its_place(tmp_path, step, words):
    assert words in problem(saved(tmp_path, step))


def test_a_file_as_other_programs_save_it_reads_the_same():
    clean = {"format": 1, "title": "Nähe", "steps": [item("Repeat", n=3)]}
    other = '{"format": 1.0, "title": "Nähe", "currency": null,\r\n'
    other += '"steps": [{"type": "Repeat", "n": 3.0}]}'
    for encoding in ("utf-8-sig", "utf-16"):
        assert repr(document.read(other.encode(encoding), "study.json")) == repr(clean)


LOOP = "{% for a in 'x' ~ player.long %}"


@pytest.mark.parametrize(
    "text",
    [
        "{{ ''.__class__ }}",
        "{{ player['_scene'] }}",
        "{{ 'a'['format']('x') }}",
        "{{ player.get.func_globals }}",
        "{{ player.pay(100) }}",
        "{{ player.random.seed(1) }}",
        "{{ session.table() }}",
        "{{ lipsum() }}{{ range(9) }}",
        "{{ static.texts }}",
        "{% include 'secret.md' %}",
        "{% set a = 1 %}",
        "{% macro m() %}{{ m() }}{% endmacro %}",
        "{{ 9 ** 9 }}",
        "{{ 'a' * 999999999 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ 'a' | center(999999999) }}",
        "{{ 5 | round(-999999999) }}",
        "{{ player | attr('_scene') }}",
        "{{ 999999999999 * 999999999999 }}",
        LOOP * 3 + "{% endfor %}" * 3,
        "{% for a in [player.long] %}" + "{% for a in [a ~ a ~ a] %}" * 15 + "{% endfor %}" * 16,
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    ],
    ids=lambda text: text[:30],
)
def test_a_text_reaches_no_python_and_no_file_and_ends_soon(tmp_path, text):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/secret.md").write_text("secret")
    saved(tmp_path, item("Set", name="long", value=repr("x" * 900)), page("p", text))
    assert 'Page "p"' in problem(tmp_path)


@pytest.mark.parametrize("formula", ["player.pay(1)", "player._scene", "[1] * 99", "open('x')"])
def test_a_formula_is_confined_too(tmp_path, formula):
    assert 'Calculate "x"' in problem(
        saved(tmp_path, item("Set", name="x", value=formula), page("p"))
    )


def test_formulas_are_exact_and_texts_can_loop(tmp_path):
    saved(
        tmp_path,
        page("ask", item("Number", name="a")),
        item("Set", name="b", value="player.a * 0.1 + 1 / 4"),
        page("show", "{% for n in [1, 2] %}{{ loop.index }}:{{ player.b }} {% endfor %}"),
    )
    person = Sandbox(tmp_path).join()
    person.submit(a=3)
    assert person.player["b"] == Decimal("0.55")
    assert "1:0.55 2:0.55" in person.text


@pytest.mark.parametrize(
    ("rule", "sequential", "replies"),
    [
        ("always", False, "AAAA"),
        ("copy", False, "AABA"),
        ("copy", True, "ABAA"),
        ("grim", False, "AABB"),
        ("grim", True, "ABBB"),
    ],
)
def test_fixed_strategies_and_payoffs(tmp_path, rule, sequential, replies):
    payoffs = [["A", "A", 3, 3], ["A", "B", 0, 5], ["B", "A", 6, 0], ["B", "B", 1, 1]]
    seats = [item("Person"), item("Strategy", rule=rule)]
    game = item(
        "TableGame", name="g", payoffs=payoffs, rounds=4, sequential=sequential, seats=seats
    )
    person = Sandbox(saved(tmp_path, game, page("after", item("Text", name="why")))).join()
    person.submit()
    for move, reply in zip("ABAA", replies, strict=True):
        person.submit(g_move=move)
        assert f"You chose {move}, and your partner {reply}." in person.text
        person.submit()
    earned = {(a, b): points for a, b, points, _ in payoffs}
    assert person.player.payoff == sum(earned[pair] for pair in zip("ABAA", replies, strict=True))
    assert person.page == "after"


def test_dictator_and_public_goods_pay(tmp_path):
    giver = item("Strategy", move="4")
    saved(
        tmp_path,
        item("Dictator", name="d", rules=False, seats=[giver, item("Person")]),
        item("PublicGoods", name="g", rules=False, share=0.4, seats=[item("Person"), giver, giver]),
    )
    person = Sandbox(tmp_path).join()
    assert person.player.payoff == 4
    person.submit()
    person.submit(g_move=1)
    assert person.player.payoff == 4 + Decimal("12.6")


def test_a_duplicate_reads_its_own_variables(tmp_path):
    arms = item("Treatments", name="t", table=[["t", "rate"], ["a", 0.5]])
    pay = item("Pay", points="(player.n * player['rate']) | round")
    study = {"steps": [item("Block", steps=[arms, page("p", item("Integer", name="n")), pay])]}
    editing.duplicate(study, "steps.0")
    study["steps"][1]["steps"][0]["table"][1][1] = 2
    person = Sandbox(saved(tmp_path, *study["steps"])).join()
    person.submit(n=5)
    person.submit(n_2=50)
    assert person.player.payoff == 3 + 100


def test_terms_cannot_change_unnoticed():
    arms, pay = item("Treatments", name="t", table=[["t"], ["a"]]), item("Pay", points="1")
    game = item("Dictator", name="g", seats=[item("Person")] * 2)

    def changed(*steps):
        old, new = {"steps": [arms, game, pay, page("p")]}, {"steps": steps}
        at_page = unsafe_edits.changed_payments_before(old, new, "p")
        return " ".join([*unsafe_edits.changed_terms(old, new), *at_page])

    assert not changed(arms, game | {"instructions": "Hi"}, page("new"), pay, page("p"))
    assert 'at "p", and the Pay steps before it' in changed(arms, game, page("p"), pay)
    assert 'step "g"' in changed(arms, game | {"endowment": 5}, pay, page("p"))
    assert 'step "t"' in changed(arms | {"table": [["t"], ["b"]]}, game, pay, page("p"))


def test_a_new_kind_of_field_needs_no_builder_code(tmp_path, monkeypatch):
    class Postcode(Text):
        builder_form = BuilderForm("Postcode", Argument("country", "Country", "line", start="DE"))

        def __init__(self, name, label="", *, country="", **more):
            super().__init__(name, f"{label} in {country}", **more)

    monkeypatch.setattr(public, "Postcode", Postcode, raising=False)
    catalogue.cache_clear()
    try:
        study = editing.blank("T")
        editing.add(study, "steps.0.content.1", "Postcode")
        assert "Your question in DE" in Sandbox(saved(tmp_path, *study["steps"])).join().text
    finally:
        catalogue.cache_clear()


def test_the_outline_is_rearranged():
    inner = item("If", condition="true", steps=[page("b", item("Text", name="t"))])
    study = {"steps": [page("a"), inner, page("c")]}
    assert editing.move(study, "steps.2", "in") == "steps.1.steps.1"
    assert editing.move(study, "steps.1.steps.1", "down") == "steps.1.otherwise.0"
    assert editing.move(study, "steps.1.steps.0.content.0", "up") == "steps.0.content.0"
    assert editing.move(study, "steps.1.otherwise.0", "out") == "steps.2"
    assert editing.duplicate(study, "steps.0") == "steps.1"
    assert editing.delete(study, "steps.2") == "steps.2"
    assert [e.get("name") for _, e in document.walk(study)] == [None, "a", "t", "a_2", "t_2", "c"]


AWKWARD = ['It\'s "so"', "a\\b\n\n    c", 'ends in """', "é\u2028x", "word " * 40, "two\nlines"]
FORMULAS = [
    "player.n * 0.5 + 1 / 3",
    "-player.n // 2 % 3 if player.n > 4 and not player.n == 7 else [1, player.n] | max",
    '(player.n / 7) | round(2) - player.get("n", 0) | abs',
    'player.random.randint(1, 6) + (1 if "n" in player or 2 < player.n <= 5 else 0)',
    '(player.history("n") | length) - (1 - player.n) + player.number',
]


def random_study(rng):
    """Made as the builder would, with every kind of item somewhere among the seeds."""
    first = page("first", item("Integer", name="n", label="N", min=0, max=9))
    study = {"format": 1, "title": rng.choice(AWKWARD), "steps": [first]}

    def add(owner, slot, kinds):
        path = f"{owner}.{slot}.{len(editing.entry_at(study, owner).get(slot, ()))}".lstrip(".")
        return path, editing.entry_at(study, editing.add(study, path, rng.choice(kinds)))

    def grow(owner, slot, depth):
        plain = ["Page", "Page", "Treatments", "Set", "Pay"]
        nesting = ["If", "Repeat", "Loop", "ForEach", "Shuffle", "Block"] * (depth < 2)
        games = ["TableGame", "TableGame", "Dictator", "PublicGoods"] * (depth == 0)
        path, entry = add(owner, slot, plain + nesting + games)
        if entry["type"] == "Page":
            kinds = [k for k, kind in catalogue().items() if kind.category == "content"]
            for _ in range(3):
                at, part = add(path, "content", kinds)
                if part["type"] in ("RandomOrder", "Together"):
                    _, part = add(at, "content", ["Prose", "Likert"])
                part["text" if part["type"] == "Prose" else "label"] = rng.choice(AWKWARD)
                if part["type"] in ("Likert", "Choice", "Integer") and rng.random() < 0.5:
                    part |= {"each": [[1, "One"], [2, "Two"]], "show_if": "player.n > 2"}
        elif entry["type"] == "Treatments":
            columns = [f"{entry['name']}_text", f"{entry['name']}_rate"]
            entry["table"] = [["t", *columns], ["a", rng.choice(AWKWARD), 0.1], ["b", "", 2]]
        elif entry["type"] in ("Set", "Pay"):
            entry["value" if entry["type"] == "Set" else "points"] = rng.choice(FORMULAS)
        elif "seats" in entry:
            rules = ["always", "random"] + ["copy", "grim"] * (entry["type"] != "Dictator")
            for place in range(1, len(entry["seats"])):
                other = item("Strategy", rule=rng.choice(rules))
                entry["seats"][place] = rng.choice([other, other, item("Model"), item("Person")])
            entry |= rng.choice([{}, {"rounds": 3}, {"chance": 0.5}])
            entry |= {"sequential": rng.random() < 0.5} if entry["type"] == "TableGame" else {}
        else:
            entry |= {"condition": "player.n > 4"} if entry["type"] == "If" else {}
            add(path, "steps", ["Page"])
            grow(path, "steps", depth + 1)
            if entry["type"] == "If" and rng.random() < 0.3:
                add(path, "otherwise", ["End"])

    for _ in range(4):
        grow("", "steps", 0)
    return study


def played(folder, monkeypatch):
    boxes = []
    with monkeypatch.context() as patch:
        patch.setattr(
            in_process, "Sandbox", lambda *a, **k: boxes.append(Sandbox(*a, **k)) or boxes[0]
        )
        report = in_process.play(load(folder), 6, 5, {})
    assert not report.problems
    with boxes[0]._engine.db.read() as tx:
        tables = [
            pooled.table(SessionSet(tx, ["sandbox"], True), s) for s in ("wide", "long", "codebook")
        ]
    # The version is a digest of the source, and the sandbox's clock starts at the real time.
    apart = ("participant__started", "participant__ended", "participant__version")
    return [
        [{k: v for k, v in row.items() if not k.startswith(apart)} for row in t] for t in tables
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_study_and_its_python_give_the_same_tables(tmp_path, monkeypatch, seed):
    study = random_study(random.Random(seed))
    built, python = saved(tmp_path / "a/s", *study["steps"], title=study["title"]), tmp_path / "b/s"
    python.mkdir(parents=True)
    (python / "study.py").write_text(as_python(document.calls_of(study, "study.json")), "utf-8")
    tables = played(built, monkeypatch)
    assert len(tables[0]) >= 6
    assert played(python, monkeypatch) == tables


def test_the_python_of_the_bundled_study_is_tidy(tmp_path):
    study = document.read((bundled()["built_dilemma"] / "study.json").read_bytes(), "study.json")
    source = as_python(document.calls_of(study, "study.json"))
    (tmp_path / "study.py").write_text(source)
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", tmp_path]
    assert subprocess.run(check, capture_output=True).returncode == 0
    assert "def settle_game(group):" in source
    assert list(load(tmp_path).nodes) == list(load("built_dilemma").nodes)
