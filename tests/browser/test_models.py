import pytest
from playwright.sync_api import expect

from support import ROOT, exported, log_in, prompt_of, start, violations

expect.set_options(timeout=20_000)


def test_a_person_plays_against_a_model(endpoint, serve, context, tmp_path):
    endpoint.answer = lambda request: {"q1": "B" if "> 1 | A | B" in prompt_of(request) else "A"}
    page = start(context, serve(ROOT / "studies" / "framed_dilemma", "--set", "rounds=2"))
    expect(page.locator("main")).to_contain_text("2 rounds with a language model")
    page.click("#_next")
    for theirs in "AB":
        expect(page.locator("main")).to_contain_text(f"Your partner has chosen {theirs}")
        page.check("[name=move][value=B]")
        page.click("#_next")
    expect(page.locator("main")).to_contain_text("You have earned 36 points")
    rows = exported(tmp_path / "x.db", "framed_dilemma")
    assert [(row["kind"], row["payoff"]) for row in rows] == [("human", "36"), ("llm", "8")]


def test_a_person_chats_with_a_model_and_the_admin_reads_it(endpoint, serve, context):
    def answer(request):
        heard = "Lisbon" in prompt_of(request)
        return {"move": {"press": "Send", "q1": "<b>Trams</b>!" if heard else "Hello."}}

    endpoint.answer = answer
    link = serve(ROOT / "tests/formats/studies/llm_chat")
    page = start(context, link)
    page.click("#_next")
    expect(page.locator(".lines")).to_contain_text("Hello.")
    page.fill("[name=text]", "Lisbon")
    page.keyboard.press("Enter")
    expect(page.locator(".line span")).to_have_text(["Hello.", "Lisbon", "<b>Trams</b>!"])

    admin = log_in(context, link)
    for name in ("llm_chat", "2", "Transcript"):
        admin.get_by_role("link", name=name, exact=True).first.click()
    expect(admin.locator(".prompt.reply").last).to_contain_text("<b>Trams</b>!")
    assert violations(admin) == []


@pytest.mark.slow
def test_the_meme_game_is_accessible_on_a_phone(endpoint, serve, context):
    times = "--set", "lobby_seconds=1", "--set", "round_seconds=8", "--set", "feed_seconds=60"
    page = start(context, serve(ROOT / "studies" / "meme_game", *times))
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("#_next")
    page.check("[name=meme][value=cat]")
    page.check("[name=place][value=own]")
    assert violations(page) == []
    # It is never sent. The round ends with the feed, and the draft counts.
    expect(page.locator(".post").first).to_contain_text("studio flat")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert violations(page) == []
