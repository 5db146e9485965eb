from pathlib import Path

from proband.testing import Sandbox


def test_two_messages_are_needed_and_the_rating_is_reported():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit()
    ann.act("chat", text="Lisbon")
    ann.submit()
    assert ann.page == "talk"
    ann.act("chat", text="For its trams")
    assert [row["sender"] for row in box.table("records:chat")] == [None, 1, None, 1, None]
    ann.submit()
    ann.submit(rating={"helpful": 6, "pleasant": 5, "human": 1})
    assert (ann.status, ann.player["chat__turns"]) == ("finished", 2)
    assert [point.value for point in box.report()["Ratings, from 1 to 7"].points] == [6, 1, 5]
