from pathlib import Path

from proband.testing import Sandbox


def test_the_interview_goes_through_both_topics_and_then_lets_them_go_on():
    box = Sandbox(Path(__file__).parent)
    ann = box.join()
    ann.submit(choice="sure")
    assert "You chose **40 euros for sure**" in ann.text
    for number in range(5):
        assert ann.view.button is None
        ann.act("why", text=f"Answer {number}")
    answers = [row for row in box.table("records:why") if row["sender"]]
    assert [row["topic"] for row in answers] == [None, 1, 1, 2, 2]
    ann.submit()
    assert ann.page == "feedback"
