import proband as p
from proband import Do, ForEach, If, Loop, Page, Repeat
from support import box_of

FIXED = ["session", "participant", "label", "kind", "agent", "status", "group", "role", "payoff"]


def test_a_question_that_nobody_reached_has_its_columns():
    steps = [
        If(False, Page("a", p.Text("never"))),
        Repeat(2, Page("b", p.Likert("grid", each=["u", "v"]))),
        ForEach("mode", ["bus"], Page("c", p.Choices("why", options=["cost"]))),
        Loop(Page("d", p.Text("trip")), chance=0.5, name="trips"),
    ]
    box = box_of(Page("first"), steps)
    box.join()
    columns = list(box.table("wide")[0])
    assert columns[:9] == FIXED
    assert columns[9:17] == [
        *("never", "grid__u__1", "grid__u__2", "grid__v__1", "grid__v__2"),
        *("why__bus", "why__cost__bus", "trip__1"),
    ]
    assert list(box.table("long")[0])[:12] == [*FIXED, "round", "mode", "trips"]


def test_long_has_a_row_per_innermost_pass_with_the_outer_values():
    pay = Do(lambda player: player.pay(player["x"]))
    rows = [{"id": "a", "size": 1}, {"id": "b", "size": 2}]
    inner = Repeat(2, Page("ask", p.Integer("x")), pay)
    box = box_of(Page("about", p.Integer("age")), ForEach("item", rows, inner, key="id"))
    ann = box.join(label="ann")
    ann.submit(age=30)
    for x in (1, 2, 3, 4):
        ann.submit(x=x)
    names = "age", "item", "item__size", "round", "x", "payoff", "payoff__total"
    assert [[row[name] for name in names] for row in box.table("long")] == [
        [30, "a", 1, 1, 1, 1, 10],
        [30, "a", 1, 2, 2, 2, 10],
        [30, "b", 2, 1, 3, 3, 10],
        [30, "b", 2, 2, 4, 4, 10],
    ]
    wide = box.table("wide")[0]
    assert (wide["x__b__1"], wide["payoff__b__2"], wide["payoff"]) == (3, 4, 10)
    last = box.table("answers")[-1]
    assert [last[c] for c in ("label", "page", "field", "item", "round", "value", "source")] == [
        *("ann", "ask", "x", "b", 2, 4, "submitted")
    ]


def test_choices_and_ranks_get_a_column_per_option():
    box = box_of(Page("a", p.Choices("c", options=["x", "y"]), p.Ranking("r", options=[1, 2])))
    box.join().submit(c=["y"], r=[2, 1])
    row = box.table()[0]
    assert [row[c] for c in ("c", "c__x", "c__y", "r__1", "r__2")] == [["y"], False, True, 2, 1]


def test_other_has_a_tick_and_a_text_and_an_item_has_its_key():
    box = box_of(
        ForEach("m", {"bus": "The bus"}, Page("a", p.Choices("c", options=[1], other=True)))
    )
    box.join().submit(c=["other"], c__other="mine")
    row = box.table("long")[0]
    assert [row[c] for c in ("m", "m__item", "c__other", "c__other_chosen")] == [
        "bus",
        "The bus",
        "mine",
        True,
    ]


def test_personal_answers_and_tokens_are_in_no_default_export():
    ask = Page("a", p.Choice("who", options=["a"], other=True, personal=True), p.Text("word"))
    box = box_of(ask)
    ann = box.join()
    ann.submit(who="other", who__other="Rumpelstiltskin", word="open")
    for shape in ("wide", "long", "answers", "log"):
        assert "open" in str(box.table(shape))
        assert "Rumpelstiltskin" not in str(box.table(shape))
        assert "Rumpelstiltskin" in str(box.table(shape, personal=True))
        assert ann._token not in str(box.table(shape, personal=True))


def test_columns_that_would_share_a_name_both_survive():
    box = box_of(Page("x", p.Integer("x", each=["seconds"])))
    box.join().submit(x={"seconds": 7})
    assert [box.table()[0][c] for c in ("x__seconds", "x__seconds_2")] == [7, 0]
