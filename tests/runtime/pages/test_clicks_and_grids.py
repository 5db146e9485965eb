"""The signals of clicks, devices, automated browsers and straight-lined grids."""

import pytest

from proband import Choice, Integer, Likert, Page, Repeat, Slider, Text, YesNo
from support import assert_rebuilds

ROWS = list("abcdef")
CLICKS = ("a__clicks", "a__first_click", "a__last_click")


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("counts", "clicks", "device", "flags"),
    [
        ("1 0 0 4 900 8100 9500 phone 0", [4, 0.9, 8.1], "phone", None),
        ("1 0 0 0 0 0 9500 tablet 1", [0, None, None], "tablet", "automated"),
        ("1 0 0", [None] * 3, None, None),
        ("1 0 0 4 900 8100 9500 Mozilla/5.0 0", [None] * 3, None, "no_script"),
    ],
)
def test_clicks_and_the_device_are_columns(site_of, counts, clicks, device, flags):
    site = site_of(Page("a", Text("town")), signals=True)
    site.join().post(town="x", _signals=counts)
    (row,) = site.table()
    assert [row[name] for name in CLICKS] == clicks
    assert (row["participant__device"], row["participant__flags"]) == (device, flags)


def test_the_device_has_one_column_and_shows_a_change(site_of):
    site = site_of(Repeat(3, Page("a", "Hello", back=True)), signals=True)
    for devices in (["phone"] * 3, ["phone", "computer", "phone"]):
        tab = site.join()
        tab.post(_signals="0 0 0 0 0 0 5 phone 0")
        tab.post(_do="back")
        for device in devices:
            tab.post(_signals=f"0 0 0 0 0 0 5 {device} 0")
    found = [[value for name, value in row.items() if "device" in name] for row in site.table()]
    assert found == [["phone"], ["several"]]
    by_round = [row["participant__device"] for row in site.table("long")]
    assert by_round == ["phone"] * 3 + ["several"] * 3
    assert_rebuilds(site.db, "s", site.plan)


def test_counts_that_are_saved_alone_keep_the_draft_and_count_at_a_timeout(site_of):
    site = site_of(Page("a", Text("town"), timeout=10, on_timeout={"town": None}), signals=True)
    tab = site.join()
    tab.post(town="Bonn", _shown="town", _signals="4 0 0 1 500 500 900 phone 1", _do="draft")
    tab.post(_shown="", _signals="4 0 3 2 500 7000 7100 phone 1", _do="draft")
    site.wait(11)
    (row,) = site.table()
    assert [row[name] for name in ("town", *CLICKS)] == ["Bonn", 2, 0.5, 7]
    assert row["participant__flags"] == "switched automated"


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("grid", "answers", "is_flagged"),
    [
        (Likert("g", each=ROWS), [2] * 6, True),
        (Likert("g", each=ROWS), [2] * 5 + [3], False),
        (Likert("g", each=ROWS, required=False), [2] * 5, True),
        (Likert("g", each=ROWS, required=False), [2] * 4, False),
        (Likert("g", each=ROWS, correct=2), [2] * 6, False),
        (Choice("g", each=ROWS, options=["x", "y", "z"]), ["x"] * 6, True),
        (Choice("g", each=ROWS, options=["safe", "risky"]), ["safe"] * 6, False),
        (YesNo("g", each=ROWS), ["no"] * 6, False),
        (Slider("g", each=ROWS), [50] * 6, True),
        (Slider("g", each=ROWS, total=60), [10] * 6, False),
        (Integer("g", each=ROWS), [0] * 6, False),
    ],
)
def test_only_a_long_grid_of_equal_ratings_is_straight_lined(site_of, grid, answers, is_flagged):
    site = site_of(Page("a", grid), signals=True)
    tab = site.join()
    site.wait(60)
    tab.post(
        **{f"g__{row}": one for row, one in zip(ROWS, answers, strict=False)}, _signals="0 0 0"
    )
    (row,) = site.table()
    assert row["status"] == "finished"
    assert row["participant__flags"] == ("straight_lined" if is_flagged else None)


@pytest.mark.own_database
def test_rows_that_on_timeout_supplied_make_no_straight_line(site_of):
    site = site_of(Page("a", Likert("g", each=ROWS), timeout=10, on_timeout={"g": 3}), signals=True)
    for count in (1, 5):
        site.join().post(**{f"g__{row}": 3 for row in ROWS[:count]}, _do="draft")
    site.wait(11)
    assert [row["participant__flags"] for row in site.table()] == [None, "straight_lined"]
