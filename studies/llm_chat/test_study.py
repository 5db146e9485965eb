from pathlib import Path

from proband.testing import Sandbox


def test_the_chat_ends_for_both_and_the_rating_is_reported():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit()
    box.advance(2)
    ann.act("chat", text="Hello")
    box.advance(2)
    assert [row["role"] for row in box.table("records:chat")] == ["host", "guest", "host"]
    ann.submit()
    ann.submit(rating={"helpful": 6, "pleasant": 5, "human": 1})
    assert [row["status"] for row in box.table()] == ["finished", "finished"]
    assert [point.value for point in box.report()["Ratings, from 1 to 7"].points] == [6, 1, 5]
