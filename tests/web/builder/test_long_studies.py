"""Importing in the builder, to-dos, search, dragging, conditions from lists and pictures."""

import io
import json
import re
from html import unescape

import pytest

from proband import Page
from proband.study.built import conditions
from proband.study.built.known_values import values_at
from proband.testing import Sandbox
from support import HTMX, ROOT

EXAMPLE = (ROOT / "docs/guide/commuting.qsf").read_bytes()
PICTURE = (ROOT / "docs/images/survey.png").read_bytes()
BRANCH, TRIP, OFFER = "steps.2", "steps.4", "steps.7"


class Editor:
    """One tab of the builder, with the example survey imported."""

    def __init__(self, admin, folder):
        self.admin, self.folder, self.state = admin, folder, {}
        self.html = self._note(admin.get("builder/s"))

    def _note(self, html):
        self.state |= dict(re.findall(r'name="(revision|writer|at|adding)" value="(.*?)"', html))
        return html

    def send(self, command="save", status=200, **form):
        form = self.state | {key.replace("__", "."): value for key, value in form.items()}
        self.html = self._note(self.admin.post("builder/s", status, do=command, **form))
        return self.html

    @property
    def study(self):
        return json.loads((self.folder / "study.json").read_text())

    def outline(self):
        nav = self.html.partition('id="outline"')[2].partition("</nav>")[0]
        return re.findall(r'value="show:([\w.]*)"', nav)


def upload(admin, path, name, content, status=200, **form):
    data = {"_csrf": admin.csrf, "file": (io.BytesIO(content), name), **form}
    response = admin.client.post(f"/admin/builder/{path}", data=data, headers=HTMX)
    assert response.status_code == status, response.text
    return response


@pytest.fixture
def admin(site_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = site_of(Page("p"))
    site.engine.server = ""
    return site.admin()


@pytest.fixture
def editor(admin, tmp_path):
    create(admin, "s", "Commuting.qsf", EXAMPLE)
    return Editor(admin, tmp_path / "s")


def create(admin, name, file, content, status=204):
    data = {"_csrf": admin.csrf, "file": (io.BytesIO(content), file), "name": name}
    response = admin.client.post("/admin/builder/", data=data, headers=HTMX)
    assert response.status_code == status, response.text
    return response.text


def test_a_bad_upload_gets_its_cause_and_no_folder(editor, tmp_path):
    assert "cut short" in create(editor.admin, "t", "a.qsf", EXAMPLE[:-99], 422)
    assert "export of responses" in create(editor.admin, "t", "a.csv", b"StartDate,EndDate", 422)
    assert "20 MB" in create(editor.admin, "t", "a.qsf", b" " * 21_000_000, 413)
    assert "is taken" in create(editor.admin, "s", "a.qsf", EXAMPLE, 422)
    assert not (tmp_path / "t").exists()
    create(editor.admin, "t", "a.json", EXAMPLE + b" " * 3_000_000)
    assert (tmp_path / "t/IMPORT.md").read_text() == editor.admin.get("builder/t.import")


def test_todos_are_at_their_places_and_deploying_warns_of_them(editor):
    editor.send(todos="on")
    assert editor.outline() == [f"{OFFER}.content.1"] and "1 to-do" in editor.html
    assert "Nothing was deployed" in editor.send("run:deploy")
    assert "is deployed" in editor.send("run:unfinished")
    assert "1 open to-do" in editor.admin.get("studies/s/new") and "open to-do" in editor.send(
        "run:check"
    )
    assert "are not in the file" in editor.send(f"show:{OFFER}.content.1")
    assert "yellow mark" in editor.send("done") and "Nothing was" in editor.send("run:deploy")
    editor.send(v__text="No picture")
    assert "todo" not in str(editor.study) and "is deployed" in editor.send("run:deploy")


def test_search_finds_words_options_and_names(editor):
    for words, found in {
        "HOW you get": "steps.1.content.0",
        "disagree": "steps.8.content.0",
        "parking": f"{TRIP}.content.2",
    }.items():
        editor.send(q=words)
        assert editor.outline()[0] == found
    assert "0 items found" in editor.send(q="<nothing>") and "<nothing>" not in editor.html


def test_a_long_outline_opens_only_around_the_selected_item(editor):
    study = editor.study
    study["steps"] += [{"type": "Page", "name": f"p{n}"} for n in range(40)]
    (editor.folder / "study.json").write_text(json.dumps(study))
    editor = Editor(editor.admin, editor.folder)
    assert f"{BRANCH}.steps.0" not in editor.outline()
    editor.send(f"show:{BRANCH}")
    assert f"{BRANCH}.steps.0" in editor.outline()


def test_an_item_is_dropped_only_where_it_fits(editor):
    editor.send(f"drop:{TRIP}.content.0:{TRIP}.content.2")
    assert [one["name"] for one in editor.study["steps"][4]["content"]] == [
        "minutes",
        "main",
        "parking",
    ]
    editor.send(f"drop:steps.1:{BRANCH}.otherwise.0")
    assert editor.state["at"] == "steps.1.otherwise.0"
    before = editor.study
    for move in ("steps.1:steps.1.steps.0", "steps.0:steps.2.content.0", "steps.0:steps.99", "x"):
        editor.send(f"drop:{move}", 422)
    assert editor.study == before


def row(place, value, comparison, answer, join="and", option="show_if"):
    given = {"value": value, "comparison": comparison, "answer": answer, "join": join}
    return {f"c__{option}__{place}__{key}": one for key, one in given.items()}


def test_a_condition_is_chosen_from_lists(editor):
    def formula():
        return editor.study["steps"][4]["content"][2].get("show_if")

    assert re.search(r'value="4" selected>By car', editor.send(f"show:{TRIP}.content.2"))
    first = row(0, "player.ways", "has", "4")
    editor.send(c__show_if=1, **first)
    assert formula() == '4 in player.get("ways", [])'
    editor.send("condition:show_if:add", c__show_if=1, **first)
    editor.send(
        "condition:show_if:", c__show_if=2, **first, **row(1, "player.minutes", "==", "1", "or")
    )
    editor.send(
        "condition:show_if:", c__show_if=2, **first, **row(1, "player.minutes", ">", "0", "or")
    )
    assert "Give a number" in editor.send(
        "save", 422, c__show_if=2, **first, **row(1, "player.minutes", ">", "x", "or")
    )
    editor.send(c__show_if=2, **first, **row(1, "player.minutes", ">", "30", "or"))
    ann = Sandbox(editor.folder).join()
    ann.submit(consent=1)
    ann.submit(ways=[1])
    assert "parking" not in ann.view.fields
    ann.fill(minutes=31)
    assert "parking" in ann.view.fields
    assert 'name="v.show_if"' in editor.send("formulas:on")
    editor.send("formulas:", v__show_if="player.minutes * 2 > 9")
    assert "stays a formula" in editor.html and formula() == "player.minutes * 2 > 9"


def test_every_row_reads_back_and_never_fails_without_an_answer(editor, tmp_path):
    study = editor.study
    study["settings"] = [["rounds", 3, ""], ["paid", "true", ""]]
    values = {one.reference: one for one in values_at(study, "")}
    formulas = []
    for value in values.values():
        for comparison in conditions.comparisons_for(value):
            is_number = comparison in conditions.ORDER or value.kind == "number"
            answer = next(iter(value.answers), -1.5 if is_number else 'a "b"')
            answers = () if comparison in conditions.WITHOUT_ANSWER else (answer,)
            rows = [
                conditions.ConditionRow(value, comparison, answers, after)
                for after in (False, True)
            ]
            formulas.append(conditions.write(rows))
            assert conditions.read(formulas[-1], values) == rows
    tests = [{"type": "Set", "name": f"t{n}", "value": one} for n, one in enumerate(formulas)]
    study["steps"][:0] = tests
    (editor.folder / "study.json").write_text(json.dumps(study))
    assert len(formulas) > 80 and Sandbox(editor.folder).join().page == "Consent"


def test_the_menu_of_values_has_only_what_comes_before(editor):
    menu = unescape(editor.send(f"show:{OFFER}.content.0"))
    assert '{{ player.label_of("main") }}' in menu and "{{ player.story }}" in menu
    assert "player.view" not in menu


def test_cells_are_pasted_from_a_spreadsheet(editor):
    editor.send("show:steps.5")
    editor.send("table:paste-2-0", pasted='risk\t"Two\r\nlines"\t5\r\nnone\t\t1,000\r\n')
    assert editor.study["steps"][5]["table"][2:] == [["risk", "Two\nlines", 5], ["none", "", 1000]]
    editor.send("show:steps.0")
    assert "only 2 columns" in editor.send("table:paste-0-0", 422, pasted="a\tb\tc")


def test_a_picture_takes_the_place_of_its_mark_also_in_translations(editor):
    admin, mark = editor.admin, "<mark>Missing picture: Job ticket (IM_0001)</mark>"
    admin.post("builder/s.languages", language="de")
    admin.post(
        "builder/s.translations",
        200,
        language="de",
        original=mark,
        translation=f"Bild {mark}",
        earlier="",
    )
    assert "no picture" in upload(admin, "s.picture", "a.png", b"<html>", 422).text
    assert "10 MB" in upload(admin, "s.picture", "a.png", PICTURE + b" " * 11_000_000, 413).text
    paths = [
        upload(admin, "s.picture", "../My Ticket.JPG", PICTURE + end).json["path"]
        for end in (b"", b"", b" ")
    ]
    assert paths == ["static/my-ticket.png"] * 2 + ["static/my-ticket-2.png"]
    editor = Editor(admin, editor.folder)
    editor.send(f"show:{OFFER}.content.1")
    editor.send("picture:0:../study.json", 422)
    editor.send(f"picture:0:{paths[0]}")
    assert (
        editor.study["steps"][7]["content"][1]["text"] == f'<img src="{paths[0]}" alt="Job ticket">'
    )
    assert "todo" not in str(editor.study)
    assert "Bild <img" in (editor.folder / "locales/de.po").read_text()
    admin.post("builder/", name="twin", copy="s")
    assert (editor.folder.parent / "twin" / paths[0]).read_bytes() == PICTURE


def test_an_outside_picture_can_be_allowed(editor):
    editor.send("show:steps.1.content.0")
    editor.send(v__text='<img src="https://Pictures.example/a.png">')
    assert "Allow pictures.example" in editor.send("show:steps.1.content.0")
    assert "Blocked" not in editor.send("allow:0") and editor.study["allow"] == [
        "https://pictures.example"
    ]


def test_texts_are_translated_side_by_side(editor):
    admin, original = editor.admin, "Do you agree to take part?"
    assert "only in English" in admin.get("builder/s.translations")
    admin.post("builder/s.languages", language="de")

    def save(translation, earlier, status=200):
        return admin.post(
            "builder/s.translations",
            status,
            language="de",
            original=original,
            translation=translation,
            earlier=earlier,
        )

    assert "cannot be read" in save("{{ x", "", 422) and save('Machen Sie "mit"?', "") == "Saved."
    assert "Someone else" in save("Anders", "", 409)
    assert 'Machen Sie "mit"?' in Sandbox(editor.folder).join(lang="de").text
    listed = admin.get("builder/s.translations?missing=1")
    assert (
        original not in listed and "untranslated: story" in listed and "stop losing" not in listed
    )
    file = editor.folder / "study.json"
    file.write_text(file.read_text().replace("| markdown", "| translate | markdown"))
    assert "stop losing" in admin.get("builder/s.translations")
    assert "Only one of the two shows" in save("{{ player.minutes }}", 'Machen Sie "mit"?')


def test_logic_and_texts_follow_a_new_name_however_it_is_typed(editor):
    editor.send("show:steps.3.content.0")
    earlier = "ways"
    for name in ("way", "", "main", "modes"):
        editor.send(v__name=name, earlier_names=earlier)
        earlier += f" {name}"
    main, _, parking = editor.study["steps"][4]["content"]
    assert (main["name"], main["options_if"]) == ("main", 'option in player.get("modes", [])')
    assert parking["show_if"] == '4 in player.get("modes", [])'


def test_an_edit_of_options_that_leaves_logic_behind_is_pointed_out(editor):
    editor.send("show:steps.1.content.1")
    assert "consent is 0" in editor.send(v__options="1 = Yes\n2 = No")
    assert "never equal" in editor.admin.get("builder/s.check")
    editor.send("show:steps.3.content.0")
    editor.send(v__options="1 = On foot\n6 = By scooter")
    assert "has 5 in &#34;Options with a text box" in editor.admin.get("builder/s.check")
    warnings = editor.send("run:check", v__text_for="")
    assert "By scooter&#34;, but this lacks it" in warnings and "looks for 4 in" in warnings
