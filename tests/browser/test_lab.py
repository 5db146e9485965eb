"""Whole days in the lab, through the pages alone."""

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from lab import go, new_room, press
from support import exported, log_in, violations

expect.set_options(timeout=20_000)

GAME = """
def share(group):
    for player in group.players:
        player.pay(10 - player["given"] + 2 * player.other["given"] if player.others else 10)

study = Study(
    "Giving",
    Page("rules", "You have {{ settings.points }} points. [Rules](https://example.org/rules)"),
    Match(2, fill="robot"),
    Page("give", Integer("given", "How many do you give?", min=0, max=10)),
    Wait(share),
    End("finished", "You get {{ player.payment | money }}.", redirect="https://example.org/"),
    agents={"robot": Scripted(lambda player, page: {"given": 5})},
    settings={"points": 10},
    currency="EUR", point_value="0.125", show_up_fee=5,
)
"""


@pytest.mark.slow
def test_a_whole_lab_day(serve, context, machine, tmp_path):
    admin = log_in(context, serve(GAME, "--workers", 2))
    seat_list = "Platz;Bemerkung\r\n" + "".join(f"A{n};Tür\r\n" for n in range(1, 7))
    file = {"name": "seats.csv", "mimeType": "text/csv", "buffer": seat_list.encode("cp1252")}
    links = new_room(admin, file=file)
    seats = [machine(link) for link in links]
    expect(seats[0].page.locator("h1")).to_have_text("Seat A1")

    # All six machines are on, but nobody has come for A4.
    go(admin, "Seat map")
    expect(admin.locator("#present")).to_have_text("6")
    admin.get_by_role("checkbox", name="A4").uncheck()
    admin.fill("#start [name=name]", "morning")
    admin.fill("[name='setting.points']", "ten")
    admin.get_by_role("button", name="Start with the ticked seats").click()
    expect(admin.locator("#start .problem")).to_contain_text('does not fit the setting "points"')
    admin.fill("[name='setting.points']", "10")
    press(admin, "Start with the ticked seats", "Started")
    a, b, c, empty, d, e = seats
    people = [a, b, c, d, e]
    a.sees("You have 10 points.")
    expect(empty.page.locator("h1")).to_have_text("Seat A4")

    go(admin, "morning")
    admin.select_option("#hold select", "give")
    press(admin, "Hold", "Everyone will wait", "#hold")
    for person in people:
        person.answer("rules")
    for person in people:
        person.sees("The experimenter will continue")
    admin.bring_to_front()
    expect(admin.locator("#count-held")).to_have_text("5")
    admin.fill("#message textarea", "Any <b>questions</b>?")
    press(admin, "Send", "Sent the message to 5 participants")
    a.sees("Any <b>questions</b>?")
    a.frame.locator("#_ok").click()
    expect(a.frame.locator("#messages")).to_have_count(0)
    press(admin, "Release", "Released", "#holds")

    # A pause covers the page, and keeps what is typed.
    a.sees("How many do you give?")
    a.frame.locator("[name=given]").fill("1")
    press(admin, "Pause", "Paused")
    a.sees("The study is paused")
    expect(a.frame.locator("[name=given]")).to_be_hidden()
    press(admin, "Resume", "The session has resumed")
    expect(a.frame.locator("[name=given]")).to_be_visible()
    expect(a.frame.locator("[name=given]")).to_have_value("1")

    for person, given in ((a, 1), (c, 3), (d, 4), (e, 6)):
        person.answer("give", given=given)
    admin.bring_to_front()
    expect(admin.locator("#jams")).to_contain_text("Missing: 2 (seat A2)")
    admin.select_option("#filters [name=state]", "blocking")
    expect(admin.locator("#total")).to_have_text("1 participant")
    assert violations(admin) == []
    go(admin, "2")
    expect(admin.frame_locator("#their-screen").locator("main")).to_contain_text("How many")
    admin.get_by_role("button", name="Advance").click()
    expect(admin.locator(".advance .problem")).to_contain_text('no answer to "given"')
    admin.fill("[name='f.given']", "2")
    press(admin, "Advance", "Advanced participant 2")
    expect(admin.locator("#timeline")).to_contain_text("Answered by the experimenter")
    a.sees("You get €6.63.")  # 5 + 13 points at 0.125, half up
    admin.bring_to_front()
    admin.fill("#pay [name=text]", "-0,25")
    admin.fill("#pay [name=reason]", "Did not decide")
    press(admin, "Correct", "Corrected the payment")
    b.sees("You get €6.00.")

    go(admin, "Payment")
    paid = ["€6.63", "€6.00", "€6.88", "€6.50", "€6.75"]
    expect(admin.locator("#dues td b")).to_have_text(paid)
    expect(admin.locator("#sum")).to_have_text("€32.76")
    admin.get_by_role("button", name="Receipts").click()
    expect(admin.locator(".receipt td b")).to_have_text(paid)
    go(admin, "Export")
    with admin.expect_download() as download:
        admin.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "morning-wide.xlsx"
    download.value.save_as(tmp_path / "day.xlsx")
    header, *rows = (
        CalamineWorkbook.from_path(tmp_path / "day.xlsx").get_sheet_by_index(0).to_python()
    )
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert columns["participant__seat"] == ("A1", "A2", "A3", "A5", "A6", "")
    assert columns["given"] == (1, 2, 3, 4, 6, 5)

    # The afternoon: nobody touches the machines, and A4 is taken by someone who comes late.
    go(admin, "Room lab")
    for name in ("A3", "A4", "A5", "A6"):
        admin.get_by_role("checkbox", name=name).uncheck()
    admin.fill("[name='setting.points']", "20")
    press(admin, "Start with the ticked seats", "Started")
    a.sees("You have 20 points.")
    expect(e.page.locator("h1")).to_have_text("Seat A6")
    admin.select_option("#seat [name=seat]", "A4")
    press(admin, "Seat them", "Participant 3 is at seat A4")
    empty.sees("You have 20 points.")
    assert [seat.page.url for seat in seats] == links


@pytest.mark.slow
def test_an_unattended_kiosk_forgets_each_person(serve, context, machine, tmp_path):
    source = """
    study = Study(
        "Visitors",
        Page("who", "See [our site](https://example.org/).", Text("name", "Name?", personal=True)),
        Page("why", Text("why", "Why did you come, {{ player.name }}?"), back=True),
    )
    """
    admin = log_in(context, serve(source))
    (link,) = new_room(admin, count="1")
    kiosk = machine(link)
    go(admin, "Seat map")
    admin.fill("#start [name=name]", "foyer")
    admin.fill("[name=idle]", "6")
    press(admin, "Open unattended", "Anyone at a seat")
    page = kiosk.page

    page.bring_to_front()
    page.click("#_start")
    kiosk.sees("Name?")
    assert page.evaluate("document.fullscreenElement !== null")
    kiosk.frame.get_by_role("link").click()
    page.evaluate("history.back()")
    expect(kiosk.frame.locator("[name=name]")).to_have_attribute("autocomplete", "off")
    kiosk.answer("who", name="Ada Lovelace")
    kiosk.sees("Why did you come, Ada Lovelace?")
    first = page.frames[1].url
    kiosk.frame.locator("[name=why]").fill("Half a thought")

    # She pauses, is asked, comes back, and then walks away.
    page.locator("#still [data-stay]").click()
    expect(page.locator("#still")).to_be_hidden()
    expect(kiosk.frame.locator("[name=why]")).to_have_value("Half a thought")
    expect(page.locator("#_start")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
    assert page.request.get(first).status == 404
    page.evaluate("history.back()")

    page.click("#_start")
    kiosk.sees("Name?")
    expect(kiosk.frame.locator("[name=name]")).to_have_value("")
    kiosk.answer("who", name="Bob")
    kiosk.answer("why", why="Rain")
    kiosk.sees("Thank you")
    expect(page.locator("#_start")).to_be_visible()
    assert page.url == link
    assert violations(page) == []
    rows = exported(tmp_path / "x.db", "foyer")
    assert [(row["status"], row["name"], row["why"]) for row in rows] == [
        ("dropped", "Ada Lovelace", ""),
        ("finished", "Bob", "Rain"),
    ]
