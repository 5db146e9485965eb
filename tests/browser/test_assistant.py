"""An assistant runs a lab day through the pages alone, and gets no personal answer."""

import re

from playwright.sync_api import expect

from lab import go, new_room, press
from support import PASSWORD, exported, log_in, violations

STUDY = """
def share(group):
    for player in group.players:
        player["letter"] = f"Dear {player['name']}"
        player.pay(10 - player["given"] + 2 * player.other["given"])

study = Study(
    "Giving",
    Page("about", Text("name", personal=True), Integer("born", personal=True)),
    Match(2),
    Page(
        "give",
        "Hello {{ player.name }}, born {{ player.born }}. "
        "You play with {{ player.other['name'] }}.",
        Integer("given", "How many do you give, {{ player.name }}?", min=0, max=10),
        Text("iban", "Your account?", personal=True),
    ),
    Wait(share),
    End("finished", "{{ player.letter }}, you get {{ player.payment | money }}."),
    currency="EUR", point_value="0.125", show_up_fee=5,
)
"""
SECRETS = "Zorbulon|Quaxxine|19876543|DE99SECRET"


def test_a_lab_day_as_an_assistant(serve, context, browser, machine, tmp_path):
    owner = log_in(context, serve(STUDY))
    go(owner, "Accounts")
    owner.fill("#add [name=name]", "Sam")
    owner.select_option("#add [name=role]", "assistant")
    owner.get_by_role("button", name="Add the account").click()
    link = owner.locator("#link").input_value()
    assert violations(owner) == []

    admin, replies = browser.new_page(), []

    def keep(route):
        reply = route.fetch(max_redirects=0)
        replies.append((route.request.url, reply.body().decode(errors="replace")))
        route.fulfill(response=reply)

    admin.on("dialog", lambda dialog: dialog.accept())
    admin.goto(link)
    for name in ("password", "again"):
        admin.fill(f"[name={name}]", PASSWORD)
    admin.keyboard.press("Enter")
    expect(admin.locator("#own-account")).to_have_text("sam assistant")
    admin.route("**/admin/**", keep)
    a, b = (machine(seat) for seat in new_room(admin, count="2"))
    go(admin, "Seat map")
    expect(admin.locator("#present")).to_have_text("2")
    admin.fill("#start [name=name]", "day")
    press(admin, "Start with the ticked seats", "Started")
    a.answer("about", name="Zorbulon", born=19876543)
    b.answer("about", name="Quaxxine", born=19876543)
    a.answer("give", given=3, iban="DE99SECRET1")
    b.sees("You play with Zorbulon")
    with b.page.expect_response(lambda reply: "DE99SECRET2" in (reply.request.post_data or "")):
        b.frame.locator("[name=iban]").fill("DE99SECRET2")

    go(admin, "day", "2")
    expect(admin.frame_locator("#their-screen").locator("body")).to_contain_text("Hello •••")
    admin.fill("[name='f.given']", "4")
    press(admin, "Advance", "Advanced participant 2")
    b.sees("Dear Quaxxine, you get €6.50")
    go(admin, "Monitor", "1")
    expect(admin.locator("#values")).to_contain_text("Dear •••")
    expect(admin.frame_locator("#their-screen").locator("body")).to_contain_text("you get €6.88")

    go(admin, "Payment")
    admin.get_by_role("button", name="Prepare a run for cash").dblclick()
    expect(admin.locator("#total")).to_have_text("€13.38")
    assert violations(admin) == []
    go(admin, "Receipts")
    expect(admin.locator(".receipt")).to_have_count(2)
    admin.go_back()
    press(admin, "Mark as paid", "marked as paid")
    go(admin, "Room lab", "Seats and links", "Seat map")
    press(admin, "Clear the room", "The room is cleared")
    admin.unroute_all(behavior="ignoreErrors")
    admin.close()

    assert len(replies) > 20
    assert [url for url, body in replies if re.search(rf"{SECRETS}|/p/\w{{32}}", body)] == []
    db = tmp_path / "x.db"
    assert [row["iban"] for row in exported(db, "day")] == ["DE99SECRET1", "DE99SECRET2"]
    assert [row["paid"] for row in exported(db, "day", "balances")] == ["6.88", "6.50"]
    go(owner, "Activity")
    expect(owner.get_by_role("row").filter(has_text='used "advance"')).to_contain_text("sam")
    assert violations(owner) == []
