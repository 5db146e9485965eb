import pytest

import proband as p
from proband import Assign, Block, Do, If, Loop, Page
from support import box_of, one

BRANCHES = (
    Page("ask", p.YesNo("car")),
    If(
        lambda q: q["car"],
        Page("drive", p.Integer("km"), back=True),
        otherwise=Page("ride", p.Integer("stops"), back=True),
    ),
    Page("last", p.Text("note"), back=True),
)


def test_answers_on_an_abandoned_branch_leave_the_tables_and_stay_in_the_log():
    box = box_of(*BRANCHES)
    ann = box.join()
    ann.submit(car=True)
    ann.submit(km=4711)
    ann.back()
    ann.back()
    ann.submit(car=False)
    assert "km" not in ann.player
    assert box.table()[0]["km"] is None
    assert [(row["field"], row["value"]) for row in box.table("answers")] == [("car", False)]
    assert "4711" in str(box.table("log"))


def test_going_back_loses_nothing_while_the_path_stays():
    box = box_of(*BRANCHES)
    ann = box.join()
    ann.submit(car=True)
    ann.submit(km=12)
    ann.fill(note="half")
    ann.back()
    ann.back()
    assert ann.view.typed == {"car": ["yes"]}
    ann.submit(car=True)
    assert (ann.view.typed, box.table()[0]["km"]) == ({"km": ["12"]}, 12)
    ann.submit(km=13)
    assert ann.view.typed == {"note": ["half"]}
    assert [row["value"] for row in box.table("answers")] == [True, 13]


def test_a_field_that_is_hidden_the_second_time_loses_its_answer():
    first = Page("a", p.YesNo("car"), p.Integer("km", show_if=lambda q: q["car"]))
    box = box_of(first, Page("b", back=True))
    ann = box.join()
    ann.submit(car=True, km=5)
    ann.back()
    ann.submit(car=False)
    assert box.table()[0]["km"] is None


def test_back_keeps_draws_and_the_order_is_exported():
    pick = Page("pick", p.Choice("x", options=range(20), shuffle=True), back=True)
    box = box_of(Page("a"), Assign("arm", list(range(20))), pick)
    ann = box.join()
    ann.submit()
    drawn = ann.player["arm"], ann.view.fields["x"].options
    ann.back()
    ann.submit()
    assert (ann.player["arm"], ann.view.fields["x"].options) == drawn
    assert box.table()[0]["x__order"] == drawn[1] != list(range(20))
    assert box.join().page == "a"


def test_going_back_can_shorten_a_loop():
    trip = Page("trip", p.YesNo("more"), back=True)
    box = box_of(Loop(trip, until=lambda q: not q["more"]), Page("z", back=True))
    ann = box.join()
    for more in (True, True, False):
        ann.submit(more=more)
    for _ in range(3):
        ann.back()
    ann.submit(more=False)
    assert (ann.page, ann.player.history("more")) == ("z", [False])
    assert len(box.table("long")) == 1


@pytest.mark.parametrize(
    "before",
    [
        [Page("a"), Do(lambda player: None)],
        [Page("a", timeout=9)],
        [Block(Page("a"), timeout=9)],
    ],
)
def test_back_never_crosses_code_or_a_clock(before):
    ann = one(*before, Page("b", back=True))
    ann.submit()
    ann.back()
    assert ann.page == "b"


def test_a_block_that_runs_out_after_back_keeps_every_answer():
    pages = [Page(f"p{n}", p.Integer(f"x{n}"), back=True) for n in range(3)]
    box = box_of(Block(*pages, timeout=60), Page("z"))
    ann = box.join()
    ann.submit(x0=0)
    ann.submit(x1=1)
    ann.back()
    ann.back()
    ann.fill(x0=5)
    box.advance(60)
    assert (ann.page, ann.player["x0"], ann.player["x1"]) == ("z", 5, 1)
