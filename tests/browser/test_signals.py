"""What the page counts, and erasing from the admin."""

from support import exported, log_in, start, violations

STUDY = """
study = Study(
    "T", Page("a", LongText("essay")), Page("b", LongText("again")), Page("c", LongText("made")),
    signals=True,
)
"""
TEXT = "Thirty characters, and some more."


def test_typing_pasting_and_leaving_are_counted_and_can_be_erased(serve, context, tmp_path):
    link = serve(STUDY)
    page = start(context, link)
    page.locator("[name=essay]").press_sequentially(TEXT[:10])
    page.reload()
    page.wait_for_selector("#screen[data-ready]")
    page.locator("[name=essay]").press("End")
    page.locator("[name=essay]").press_sequentially(TEXT[10:])
    page.keyboard.press("ControlOrMeta+a"), page.keyboard.press("ControlOrMeta+c")
    page.click("#_next")
    page.locator("[name=again]").press("ControlOrMeta+v")
    # Playwright has every tab believe that it has the focus. A frame takes it for real.
    page.evaluate(
        "document.body.appendChild(document.createElement('iframe')).contentWindow.focus()"
    )
    page.click("#_next")
    page.fill("[name=made]", TEXT)
    page.click("#_next")
    page.wait_for_selector("[data-status=finished]")

    (row,) = exported(tmp_path / "x.db", "s")
    counts = [[int(row[f"{p}__{what}"]) for what in ("keys", "pasted", "switches")] for p in "abc"]
    assert counts == [[len(TEXT), 0, 0], [0, len(TEXT), 1], [1, 0, 0]]
    assert row["participant__flags"] == "pasted untyped"

    admin = log_in(context, link)
    admin.goto(link.replace("/join/", "/admin/sessions/"))
    assert admin.locator("#p1 .is-flag").all_inner_texts() == ["pasted", "untyped"]
    admin.click("#p1 a")
    admin.click("#erasure a")
    assert violations(admin) == []
    admin.fill("[name=confirm]", "s")
    admin.keyboard.press("Enter")
    admin.wait_for_selector("#state .is-erased")
    assert exported(tmp_path / "x.db", "s")[0]["essay"] == ""
