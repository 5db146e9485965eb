"""A task runs as on any web server, and each of its rows is stored once, whatever goes wrong."""

import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from benchmarks.tasks import LIBRARIES
from playwright.sync_api import expect

from proband.study.loading.loader import bundled
from proband.testing.server import served
from support import ROOT, exported, kill, log_in, run, start, violations, write_study

expect.set_options(timeout=20_000)

DOWNLOADS = ROOT / ".venv" / "tasks"
STUDY = 'study = Study("T", Task("t", "t/index.html", {}), Page("after", "Well done"))'
THOUSAND = """<!doctype html>
<script src="jspsych.js"></script><script src="plugin-html-keyboard-response.js"></script>
<link rel="stylesheet" href="jspsych.css"><body></body>
<script>
const jsPsych = initJsPsych({ on_data_update: proband.record, on_finish: () => proband.finish(7) });
jsPsych.run(Array.from({ length: 1000 }, (_, n) => ({
  type: jsPsychHtmlKeyboardResponse,
  stimulus: `<p id="n${n}" style="color: rgb(200, 0, 0)">${n}</p>`,
  trial_duration: n % 200 ? 2 : null,
})));
</script>"""


def add_libraries(folder):
    if not (DOWNLOADS / "lab.js" / "package.json").exists():
        assert not os.environ.get("PROBAND_TEST_ALL_BROWSERS")
        pytest.skip("Run scripts/install-task-libraries.")
    lab = {name: f"lab.js/dist/{name}" for name in ("lab.js", "lab.css")}
    for name, path in (LIBRARIES | lab).items():
        shutil.copy(DOWNLOADS / path, folder / name)


def task_study(tmp_path, html, keywords="", **files):
    (tmp_path / "s" / "static").mkdir(parents=True)
    return write_study(tmp_path / "s", STUDY.format(keywords), static__t__index_html=html, **files)


def recipe(tmp_path, name):
    text = (ROOT / "docs" / "guide" / "recipes" / f"{name}.md").read_text()
    path, html = re.search(r"```html file=(\S+)\n(.*?)```", text, re.DOTALL).groups()
    (entry := tmp_path / "s" / path).parent.mkdir(parents=True)
    entry.write_text(html)
    add_libraries(entry.parent)
    folder = write_study(tmp_path / "s", re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    assert "Warning" not in run("check", folder).output
    return folder


def task_of(page):
    return page.frame_locator("#_task iframe")


def in_task(page, script):
    return task_of(page).locator("html").evaluate(f"async () => {{ {script} }}")


def rows_of(tmp_path, name="t"):
    return exported(tmp_path / "x.db", "s", f"records:{name}")


def test_a_thousand_jspsych_trials_outlast_a_cut_lost_replies_and_a_killed_server(
    context, tmp_path
):
    folder = task_study(tmp_path, THOUSAND)
    add_libraries(folder / "static" / "t")
    arguments = [folder, "--db", tmp_path / "x.db"]

    def go_on_from(trial):
        expect(task_of(page).locator(f"#n{trial}")).to_have_css("color", "rgb(200, 0, 0)")
        page.keyboard.press("a")

    with served(arguments) as server:
        page = start(context, f"{server.url}/join/s")
        go_on_from(0)
        expect(task_of(page).locator(".jspsych-content")).to_have_css("text-align", "center")
        context.set_offline(True)
        with page.expect_event("requestfailed", lambda request: "/rows" in request.url):
            go_on_from(200)
        expect(page.locator("#notice")).to_be_empty()
        context.set_offline(False)
        page.route("**/rows?*", lambda route: (route.fetch(), route.abort()), times=2)
        with page.expect_response("**/rows?*"):
            go_on_from(400)
        with page.expect_request("**/rows?*"):
            go_on_from(600)
        kill(server)
        go_on_from(800)
        expect(page.locator("#notice")).to_contain_text("connection is lost")
    with served([*arguments, "--port", urlsplit(server.url).port]):
        expect(page.locator("main")).to_contain_text("Well done")
    rows = rows_of(tmp_path)
    assert [row["trial_index"] for row in rows] == [str(n) for n in range(1000)]
    assert {row["record__attempt"] for row in rows} == {"1"}
    assert exported(tmp_path / "x.db", "s")[0]["t"] == "7"
    run("verify", "s", "--db", tmp_path / "x.db")


def test_a_task_cannot_learn_the_address_but_has_what_a_web_page_has(context, serve, tmp_path):
    html = "\ufeff<!-- old -->\r\n<!DOCTYPE html><script>early = proband.data</script><p>Grüße"
    files = {"static__t__m_js": "export default 5", "static__t__words_json": '["a"]'}
    page = start(context, serve(task_study(tmp_path, html, 'data={"a": "</script>"}', **files)))
    expect(task_of(page).locator("p")).to_have_text("Grüße")
    token = page.url.rpartition("/")[2]
    seen = in_task(
        page,
        """return JSON.stringify([location.href, document.referrer, document.baseURI, name,
        [...location.ancestorOrigins], document.cookie, performance.getEntries()])""",
    )
    assert token not in seen
    for attempt in ("parent.location.href", "top.document.cookie", "parent.sessionStorage"):
        assert (
            in_task(page, f"try {{ {attempt} }} catch (e) {{ return e.name }}") == "SecurityError"
        )
    abilities = """localStorage.setItem("a", 1);
        await WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
        return [early, document.compatMode, document.fullscreenEnabled, localStorage.getItem("a"),
        (await import(new URL("m.js", location))).default, await (await fetch("words.json")).json()]
    """
    assert in_task(page, abilities) == [{"a": "</script>"}, "CSS1Compat", True, "1", 5, ["a"]]
    page.goto(page.frames[1].url)
    assert page.evaluate("origin") == "null"


def test_bad_rows_leave_a_mark_and_a_flood_is_queued(context, serve, tmp_path):
    page = start(context, serve(task_study(tmp_path, "<p>Hi")))
    said = []
    page.on("console", lambda message: said.append(message.text))
    in_task(
        page,
        """const loop = {}; loop.loop = loop;
        for (const row of [loop, undefined, [1], { a: "é".repeat(300000) }]) proband.record(row);
        for (let n = 0; n < 3000; n++) proband.record({ n, text: "a\\tb\\n" });
        proband.finish(); proband.finish(2); proband.record({ n: 3000 })""",
    )
    expect(page.locator("main")).to_contain_text("Well done")
    rows, reasons = rows_of(tmp_path), ["not JSON", "not JSON", "not an object", "too large"]
    assert [row["record__refused"] for row in rows[:4]] == reasons
    assert [row["n"] for row in rows[4:]] == [str(n) for n in range(3001)]
    assert [line for line in said if line.startswith("Proband")] == [
        f"Proband: Row {n} was not saved: {reason}." for n, reason in enumerate(reasons, 1)
    ]
    assert exported(tmp_path / "x.db", "s")[0]["t"] == "1"


def test_unsent_rows_outlast_a_reload_and_the_task_can_ask_for_them(context, serve, tmp_path):
    page = start(context, serve(task_study(tmp_path, "<p>Hi")))
    page.route("**/rows?*", lambda route: route.abort())
    with page.expect_request("**/rows?*"):
        in_task(page, "proband.record({ n: 1 }); proband.record({ n: 2 })")
    page.reload()
    page.unroute("**/rows?*")
    saved = in_task(page, "proband.record({ n: 3 }); return await proband.saved()")
    found = [(row["n"], row["record__attempt"], row["record__row"]) for row in saved]
    assert found == [(1, 1, 1), (2, 1, 2), (3, 2, 1)]


@pytest.mark.parametrize(
    ("ending", "keywords"),
    [("<script>oops()</script>", ""), ('<script src="no.js"></script>', ""), ("", "skip_after=1")],
)
def test_a_task_that_fails_or_never_ends_leaves_a_way_on(
    context, serve, tmp_path, ending, keywords
):
    html = f"<script>proband.record({{ n: 1 }})</script>{ending}"
    page = start(context, serve(task_study(tmp_path, html, keywords)))
    expect(page.locator(".task-exit")).to_be_visible()
    page.dblclick(".task-exit button")
    expect(page.locator("main")).to_contain_text("Well done")
    assert [row["n"] for row in rows_of(tmp_path)] == ["1"]
    assert exported(tmp_path / "x.db", "s")[0]["t"] == ""


@pytest.mark.parametrize("value", ['"x".repeat(200000)', "1n", '"\\0"'])
def test_a_result_that_cannot_be_stored_is_marked(context, serve, tmp_path, value):
    page = start(context, serve(task_study(tmp_path, f"<script>proband.finish({value})</script>")))
    expect(page.locator("main")).to_contain_text("Well done")
    assert "refused" in str(exported(tmp_path / "x.db", "s"))


def test_a_pause_does_not_restart_the_task(context, serve, tmp_path):
    link = serve(task_study(tmp_path, "<script>onkeydown = () => proband.finish(n)</script>"))
    page = start(context, link)
    in_task(page, "window.n = 42")
    admin = log_in_to_session(context, link)
    admin.get_by_role("button", name="Pause").first.click()
    expect(page.locator("#screen[data-paused]")).to_be_attached()
    admin.get_by_role("button", name=re.compile("Resume|Continue|Unpause")).first.click()
    expect(page.locator("#screen[data-paused]")).not_to_be_attached()
    page.bring_to_front()
    page.keyboard.press("a")
    expect(page.locator("main")).to_contain_text("Well done")
    assert exported(tmp_path / "x.db", "s")[0]["t"] == "42"


def log_in_to_session(context, link):
    admin = log_in(context, link)
    admin.get_by_role("link", name="s", exact=True).first.click()
    return admin


def test_the_jspsych_recipe(context, serve, tmp_path):
    page = start(context, serve(recipe(tmp_path, "jspsych")))
    page.check("[name=agrees]")
    page.click("#_next")
    trials = in_task(page, "return proband.data.trials")
    for key, colour in [("r", "rgb(255, 0, 0)"), ("b", "rgb(0, 0, 255)")] * (trials // 2):
        expect(task_of(page).locator("#word")).to_have_css("color", colour)
        page.keyboard.press(key)
    expect(page.locator("main")).to_contain_text("Thank you")
    assert [row["correct"] for row in rows_of(tmp_path, "colours")] == ["1"] * trials


def test_the_labjs_recipe(context, serve, tmp_path):
    page = start(context, serve(recipe(tmp_path, "labjs")))
    page.check("[name=agrees]")
    page.click("#_next")
    for word, key in (("house", "y"), ("hosue", "n")):
        expect(task_of(page).locator("h1")).to_have_text(word)
        page.wait_for_timeout(100)  # lab.js listens from the frame after it has drawn.
        page.keyboard.press(key)
    expect(page.locator("main")).to_contain_text("Thank you")
    assert all(row["time_switch"] for row in rows_of(tmp_path, "words"))
    found = [(row["sender"], row["response"]) for row in rows_of(tmp_path, "words")]
    assert found[:2] == [("house", "yes"), ("hosue", "no")] and len(found) == 3


def test_the_flanker_task_goes_on_after_a_reload(context, serve, tmp_path):
    page = start(context, serve(bundled()["flanker"]))
    page.click("#_next")
    stimulus = task_of(page).locator("#stimulus")
    for trial in range(24):
        expect(stimulus).to_have_text(re.compile("[<>]{5}"))
        if trial == 5:
            assert violations(page) == []
            page.reload()
            expect(stimulus).to_have_text(re.compile("[<>]{5}"))
        page.keyboard.press("ArrowLeft" if stimulus.inner_text()[2] == "<" else "ArrowRight")
    expect(page.locator("main")).to_contain_text("24 of 24")
    rows = exported(tmp_path / "x.db", "flanker", "records:flanker")
    assert [row["trial"] for row in rows] == [str(n + 1) for n in range(24)]
    assert [row["record__attempt"] for row in rows] == ["1"] * 5 + ["2"] * 19
