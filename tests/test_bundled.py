"""The bundled studies treat people fairly when a partner leaves or idles, or a model fails."""

from decimal import Decimal

import pytest
from benchmarks.endpoint import Raw

from proband.core.statuses import INVALID, TOOK_PART
from proband.study.loading.loader import bundled, load
from proband.study.steps.flow import End
from proband.study.text.templates import visible_text
from proband.testing import Sandbox
from support import ROOT, assert_rebuilds, run

RELEASED = sorted((ROOT / "tests" / "formats" / "studies").iterdir())
ANSWERS = {
    "send": {"sent": 4},
    "reply": {"back": 5},
    "plan": {"plan": dict.fromkeys([2, 4, 6, 8, 10], 1)},
    "contribute": {"contribution": 7},
    "post": {"meme": "cat", "place": "own"},
    "suspect": {"guess": "model"},
    **{page: {"move": "A"} for page in ("decide", "lead", "follow")},
}
GAMES = {
    "trust": ("trust", 2, {}),
    "strategy method": ("trust", 2, {"strategy_method": True}),
    "public goods": ("public_goods", 4, {"rounds": 3}),
    "punishment": ("public_goods", 4, {"rounds": 3, "punishment": True}),
    "auction": ("double_auction", 4, {"periods": 2}),
    "repeated dilemma": ("repeated_dilemma", 4, {"chance": 0.3}),
    "framed dilemma": ("framed_dilemma", 2, {"rounds": 2, "partners": ["human"]}),
}


def start(name, count, **settings):
    box = Sandbox(name, settings=settings)
    people = [box.join() for _ in range(count)]
    for person in people:
        if name != "framed_dilemma":  # Its rules come after the Match.
            person.submit()
    return box, people


def answer(person):
    """Send the person's page if it can be sent, and return whether it could."""
    if person.view is None or person.page in ("market", "watch"):
        return False
    if person.page == "punish":
        person.submit(points={other.number: 1 for other in person.player.others})
    else:
        person.submit(**ANSWERS.get(person.page, {}))
    assert not person.errors
    return True


def play_out(box, people):
    """Let these people play promptly. Whenever one has to wait, they must see a clock."""
    for _ in range(100):
        while sum(map(answer, people)):
            pass
        if not (waiting := [person for person in people if person.status == "active"]):
            return
        clocks = {person.page: person._screen.seconds_left for person in waiting}
        assert None not in clocks.values(), clocks
        box.advance(min(clocks.values()) + 0.01)
    raise AssertionError("The game does not end.")


def money(person):
    return f"€{person.player.payment:.2f}"


@pytest.mark.parametrize("closes_tab", [False, True])
@pytest.mark.parametrize("absent", [0, 1])
@pytest.mark.parametrize("game", GAMES)
def test_the_others_reach_a_paid_ending_under_a_clock(game, absent, closes_tab):
    name, count, settings = GAMES[game]
    box, people = start(name, count, **settings)
    away = people.pop(absent)
    if closes_tab:
        away.close_tab()
    play_out(box, people)
    for person in people:
        assert person.status == ("finished" if count == 4 else "partner_left")
        assert money(person) in person.text
    assert away.status == "active" or money(away) in away.text
    assert_rebuilds(box._engine.db, "sandbox", box._plan)


@pytest.mark.parametrize("name", bundled())
def test_every_ending_that_a_person_can_reach_names_the_payment(name):
    plan = load(name)
    if plan.study.rates.currency is None:
        return
    unreachable = {INVALID} if plan.matches else {INVALID, "unmatched", "partner_left", "dropped"}
    *steps, built_in = plan.root.branches[0]
    assert isinstance(steps[-1].step, End)
    for node in plan.nodes.values():
        # A built game ends its agents' study with an End that has no text.
        is_for_agents = plan.built and str(node.step) == 'End "finished"' and not node.step.text
        is_unpaid = node is plan.ending(TOOK_PART)
        if isinstance(node.step, End) and not (node is built_in or is_for_agents or is_unpaid):
            assert node.step.status in unreachable or "player.payment" in str(node.step.text)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("trust", "€0.20"), ("public_goods", "€0.02"), ("double_auction", "€0.05")),
        *(("repeated_dilemma", "€0.01"), ("framed_dilemma", "€0.02"), ("meme_game", "€0.02")),
        ("built_dilemma", "€0.02"),
    ],
)
def test_the_first_page_says_what_a_point_is_worth(name, value):
    assert f"worth {value}" in Sandbox(name).join().text
    assert f"€{Decimal(str(load(name).study.rates.point_value)):.2f}" == value


def test_someone_whose_partner_leaves_the_trust_game_keeps_the_ten_points():
    box, (sender, _) = start("trust", 2)
    play_out(box, [sender])
    assert (sender.status, sender.player.payoff) == ("partner_left", 10)


def test_public_goods_tells_of_the_cap_and_of_a_smaller_group_and_is_exact():
    assert "at most 5" in Sandbox("public_goods", settings={"punishment": True}).join().text
    box, people = start("public_goods", 4)
    for person, amount in zip(people, [3, 7, 11, 0], strict=True):
        person.submit(contribution=amount)
    assert str(people[0].player["earned"]) == "25.40"
    people.pop()
    while len(people[0].player.others) == 3:
        while sum(map(answer, people)):
            pass
        box.advance(45)
    assert "now has 3 members" in people[0].text


def test_the_last_member_of_a_group_does_not_play_on_alone():
    for name in ("public_goods", "double_auction"):
        box, (ann, *others) = start(name, 4)
        for other in others:
            other.close_tab()
        play_out(box, [ann])
        assert ann.status == "partner_left" and money(ann) in ann.text


def test_an_offer_that_meets_the_other_side_trades_at_the_standing_price():
    _, (buyer, _, seller, _) = start("double_auction", 4)
    value, cost = buyer.player["limit"], seller.player["limit"]
    assert value > cost
    seller.act("post", price=cost)
    buyer.act("post", price=value)
    assert (buyer.player.get("price"), buyer.player.group["book"]) == (cost, [])
    assert f"profit is {value - cost}" in buyer.text


def test_a_period_shows_its_profit_and_a_leavers_offer_goes():
    box, (buyer, _, seller, other_seller) = start("double_auction", 4, seconds=400)
    seller.act("post", price=119)
    assert "119" in buyer.text
    seller.close_tab()
    box.advance(301)
    assert seller.status == "dropped" and "119" not in buyer.text
    other_seller.act("post", price=other_seller.player["limit"])
    buyer.act("accept", item=buyer.view.actions["accept"].items[0])
    box.advance(0 if buyer.page == "result" else 100)
    assert buyer.page == "result" and f"profit is {buyer.player.payoff}" in buyer.text


def test_the_repeated_dilemma_names_its_pairs():
    box, people = start("repeated_dilemma", 4, chance=0)
    play_out(box, people)
    row = box.table()[0]
    assert "pair__3" in row and not [column for column in row if "rules__group" in column]


DEBRIEFS = {
    "framed_dilemma": "story",
    "meme_game": "Your opponent was a language model",
    "built_dilemma": "story",
}


@pytest.mark.parametrize("reply", ["Eh?", Raw(404, "")], ids=["invalid", "down"])
@pytest.mark.parametrize("name", DEBRIEFS)
def test_a_person_whose_model_fails_is_soon_debriefed(site_of, endpoint, name, reply):
    endpoint.answer = lambda request: reply
    site = site_of(bundled()[name])
    ann = site.join()
    ann.post(consent="1")
    for _ in range(30):
        site.wait(5)
        screen = site.engine.show(ann.token)
        if screen.ending:
            break
        assert screen.seconds_left is not None, screen.player.position
        if screen.view and screen.player.position.step != "talk":
            ann.reload()
            ann.post(meme="cat", place="own", game_move="A")
    text = visible_text(screen.ending.html)
    assert screen.player.status == "partner_left" and DEBRIEFS[name] in text
    assert "€" in text


def test_nobody_rates_a_chat_partner_that_never_wrote(site_of, endpoint):
    endpoint.answer = lambda request: Raw(404, "")
    site = site_of(bundled()["llm_chat"])
    ann = site.join()
    ann.post()
    ann.post(_action="chat", _key="first-line", text="Hello")
    site.wait(2)
    ann.post()
    assert site.table()[0]["status"] == "no_reply" and "warm" in ann.html


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_the_released_version_of_a_bundled_study_still_runs(folder):
    assert "Passed" in run("test", folder, "-n", 4).output
