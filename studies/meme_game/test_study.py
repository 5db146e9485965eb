from pathlib import Path

from proband.testing import Sandbox


def until(box, people, page):
    """Each person gets there in the same tenth of a second, whoever their opponent is."""
    while all(person.page != page for person in people):
        box.advance(0.1)
    assert {person.page for person in people} == {page}


def test_speed_gives_no_opponent_away_and_likes_follow_the_rules():
    box = Sandbox(
        Path(__file__).parent,
        settings={"rounds": 3, "round_seconds": 3, "feed_seconds": 1, "lobby_seconds": 2},
    )
    people = [box.join() for _ in range(6)]
    for person in people:
        person.submit()
    until(box, people, "post")
    pair = [person for person in people if person.player["opponent"] == "person"]
    assert len(pair) == 2  # Three wanted a person, so one of them got a model instead.
    for person in people:
        assert ("Your opponent is" in person.text) == person.player["told"]

    likes = []
    for places in (["shared", "shared"], ["shared", "own"], ["own", "own"]):
        until(box, people, "post")
        for person in people:
            person.submit(meme="cat", place=places[person is pair[1]])
        until(box, people, "feed")
        likes.append([person.player["likes"] for person in pair])
    assert likes == [[16, 16], [8, 18], [10, 10]]

    until(box, people, "suspect")
    pair[0].submit(guess="model")
    assert "Your opponent was a person" in pair[0].text
    assert box.report()["Share of posts to the own feed"].points
