"""Options, rows and texts that only some people get, and answers shown by their labels."""

import pytest

from proband import Choice, Choices, Do, If, Likert, Page, Ranking, Shuffle, Study, Text, YesNo
from proband.core.errors import StudyError
from proband.testing import Sandbox
from support import box_of, one

SHOPS = {1: "**Market**", 2: "Mall", 3: "Online"}
USED = Page("all", Choices("used", "Where?", options=SHOPS, required=False))


def was_ticked(player, shop):
    return shop in player["used"]


def test_only_offered_options_and_rows_are_accepted_and_stored():
    box = box_of(
        USED,
        Page(
            "some",
            Choice("best", options=SHOPS, options_if=was_ticked),
            Likert("price", each=SHOPS, rows_if=was_ticked),
        ),
    )
    ann = box.join()
    ann.submit(used=[1, 3])
    ann.submit(best=2, price={1: 4, 3: 5})
    assert list(ann.errors) == ["best"]
    ann.submit(best=3, price={1: 4, 2: 1, 3: 5})
    (row,) = box.table()
    assert (row["best"], row["best__order"]) == (3, [1, 3])
    assert (row["price__1"], row["price__2"], row["price__3"]) == (4, None, 5)


def test_a_question_with_nothing_left_is_hidden():
    ann = one(
        USED,
        Page(
            "some",
            Ranking("order", "Rank them", options=SHOPS, options_if=was_ticked),
            Likert("price", "Rate them", each=SHOPS, rows_if=was_ticked),
        ),
    )
    ann.submit(used=[])
    assert "them" not in ann.text
    ann.submit()
    assert ann.status == "finished"


def test_a_minimum_of_ticks_never_exceeds_what_is_offered():
    ann = one(USED, Page("some", Choices("two", options=SHOPS, min=2, options_if=was_ticked)))
    ann.submit(used=[2])
    ann.submit(two=[2])
    assert ann.status == "finished"


def test_a_pinned_row_keeps_its_place():
    box = box_of(Page("p", Likert("a", each=list("wxyz"), shuffle_rows=True, pinned_rows=["y"])))
    orders = {tuple(box.join().player["a__row_order"]) for _ in range(60)}
    assert len(orders) == 6 and {order[2] for order in orders} == {"y"}


def test_a_text_box_can_be_optional():
    ann = one(Page("p", Choice("a", options=SHOPS, text_for=[3], text_required=False)))
    ann.submit(a=3)
    assert ann.status == "finished"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Text("a", rows_if=was_ticked), "no rows"),
        (lambda: Text("a", each=SHOPS, pinned_rows=[1]), "never move"),
        (lambda: Text("a", each=SHOPS, shuffle_rows=True, pinned_rows=[4]), "none of its rows"),
        (lambda: Choice("a", options=SHOPS, options_if=lambda p: 1), r"\(player, option\)"),
        (lambda: Page("p", If(True, Text("a"))), "give it show_if="),
        (lambda: Sandbox(Study("T", Page("p"), If(True, "Hello."))), "Put text on a page"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cure(make, words):
    with pytest.raises(StudyError, match=words):
        make()


def test_an_answer_is_shown_by_its_label_as_plain_text():
    def keep(player):
        player["kept"] = player.label_of("grid", 2)

    ann = one(
        USED,
        Page("p", Likert("grid", each=SHOPS, labels=["Low", "<b>High</b> &amp; rising"])),
        Do(keep),
        Page(
            "q", '{{ player.label_of("used") }}; {{ player.kept }}; [{{ player.label_of("no") }}]'
        ),
        Page("r", YesNo("no")),
    )
    ann.submit(used=[1, 2])
    ann.submit(grid={1: 1, 2: 2, 3: 1})
    assert "Market, Mall; High & rising; []" in ann.text


def test_a_text_follows_an_answer_on_its_own_page():
    note = If(lambda p: p["abroad"], "It takes longer.", otherwise="It is quick.")
    ann = one(Page("bank", Shuffle([YesNo("abroad"), note], "Hello."), Text("iban")))
    assert "It " not in ann.text
    ann.submit(abroad=True)
    assert "It takes longer." in ann.text
    ann.submit(abroad=False)
    assert "It is quick." in ann.text and "longer" not in ann.text
