"""Studies made by clicks alone, then run."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from proband.testing.server import served
from support import PASSWORD, log_in, violations


class Builder:
    def __init__(self, context, url):
        self.page, self.url = log_in(context, url), url

    def create(self, name, copy=None):
        self.page.get_by_role("link", name="Builder", exact=True).click()
        self.page.get_by_label(re.compile("^Name")).fill(name)
        if copy:
            self.page.get_by_label("Start from").select_option(copy)
        self.page.get_by_role("button", name="Create the study").click()
        expect(self.page.locator("#outline")).to_be_visible()

    def press(self, name, within="#editor"):
        button = self.page.locator(within).get_by_role("button", name=re.compile(f"^{name}"))
        with self.page.expect_response(lambda r: re.search(r"\bdo=", r.request.post_data or "")):
            button.first.click()
        expect(self.page.locator("#editor")).not_to_have_attribute("aria-busy", "true")
        expect(self.page.locator("#editor > .problem")).to_be_empty()

    def add(self, to, kind, **values):
        self.press(rf"\+ Add .* to {to}", "#outline")
        self.press(f"{kind} ", ".palette")
        self.fill(values)

    def fill(self, values):
        for label, value in values.items():
            box = self.page.locator("#details").get_by_label(label.replace("_", " "), exact=True)
            box.fill(value)

    @property
    def preview(self):
        return self.page.frame_locator("#frame").locator("body")

    def open_session(self):
        self.press("Deploy")
        self.page.get_by_role("link", name="Open a session").click()
        name = self.page.get_by_label(re.compile("^Name")).input_value()
        self.page.get_by_role("button", name="Open the session").click()
        self.page.wait_for_url("**/setup")
        return f"{self.url}/join/{name}"

    def data(self, shape):
        self.page.locator(".tabs a[href$=data]").click()
        self.page.locator(f"[name=shape][value={shape}]").check()
        self.page.locator("[name=format][value=csv]").check()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="Download").first.click()
        return list(csv.DictReader(io.StringIO(download.value.path().read_text())))


@pytest.fixture
def builder(context, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("PROBAND_ADMIN_PASSWORD", PASSWORD)
    monkeypatch.chdir(tmp_path)
    with served(["--db", tmp_path / "x.db", "--workers", 2]) as server:
        yield Builder(context, server.url)


def enter(context, link):
    page = context.new_page()
    page.goto(link)
    page.get_by_role("button", name="Start").click()
    return page


def go_on(page, seeing):
    expect(page.locator("main")).to_contain_text(seeing)
    page.get_by_role("button", name="Next").click()


@pytest.mark.slow
def test_a_survey_with_screening_two_arms_and_a_grid(builder, context):
    builder.create("tax")
    builder.press("Page welcome", "#outline")
    builder.add("welcome", "Whole number", Question="How old are you?", Name_in_the_data="age")
    expect(builder.preview).to_contain_text("How old are you?")
    builder.add("Study", "Branch")
    builder.press("Write it as a formula")
    builder.fill({"Condition": "player.aeg < 18"})
    expect(builder.page.locator("#problems")).to_contain_text('reads "aeg"')
    builder.fill({"Condition": "player.age == 1"})
    builder.press("Choose conditions from lists")
    with builder.page.expect_response(lambda r: "do=condition" in (r.request.post_data or "")):
        builder.page.get_by_label("Comparison of condition 1").select_option("is less than")
    expect(builder.page.get_by_label("Comparison of condition 1")).to_be_focused()
    expect(builder.page.locator("#outline")).to_contain_text("age is less than 1")
    builder.fill({"Answer of condition 1": "18"})
    builder.add("Branch Then", "End", Text_of_the_last_page="You are too young.")
    builder.add("Study", "Treatments")
    builder.fill({"Row 1: variable 1": "A tax", "Row 2: variable 1": "A fee"})
    builder.add("Study", "Page", Name="views")
    builder.add("views", "Likert scale", Question="{{ player.story }} is", Name_in_the_data="view")
    builder.fill({"Rows": "fair = Fair\nwise = Wise", "Labels of the two ends": "No\nYes"})
    expect(builder.preview).to_contain_text("A tax is")
    builder.page.get_by_label("Treatment shown").select_option(label="treated")
    expect(builder.preview).to_contain_text("A fee is")

    builder.press("Page views", "#outline")
    names = builder.page.locator("#outline > ol > li > .item b")
    builder.page.keyboard.press("Alt+ArrowUp")
    expect(names).to_have_text(["Page", "Branch", "Page", "Treatments"])
    expect(builder.page.locator("#outline [aria-current]")).to_be_focused()
    builder.press("Undo")
    expect(names).to_have_text(["Page", "Branch", "Treatments", "Page"])

    builder.press("Run the bots")
    expect(builder.page.locator("#result")).to_contain_text("Passed.")
    link = builder.open_session()
    for age in (17, 30, 40):
        person = enter(context, link)
        person.get_by_label("How old are you?").fill(str(age))
        go_on(person, "Welcome")
        if age > 17:
            person.locator("[name=view__fair]").nth(1).check(force=True)
            person.locator("[name=view__wise]").nth(4).check(force=True)
            go_on(person, "Wise")
        expect(person.locator("main")).to_contain_text("too young" if age < 18 else "Thank you")
    rows = builder.data("wide")
    assert [(r["age"], r["status"], r["view__fair"], r["view__wise"]) for r in rows] == [
        ("17", "screened_out", "", ""),
        ("30", "finished", "2", "5"),
        ("40", "finished", "2", "5"),
    ]
    assert {(r["arm"], r["story"]) for r in rows[1:]} == {
        ("control", "A tax"),
        ("treated", "A fee"),
    }


@pytest.mark.slow
def test_a_dilemma_against_a_model_under_three_frames(builder, context, endpoint):
    endpoint.answer = lambda body: '{"q1": "B"}'
    builder.create("pd")
    builder.add("Study", "Treatments", Name_in_the_data="frame")
    builder.press("Add a row")
    stories = {"plain": "Just a game.", "team": "You are a team.", "war": "You are enemies."}
    for row, (frame, story) in enumerate(stories.items(), 1):
        builder.fill({f"Row {row}: treatment": frame, f"Row {row}: variable 1": story})
    builder.add("Study", "Two-player game", Rounds="10", Instructions="{{ player.story }}")
    expect(builder.preview).to_contain_text("Just a game.")
    builder.press("Language model", "#outline")
    builder.fill({"Persona": "You are stern. The frame is {{ player.frame }}."})

    builder.add("Study Models", "Simulated participant")
    builder.press("Simulate")
    builder.page.get_by_label("Participants for each").fill("1")
    builder.press("Estimate")
    expect(builder.page.locator("#result")).to_contain_text("About 20 calls")
    builder.press("Start the simulation")
    expect(builder.page.locator("#result")).to_contain_text("20 of 20 replies", timeout=60_000)
    expect(builder.page.locator("#result")).to_contain_text("1 of 1 are done")
    endpoint.requests.clear()

    person = enter(context, builder.open_session())
    go_on(person, "Welcome")
    go_on(person, "You play with a language model. There are 10 rounds.")
    for number in range(1, 11):
        expect(person.get_by_role("heading")).to_have_text(f"Round {number}")
        person.get_by_role("button", name="AB"[number % 2], exact=True).click()
        go_on(person, "and your partner B")
    expect(person.locator("main")).to_contain_text("Thank you")
    rows = [row for row in builder.data("long") if row["game_round"]]
    points = {k: [r["game_points"] for r in rows if r["kind"] == k] for k in ("human", "llm")}
    assert points == {"human": ["8", "0"] * 5, "llm": ["8", "28"] * 5}
    frame, prompt = rows[0]["frame"], str(endpoint.requests[0])
    assert f"You are stern. The frame is {frame}." in prompt
    assert stories[frame] in prompt


def test_two_tabs_never_overwrite_each_other_and_a_trial_runs(builder, context, tmp_path):
    builder.create("twice")
    other = context.new_page()
    other.goto(builder.page.url)
    builder.fill({"Title": "First"})
    expect(builder.page.get_by_role("heading", level=1)).to_contain_text("First")
    other.get_by_label("Title").fill("Second")
    expect(other.locator("#editor > .problem")).to_contain_text("changed elsewhere")
    expect(other.get_by_label("Title")).to_have_value("Second")
    assert '"First"' in (tmp_path / "twice/study.json").read_text()

    builder.press("Try it")
    with context.expect_page() as opened:
        builder.page.get_by_role("link", name="Take part in a new tab").click()
    expect(opened.value.locator("body")).to_contain_text("First")
    builder.press("Download")
    with builder.page.expect_download() as download:
        builder.page.get_by_role("link", name="Download as Python").click()
    assert 'Page("welcome", "Thank you for taking part."' in download.value.path().read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_every_screen_passes_axe(builder, scheme, width):
    page, problems = builder.page, []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    page.get_by_role("link", name="Builder", exact=True).click()
    assert violations(page) == []
    builder.create("pd", copy="built_dilemma")
    for name in (
        "Treatments",
        "Two-player",
        "Page afterwards",
        "Likert",
        r"\+ Add a step",
        "Simulate$",
    ):
        builder.press(name)
        assert violations(page) == [], name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    assert problems == []
