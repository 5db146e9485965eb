"""A page's own script can use actions, save rows and attach files, and bring its own files."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from proband.study.loading.loader import bundled
from support import exported, run, start, write_study

expect.set_options(timeout=20_000)

ACTING = """
def add(player, amount):
    if amount == 13:
        return "Unlucky."
    player["total"] = player.get("total", 0) + amount
    return {"total": player["total"]}

study = Study(
    "T",
    Page("a", Text("note", "Note"), Action("add", add, Integer("amount", max=20), hidden=True),
         scripts="task.js"),
    Page("b", "{{ player.total }} and {{ player.records('keys') | length }}"),
)
"""
READY = "window.ready = true"


def started(context, link):
    page = start(context, link)
    page.wait_for_function("() => window.ready")
    return page


def test_an_action_replies_once_and_the_page_waits_for_what_is_unsent(context, serve):
    page = started(context, serve(ACTING, static__task_js=READY))
    act = "amount => proband.act('add', { amount }).catch((error) => error.message)"
    assert page.locator("[name=_action], [name=amount]").count() == 0
    page.fill("[name=note]", "kept")
    page.route("**/act?*", lambda route: (route.fetch(), route.abort()), times=1)
    assert page.evaluate(act, 2) == {"total": 2}
    assert page.evaluate(act, 13) == "Unlucky."
    assert page.evaluate(act, 21) == "Please enter 20 or less."
    for path in ("act", "rows"):
        page.route(f"**/{path}?*", lambda route: route.abort(), times=1)
    page.evaluate("proband.record('keys', { a: 1 }); void proband.act('add', { amount: 3 })")
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("5 and 1")


def test_libraries_run_once_before_scripts_and_styles_go_with_their_page(context, serve):
    study = """
    page = Page("a", "Hi", libraries=["one.js", "two.js"], scripts="own.js", styles="a.css")
    study = Study("T", Repeat(2, page), Page("b", "Bye"))
    """
    link = serve(
        study,
        static__one_js="const order = ['one']",
        static__two_js="order.push('two')",
        static__own_js="order.push('own'); document.querySelector('.prose').textContent = order",
        static__a_css=".prose { color: rgb(1, 2, 3) }",
    )
    page = start(context, link)
    for text in ("one,two,own", "one,two,own,own"):
        expect(page.locator(".prose")).to_have_text(text)
        expect(page.locator(".prose")).to_have_css("color", "rgb(1, 2, 3)")
        page.click("#_next")
    expect(page.locator(".prose")).to_have_text("Bye")
    expect(page.locator(".prose")).not_to_have_css("color", "rgb(1, 2, 3)")


def test_a_script_attaches_a_file(context, serve, tmp_path):
    study = (
        'study = Study("T", Page("a", Upload("work", "Work"), scripts="a.js"), Page("b", "Bye"))'
    )
    page = started(context, serve(study, static__a_js=READY))
    page.evaluate("proband.attach('work', new Blob(['abc']), 'work.txt'); proband.submit()")
    expect(page.locator("main")).to_contain_text("Bye")
    assert "work.txt" in exported(tmp_path / "x.db", "s")[0]["work"]


def test_two_people_see_each_others_lines(context, serve, tmp_path):
    link = serve(bundled()["drawing_board"])
    ann, bob = start(context, link), start(context, link)
    for page in (ann, bob):
        page.click("#_next")
    ann.wait_for_function("() => document.querySelector('#board') && proband.act")
    ann.wait_for_timeout(500)
    box = ann.locator("#board").bounding_box()
    ann.mouse.move(box["x"] + 10, box["y"] + box["height"] / 2)
    ann.mouse.down()
    ann.mouse.move(box["x"] + box["width"] + 30, box["y"] + box["height"] / 2, steps=5)
    ann.mouse.up()
    expect(ann.locator("#board-note")).to_have_text("Strokes left: 199")
    painted = "() => board.getContext('2d').getImageData(300, 300, 1, 1).data[3] > 0"
    bob.wait_for_function(painted)
    bob.reload()
    bob.wait_for_function(painted)
    run("verify", "drawing_board", "--db", tmp_path / "x.db")


@pytest.mark.slow
def test_browser_bots_pass_a_task_and_use_a_hidden_action(tmp_path):
    study = """
    def go(player):
        player["went"] = True

    study = Study(
        "T",
        Task("t", "t.html", example={"a": 1}),
        Page("a", Action("go", go, hidden=True), until=lambda p: p.get("went"), button=None),
    )
    """
    folder = write_study(tmp_path / "s", study, static__t_html="<p>Hi")
    line = [sys.executable, "-m", "proband", "test", folder, "-n", "2", "--browser"]
    assert "Passed" in subprocess.run(line, capture_output=True, text=True, check=False).stdout
