"""The tables and the results of a conjoint experiment."""

import csv
import io
import re
import zipfile

import pandas
import pyreadstat
import pytest

import proband as p
from proband import Choice, Conjoint, Page
from proband.core.errors import ProbandError
from proband.export.formats.registry import FORMATS
from proband.export.shapes import registry
from proband.export.snapshot import Snapshot
from support import API_TOKEN, box_of, run, write_study

LEVELS = {"Country of origin": ["Peru", "Chad"], "age": [30, 40, 50], "Car": ["No", "Yes"]}
PICK = Choice("pick", options={1: "A", 2: "B", 0: "Neither"}, required=False)


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_a_row_has_one_profile_and_the_persons_other_answers():
    task = Page("task", PICK, p.Likert("rating", each=[1, 2]))
    box = box_of(
        Page("before", p.Integer("age"), p.Text("name", personal=True)),
        Conjoint("pair", LEVELS, task, p.Do(lambda player: player.pay(2)), tasks=2, choice="pick"),
        p.ForEach("mode", ["bus"], Page("rate", p.Integer("comfort"))),
        Page("after", p.YesNo("car"), p.Text("chosen")),
    )
    columns_without_data = list(sheet_of(box).columns)
    ann = box.join()
    ann.submit(age=19, name="Ann")
    ann.submit(pick=2, rating={1: 1, 2: 5})
    ann.submit(pick=1, rating={1: 4, 2: 3})
    ann.submit(comfort=7)
    ann.submit(car=True, chosen="me")
    rows, shown = box.table("conjoint:pair"), ann.player.history("pair")
    assert list(rows[0])[:11] == [
        *("session", "participant", "task", "profile", "chosen", "Country_of_origin", "age", "Car"),
        *("Country_of_origin__row", "age__row", "Car__row"),
    ]
    assert cells(rows, "task", "profile", "chosen", "pick", "rating") == [
        *((1, 1, 0, 2, 1), (1, 2, 1, 2, 5), (2, 1, 1, 1, 4), (2, 2, 0, 1, 3))
    ]
    for row, profile in zip(rows, [*shown[0], *shown[1]], strict=True):
        for place, (attribute, level) in enumerate(profile.items(), 1):
            column = attribute.replace(" ", "_")
            assert (row[column], row[f"{column}__row"]) == (level, place)
    others = "participant__age", "participant__car", "participant__chosen", "comfort__bus"
    assert set(cells(rows, *others, "payoff", "payoff__pair")) == {(19, True, "me", 7, 4, 2)}
    assert "name" not in rows[0] and box.table("conjoint:pair", True)[0]["name"] == "Ann"
    assert [column for column in rows[0] if column != "payoff__pair"] == columns_without_data


def sheet_of(box):
    with box._engine.db.read() as tx:
        return registry.sheet(Snapshot(tx, "sandbox", False), "conjoint:pair")


def test_a_task_without_an_answer_is_empty_and_neither_is_zero():
    task = Page("task", PICK, timeout=10, on_timeout={"pick": 1})
    box = box_of(Conjoint("pair", LEVELS, task, tasks=6, choice="pick"))
    ann = box.join()
    ann.submit(pick=0)
    ann.submit()
    box.advance(10)
    ann.fill(pick=2)
    box.advance(10)
    rows = box.table("conjoint:pair")
    assert [row["chosen"] for row in rows] == [0, 0, *[None] * 8]
    assert [row["pick"] for row in rows[::2]] == [0, None, 1, 2, None]


@pytest.mark.parametrize(
    ("field", "profiles", "answers", "chosen"),
    [
        (p.YesNo("pick"), 1, [True, False], [1, 0]),
        (p.Integer("pick"), 2, [2, 7], [0, 1, None, None]),
        (Choice("pick", options=["1", "2", "3"]), 3, ["3", "1"], [0, 0, 1, 1, 0, 0]),
    ],
)
def test_other_fields_can_hold_the_choice(field, profiles, answers, chosen):
    task = Page("task", field)
    box = box_of(Conjoint("pair", LEVELS, task, tasks=2, profiles=profiles, choice="pick"))
    ann = box.join()
    for answer in answers:
        ann.submit(pick=answer)
    assert [row["chosen"] for row in box.table("conjoint:pair")] == chosen


def test_loops_around_and_inside_a_conjoint_keep_their_answers_apart():
    inner = p.Repeat(2, Page("again", p.Integer("n")))
    tasks = Conjoint("pair", LEVELS, Page("task", PICK), inner, profiles=2, choice="pick")
    box = box_of(p.ForEach("topic", ["a", "b"], Page("mood", p.Integer("mood")), tasks))
    ann = box.join()
    for start in (10, 20):
        ann.submit(mood=start)
        ann.submit(pick=start // 10)
        ann.submit(n=start + 1)
        ann.submit(n=start + 2)
    assert cells(box.table("conjoint:pair"), "topic", "task", "chosen", "mood", "n__1", "n__2") == [
        *(("a", 1, 1, 10, 11, 12), ("a", 1, 0, 10, 11, 12)),
        *(("b", 1, 0, 20, 21, 22), ("b", 1, 1, 20, 21, 22)),
    ]


def test_arms_may_each_have_a_conjoint_of_the_same_name():
    short = Conjoint("pair", {"age": [1]}, Page("short", PICK), choice="pick")
    other = Choice("best", options=[1, 2])
    full = Conjoint("pair", {"age": [2], "Car": ["No"]}, Page("full", other), choice="best")
    box = box_of(p.If(lambda player: player.number == 1, short, otherwise=full))
    box.join().submit(pick=1)
    box.join().submit(best=2)
    assert cells(box.table("conjoint:pair"), "age", "Car", "chosen") == [
        *((1, None, 1), (1, None, 0), (2, "No", 0), (2, "No", 1))
    ]


def test_wide_long_and_the_codebook_have_a_column_for_each_attribute_and_profile():
    box = box_of(Conjoint("pair", LEVELS, Page("task", PICK), tasks=2, weights={"Car": [3, 1]}))
    ann = box.join()
    ann.submit(pick=1)
    shown, (wide,), long = ann.player.history("pair"), box.table(), box.table("long")
    columns = [column for column in wide if column.startswith("pair")]
    assert len(columns) == 3 * 2 * 2 + 1 and wide["pair__order"] == list(shown[0][0])
    assert wide["pair__Country_of_origin__profile_1__2"] == shown[1][0]["Country of origin"]
    assert cells(long, "pair", "pair__age__profile_2", "pick", "pair__order") == [
        (1, shown[0][1]["age"], 1, wide["pair__order"]),
        (2, shown[1][1]["age"], None, wide["pair__order"]),
    ]
    entry = next(row for row in box.table("codebook") if row["column"] == "pair__Car__profile_1__2")
    assert cells([entry], "label", "values", "details") == [
        ("Car of profile 1 (pair 2)", {"No": "", "Yes": ""}, {"weights": "0.75, 0.25"})
    ]
    assert "chosen" not in box.table("conjoint:pair")[0]
    with pytest.raises(ProbandError, match='Did you mean "pair"'):
        box.table("conjoint:pairs")


SOURCE = """
    study = Study("T", Assign("arm", ["x", "y"]), Conjoint(
        "pair", {"Has a car": ["No", "Yes"], "Has a dog": ["Yes", "No"], "age": [30, 40]},
        Page("task", "{{ player.pair }}", Choice("pick", options=[1, 2])), tasks=3, choice="pick"))
"""


@pytest.fixture
def site(site_of, tmp_path):
    made = site_of(write_study(tmp_path / "s", SOURCE))
    for tab, picks in ((made.join(), "121"), (made.join(), "22")):
        for pick in picks:
            tab.post(pick=pick)
    return made


@pytest.mark.slow
def test_every_format_keeps_the_levels_of_attributes_that_share_names(site, tmp_path):
    for name, format in FORMATS.items():
        file = tmp_path / f"{name}.{format.ending}"
        run(
            "export",
            "s",
            "--db",
            site.path,
            "--shape",
            "conjoint:pair",
            "--format",
            name,
            "-o",
            file,
        )
    expected = site.table("conjoint:pair")
    for frame in (
        pandas.read_csv(tmp_path / "csv.csv"),
        pandas.read_excel(tmp_path / "xlsx.xlsx", engine="openpyxl"),
        pandas.read_json(tmp_path / "jsonl.jsonl", lines=True),
        pandas.read_stata(tmp_path / "dta.dta"),
        pyreadstat.read_sav(tmp_path / "sav.sav", apply_value_formats=True)[0],
    ):
        for column in ("Has_a_car", "Has_a_dog", "age", "chosen"):
            found = [None if pandas.isna(cell) else cell for cell in frame[column]]
            assert found == [row[column] for row in expected]


@pytest.mark.slow
def test_the_admin_the_api_and_the_archive_offer_the_same_table(site, tmp_path):
    admin = site.admin()
    assert 'value="conjoint:pair"' in admin.get("sessions/s/data")
    text = admin.get("sessions/s/export?shape=conjoint:pair")
    assert [row["chosen"] for row in csv.DictReader(io.StringIO(text))] == [*"1001100101", "", ""]
    headers = {"Authorization": f"Bearer {API_TOKEN}"}
    path = "/api/v1/sessions/s/export?shape=conjoint:pair"
    assert site.client.get(path, headers=headers).text == text
    run("archive", "s", "--db", site.path, "--run-stored-source", "-o", tmp_path / "s.zip")
    with zipfile.ZipFile(tmp_path / "s.zip") as archive:
        assert archive.read("data/conjoint-pair.csv").decode() == text
        assert "data/conjoint-pair.csv" in archive.read("README.md").decode()
    run("verify", tmp_path / "s.zip", "--run-stored-source")


def test_erasing_someone_removes_their_choices_and_the_rest_verifies(site):
    kept = site.table("conjoint:pair")[6:]
    run("erase", "s", 1, "--yes", "--db", site.path)
    rows = site.table("conjoint:pair")
    assert [row for row in rows if row["participant"] == 1 and row["chosen"] is not None] == []
    assert cells(rows[-6:], "age", "chosen") == cells(kept, "age", "chosen")
    run("verify", "s", "--db", site.path, "--run-stored-source")


def test_the_results_show_the_share_chosen_of_each_level(site):
    admin = site.admin()
    page = admin.get("sessions/s/results?by=")
    rows = [row for row in site.table("conjoint:pair") if row["chosen"] is not None]
    card = page.partition("<h4>Has a dog</h4>")[2].partition("</section>")[0].partition("<h4>")[0]
    chosen = [[row["chosen"] for row in rows if row["Has_a_dog"] == one] for one in ("Yes", "No")]
    assert re.findall(r"(\d+)% <small>\((\d+)\)", card) == [
        (str(round(100 * sum(some) / len(some))), str(len(some))) for some in chosen
    ]
    assert "5 answered tasks" in page
    by_arm = admin.get("sessions/s/results").partition("<h3>Marginal means")[2].partition("<h4>")[0]
    assert sorted(re.findall(r"n = (\d+)", by_arm)) == ["2", "3"]
