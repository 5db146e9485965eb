from decimal import Decimal

import pytest

import proband as p
from proband import Assign, Chart, End, If, Page, Repeat, StudyError
from proband.export.results.funnel import funnel
from proband.export.results.splits import Split
from proband.export.results.summaries import summaries
from proband.export.session_set import SessionSet
from support import box_of


def summed(box, summarise, **split):
    with box._engine.db.read() as tx:
        return summarise(SessionSet(tx, ["sandbox"]), Split(**split))


def test_each_question_is_summed_up_by_arm():
    box = box_of(
        Assign("arm", ["a", "b"]),
        Page(
            "ask",
            p.Integer("n"),
            p.Choices("shops", options=["x", "y"]),
            p.Ranking("rank", options=["r", "s"]),
            p.Text("name", personal=True),
            timeout=60,
            on_timeout={"n": 999, "shops": None, "rank": None, "name": None},
        ),
    )
    for number in range(40):
        person = box.join()
        a = person.player["arm"] == "a"
        person.submit(n=number % 2 + 100 * a, shops=["x", "y"][: 1 + a], rank=["s", "r"], name="Z")
    box.join()
    box.advance(61)
    arms, (n, shops, rank) = summed(box, summaries, by="arm")
    assert (arms, n.counts) == (["a", "b"], {"a": 20, "b": 20})
    assert [point.value > 100 for point in n.means] == [True, False]
    shares = [(point.x, point.series, point.value) for point in shops.bars]
    assert shares == [("x", "a", 1), ("x", "b", 1), ("y", "a", 1), ("y", "b", 0)]
    assert [(point.x, point.value) for point in rank.bars if point.series == "a"] == [
        *(("r", 2), ("s", 1))
    ]


def test_many_values_fall_into_round_classes_and_rounds_get_their_means():
    box = box_of(Repeat(2, Page("ask", p.Number("x"))))
    for number in range(20):
        person = box.join()
        person.submit(x=Decimal(number) - Decimal("0.5"))
        person.submit(x=5)
    _, (x,) = summed(box, summaries)
    assert [(point.x, point.n) for point in x.bars[:2]] == [
        ("-2 to under 0", 1),
        ("0 to under 2", 2),
    ]
    assert sum(point.n for point in x.bars) == 40
    assert [(point.x, point.value) for point in x.passes] == [(1, 9), (2, 5)]


def test_the_funnel_shows_where_each_arm_loses_people():
    box = box_of(
        Page("age", p.Integer("age")),
        If(lambda player: player["age"] < 18, End("screened_out")),
        Assign("arm", ["a", "b"]),
        Page("task"),
        Page("last"),
    )
    box.join().submit(age=10)
    people = [box.join() for _ in range(4)]
    for person in people:
        person.submit(age=30)
    for person in people:
        person.submit() if person.player["arm"] == "a" else person.close_tab()
    box.advance(301)
    found = summed(box, funnel, by="arm")
    assert found.arms == ["a", "b", "(none)"]
    assert [(s.page, s.reached, s.lost) for s in found.stages] == [
        ("age", {"a": 2, "b": 2, "(none)": 1}, {"(none)": 1}),
        ("task", {"a": 2, "b": 2}, {"b": 2}),
        ("last", {"a": 2}, {}),
    ]


@pytest.mark.parametrize(
    ("n", "t"), [(2, 12.706), (5, 2.776), (6, 2.571), (11, 2.228), (31, 2.042)]
)
def test_a_chart_s_interval_is_student_s(n, t):
    values = list(range(n))
    (point,) = Chart([{"x": 1, "y": y} for y in values], x="x", y="y").points
    spread = (sum((y - point.value) ** 2 for y in values) / (n - 1) / n) ** 0.5
    assert (point.high - point.value) / spread == pytest.approx(t, abs=0.001)


def test_a_chart_counts_each_unit_once():
    rows = [{"x": "a", "y": True, "pair": 1}] * 9 + [{"x": "a", "y": False, "pair": 2}]
    (point,) = Chart([*rows, {"x": "a", "y": None, "pair": 3}], x="x", y="y", unit="pair").points
    assert (point.value, point.n) == (0.5, 2)
    assert Chart(rows, x="x").points[0].value == 10
    with pytest.raises(StudyError, match='Did you mean "pair"'):
        Chart(rows, x="pairs")


def test_a_report_reads_the_session_and_cannot_write():
    def report(session):
        total = sum(player.get("n", 0) for player in session.players)
        return {"Sum": total, "Rows": session.table("wide")}

    box = box_of(Page("ask", p.Integer("n"), p.Text("name", personal=True)), report=report)
    box.join().submit(n=3, name="Ann")
    assert box.report()["Sum"] == "3"
    assert "name" not in box.report()["Rows"][0]
    writes = box_of(Page("ask"), report=lambda session: session.record("x", y=1))
    with pytest.raises(StudyError, match=r"test_summaries.py:\d+: The report records"):
        writes.report()
