"""A collection's items are shared out evenly, passed on without forks, and paid for once."""

import re
import threading
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from proband import (
    Block,
    Call,
    Claim,
    Contribute,
    Do,
    End,
    Integer,
    Page,
    Repeat,
    Study,
    StudyError,
    Text,
    Wave,
)
from proband.runtime.sessions import edits
from proband.runtime.sessions.joining import JoinRequest
from proband.study.loading.loader import load
from support import Tab, assert_rebuilds, box_of, run


def verify(box):
    assert_rebuilds(box._engine.db, box._session, box._plan)


def rating(**options):
    return Claim("face", "faces", Page("rate", Integer("trust")), **options)


def chain(*more, review=False, **options):
    return Claim(
        "story",
        "stories",
        Page("retell", "{{ player.story }}", Text("mine")),
        Contribute("stories", lambda p: p["mine"], review=review),
        *more,
        **{"start": ["The fox"], "generations": 3, **options},
    )


def settle(p):
    p.pay(3 * p["got"] - p["back"])
    p.author("got").pay(10 - p["got"] + p["back"])


def trust(*more, after_sending=(), **options):
    send = [Page("send", Integer("sent")), Contribute("transfers", lambda p: p["sent"])]
    returning = Page("return", "{{ player.got }}", Integer("back")), Do(settle), *more
    return Claim("got", "transfers", returning, empty=[send, after_sending], **options)


def test_each_item_is_rated_equally_often_and_by_nobody_twice():
    faces = [{"file": f"{n}.png", "author": "Vermeer"} for n in range(6)]
    box = box_of(Repeat(3, rating(start=faces, times=4)))
    people = [box.join() for _ in range(8)]
    for _ in range(3):
        for person in people:
            if person.page == "rate":
                person.submit(trust=1)
    rows = [row for row in box.table("long") if row["trust"]]
    uses = Counter(row["face__file"] for row in rows)
    assert len(uses) == 6 and max(uses.values()) == 4 and len(rows) >= 22
    assert len({(row["participant"], row["face__item"]) for row in rows}) == len(rows)
    assert {(r["face__author"], r["face__author_value"]) for r in rows} == {(None, "Vermeer")}
    assert [item["uses"] for item in box.table("collection:faces")] == [
        uses[f["file"]] for f in faces
    ]
    assert box.table("collection:faces")[0]["value__file"] == faces[0]["file"]
    verify(box)


def test_the_same_items_do_not_always_go_together():
    box = box_of(Repeat(2, rating(start=range(10), times=4)))
    for _ in range(15):
        person = box.join()
        person.submit(trust=1), person.submit(trust=1)
    assert len({frozenset([row["face__1"], row["face__2"]]) for row in box.table()}) > 8


def test_a_chain_is_passed_on_and_ends_after_its_generations():
    box = box_of(chain())
    people = [box.join() for _ in range(5)]
    for n, (person, told) in enumerate(zip(people, ["The fox", "v0", "v1"], strict=False)):
        assert told in person.text and [p.page for p in people].count("retell") == 1
        person.submit(mine=f"v{n}")
    assert [person.status for person in people] == ["finished"] * 3 + ["full"] * 2
    columns = ["story__item", "story__author", "story__chain", "story__generation"]
    assert [[row[c] for c in columns] for row in box.table()[:3]] == [
        [1, None, 1, 0],
        [2, 1, 1, 1],
        [3, 2, 1, 2],
    ]
    assert [item["value"] for item in box.table("collection:stories")] == [
        "The fox",
        "v0",
        "v1",
        "v2",
    ]
    verify(box)


def test_nobody_meets_a_chain_twice_or_waits_for_one_that_they_have_met():
    box = box_of(Repeat(3, chain(start=["A", "B"], generations=9)))
    ann, bob = box.join(), box.join()
    ann.submit(mine="a")
    assert ann.view is None and ann.status == "active"
    bob.submit(mine="b")
    ann.submit(mine="c")
    assert (ann.status, bob.page) == ("full", "retell")


def test_a_child_is_offered_only_once_its_claim_is_through():
    box = box_of(chain(Page("after")))
    ann, bob = box.join(), box.join()
    ann.submit(mine="Half done")
    assert bob.view is None
    ann.close_tab()
    box.advance(301)
    assert "The fox" in bob.text
    bob.submit(mine="Bob's"), bob.submit(), ann.submit()
    assert "Bob" in box.join().text
    states = [(item["value"], item["state"]) for item in box.table("collection:stories")[1:]]
    assert states == [("Half done", "pending"), ("Bob's", "offered")]
    verify(box)


@pytest.mark.parametrize("taken", [False, True])
@pytest.mark.parametrize("how", ["time", "gone"])
def test_a_late_answer_counts_unless_someone_has_taken_the_place(how, taken):
    box = box_of(rating(start=["a"], timeout=60 if how == "time" else None))
    ann = box.join()
    if how == "gone":
        ann.close_tab()
    box.advance(400)
    bob = box.join() if taken else None
    ann.submit(trust=5)
    if bob:
        bob.submit(trust=1)
    rows = box.table()
    assert (rows[0]["trust"], rows[0]["face__counted"], ann.status) == (5, not taken, "finished")
    assert box.table("collection:faces")[0]["uses"] == 1 and box.join().status == "full"
    verify(box)


def test_someone_who_returns_gets_their_place_back():
    box = box_of(rating(start=["a"]))
    ann = box.join()
    ann.close_tab()
    box.advance(400)
    ann.reload()
    assert box.join().view is None
    verify(box)


@pytest.mark.parametrize(
    "around",
    [
        lambda claim: Block(claim, timeout=30),
        lambda claim: Wave("w", claim, grace=30),
    ],
)
def test_an_item_comes_free_when_the_time_around_it_runs_out(around):
    box = box_of(around(rating(start=["a"])))
    box.join()
    box.advance(20)
    bob = box.join()
    box.advance(11)
    assert bob.page == "rate"
    verify(box)


@pytest.mark.parametrize(("status", "second"), [("finished", "full"), ("screened_out", "active")])
def test_an_end_inside_a_claim_uses_the_item_only_if_it_finishes(status, second):
    box = box_of(Claim("face", "faces", Page("rate"), End(status), start=["a"]))
    ann, bob = box.join(), box.join()
    ann.submit()
    assert bob.status == second
    verify(box)


def test_someone_who_has_left_the_queue_gets_no_item_until_they_return():
    box = box_of(chain())
    ann, bob, cy = box.join(), box.join(), box.join()
    bob.close_tab()
    box.advance(400)
    ann.submit(mine="one")
    cy.submit(mine="two")
    bob.reload()
    assert "two" in bob.text
    verify(box)


def test_where_chooses_among_the_items_and_start_may_read_the_settings():
    claim = rating(
        start=lambda s: range(s.settings["n"]), where=lambda p, item: item == 40 + p.number
    )
    box = box_of(claim, settings={"n": 43})
    assert [box.join().player.get("face") for _ in range(3)] == [41, 42, None]
    verify(box)


@pytest.mark.parametrize("ending", [(), End("screened_out")])
def test_an_author_is_paid_whatever_their_ending_and_outside_the_claimants_loops(ending):
    box = box_of(Repeat(1, trust(after_sending=ending)))
    ann = box.join()
    ann.submit(sent=4)
    box.advance(timedelta(days=3))
    box.join().submit(back=5)
    assert [(row["payoff"], row.get("payoff__1")) for row in box.table()] == [(11, None), (7, 7)]
    verify(box)


def test_an_author_is_paid_once_even_if_the_claimant_leaves_after_paying():
    box = box_of(trust(Page("result")))
    ann = box.join()
    ann.submit(sent=4)
    bob = box.join()
    bob.submit(back=5)
    bob.close_tab()
    box.advance(4000)
    assert (box.join().page, ann.player.payoff) == ("send", 11)
    verify(box)


def test_an_author_is_seen_as_they_were_in_the_round_of_their_item():
    def thank(p):
        p.author("idea")["thanked"] = p.number
        p["why_read"] = p.author("idea")["why"]

    write = Page("write", Text("text"), Text("why")), Contribute("ideas", lambda p: p["text"])
    read = Page("read", "{{ player.author('idea').why }}"), Do(thank)
    call = Call("again", lambda p: p.author("idea")["why"])
    box = box_of(
        Repeat(2, Claim("idea", "ideas", read, call, where=lambda p, i: i == "b", empty=write))
    )
    ann = box.join()
    ann.submit(text="a", why="first"), ann.submit(text="b", why="second")
    bob = box.join()
    assert "second" in bob.text
    bob.submit()
    of_ann, of_bob = box.table()
    assert (of_ann["thanked__2"], of_bob["why_read__1"], of_bob["again__1"]) == (
        2,
        "second",
        "second",
    )
    verify(box)


def test_a_start_item_has_no_author_and_a_wrong_name_is_explained():
    ann = box_of(rating(start=["a"])).join()
    assert ann.player.author("face") is None
    with pytest.raises(Exception, match='Did you mean "face"'):
        ann.player.author("faces")


def test_a_variable_can_still_be_called_author():
    text = "{{ player.author | default('nobody') }} {{ player.author is defined }}"
    ann = box_of(Page("a", text), Page("b", Text("author")), Page("c", text)).join()
    assert "nobody False" in ann.text
    ann.submit(), ann.submit(author="Eliot")
    assert "Eliot True" in ann.text


def test_the_admin_reviews_and_a_rejected_link_is_told_again(site_of):
    site = site_of(chain(review=True))
    admin, path = site.admin(), "sessions/s/collections"
    assert "first participant" in admin.get(path)
    site.join().post(mine="<b>Spam</b>")
    assert "The study ends here" in site.join().html
    assert "&lt;b&gt;Spam" in admin.get(path)
    for _ in "12":
        admin.post(path, collection="stories", item=2, decision="reject")
    admin.post(path, 409, collection="stories", item=2, decision="pass")
    admin.post(path, 404, collection="stories", item=9, decision="pass")
    again = site.join()
    assert "The fox" in again.html
    again.post(mine="A fox")
    admin.post(path, collection="stories", item=3, decision="pass")
    assert "A fox" in site.join().html
    assert re.search(r"<b>1<small> of 3</small></b> uses", admin.get(path))
    assert_rebuilds(site.db, "s", site.plan)


def test_a_removed_author_is_not_paid(site_of):
    site = site_of(trust(after_sending=Page("more")))
    site.join().post(sent=4)
    site.intervene(1, "remove")
    site.join().post(back=5)
    assert [row["payoff"] for row in site.table()] == [0, 7]


def erase(site, number):
    run("erase", "s", number, "--yes", "--db", site.path)
    site.wait(0)


def test_erasing_an_author_follows_the_copies(site_of):
    site = site_of(trust())
    site.join().post(sent=987)
    site.join().post(back=5)
    site.join().post(sent=654)
    erase(site, 1), erase(site, 3)
    assert site.join().page == "send"
    everything = [site.table(shape) for shape in ("wide", "log", "collection:transfers")]
    assert [row["got"] for row in everything[0]] == [None] * 4
    assert not any(
        "987" in str(e["payload"]) for e in everything[1] if e["kind"] in ("set", "contributed")
    )
    assert [item["value"] for item in everything[2]] == [None, None]
    assert everything[0][1]["payoff"] == Decimal(3 * 987 - 5)
    assert_rebuilds(site.db, "s", site.plan)


def test_a_chain_goes_on_from_before_an_erased_link(site_of):
    site = site_of(chain())
    site.join().post(mine="My neighbour Quentin did it")
    reader, waiting = site.join(), site.join()
    erase(site, 1)
    assert "Quentin" not in reader.reload() + str(site.table("log"))
    assert "The fox" in waiting.reload()
    assert_rebuilds(site.db, "s", site.plan)


def test_an_edit_of_the_start_items_is_pointed_out(site_of):
    site = site_of(rating(start=["a", "b"]))
    site.join()
    site.engine.plans = {site.plan.name: load(Study("Test", rating(start=["b", "c"])))}
    with site.db.read() as tx:
        (warning,) = edits.review(site.engine.context(tx, "s")).warnings
    assert "keeps the items that it began with" in warning


def at_once(count, work):
    barrier, errors = threading.Barrier(count), []

    def one(n):
        try:
            barrier.wait()
            work(n)
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=one, args=[n]) for n in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert errors == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ratings", "chains"])
def test_a_hundred_at_once_neither_overuse_an_item_nor_fork_a_chain(site_of, kind):
    is_chain = kind == "chains"
    site = site_of(
        chain(start=[*"ABCDE"], generations=6) if is_chain else rating(start=range(10), times=3)
    )
    tabs = {}

    def join(n):
        tabs[n] = Tab(site, f"/p/{site.engine.join('s', JoinRequest())}")

    def answer(n):
        tabs[n].reload()
        if tabs[n].page:
            tabs[n].post(mine=f"By {n}", trust=1)

    at_once(100, join)
    for _ in range(7 if is_chain else 1):
        at_once(100, answer)
    assert Counter(row["status"] for row in site.table()) == {"finished": 30, "full": 70}
    items = site.table("collection:stories" if is_chain else "collection:faces")
    if is_chain:
        assert sorted((i["chain"], i["generation"]) for i in items) == [
            (chain, generation) for chain in range(1, 6) for generation in range(7)
        ]
    else:
        assert [item["uses"] for item in items] == [3] * 10
    assert_rebuilds(site.db, "s", site.plan)


@pytest.mark.own_database
@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda: Claim("face", Page("p")), "needs the name of a collection"),
        (lambda: rating(start="faces.csv"), "needs a list"),
        (lambda: rating(), "nothing adds an item"),
        (lambda: rating(start=[1], times=0), "whole number from 1"),
        (lambda: rating(start=[1], generations=3), "nothing continues its chains"),
        (lambda: rating(start=[1], where=lambda item: True), r"function of \(player, item\)"),
        (lambda: [rating(start=[1]), Claim("more", "faces", start=[2])], "another start="),
        (lambda: Contribute("ideas", "mine"), "needs a function"),
    ],
)
def test_a_mistake_is_refused_on_loading(steps, message):
    with pytest.raises(StudyError, match=message):
        box_of(steps())
