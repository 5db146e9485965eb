import pytest

import proband as p
from proband import Do, End, Page
from proband.study.loading.loader import load, load_unchecked
from proband.study.text.translations import untranslated, write_catalogs
from proband.testing import Sandbox
from support import one, write_study

HOSTILE = "<script>x</script> **b** {{ 7*7 }} [a](javascript:x) | \"'&"


@pytest.mark.parametrize(
    "page",
    [
        Page("echo", "You said {{ player.x }}."),
        Page("echo", "{% set t %}{{ player.x }}{% endset %}{{ t }}"),
        Page("echo", "| a |\n|---|\n{% for v in [player.x] %}\n| {{ v }} |\n{% endfor %}\n"),
        Page("echo", lambda player: player["x"]),
        Page("echo", title="{{ player.x }}"),
        Page("echo", p.Text("y", lambda player: player["x"])),
        Page("echo", p.Choice("y", options=lambda player: [player["x"]])),
        Page("echo", p.YesNo("y", each=lambda player: [player["x"]])),
    ],
)
def test_what_a_participant_typed_stays_text(page, site_of):
    site = site_of(Page("ask", p.Text("x")), page)
    tab = site.join()
    tab.post(x=HOSTILE)
    assert tab.page == "echo"
    assert not any(mark in tab.html for mark in ("<script", "<strong", "<a "))
    assert HOSTILE in site.engine.show(tab.token).view.text


def test_a_loop_in_markdown_makes_one_table(site_of):
    text = """
        | n |
        |--:|
        {% for n in [1, 2] %}
        | {{ n }} |
        {% endfor %}
    """
    html = site_of(Page("page", text)).join().html
    assert (html.count("<table>"), html.count('<td class="align-right">')) == (1, 2)


def test_an_item_wins_over_an_attribute():
    def store(player):
        player["number"] = "mine"

    assert (
        one(Do(store), Page("page", "{{ player.number }} {{ player.kind }}")).text == "mine human"
    )


def test_a_redirect_encodes_its_values(site_of):
    site = site_of(Page("page"), End(redirect="https://example.org/?id={{ player.label }}&a=1"))
    tab = site.join("label=a%26b+c")
    tab.post()
    assert 'href="https://example.org/?id=a%26b%20c&amp;a=1"' in tab.html


BILINGUAL = """
def switch(player):
    player.language = "en"

study = Study(
    "Test",
    Page("one", "Price: {{ 1.5 }}", Choice("x", "Pick", options=["red"])),
    Do(switch),
    Page("two", "Pick"),
    language=["en", "de"],
)
"""
GERMAN = """
msgid "Pick"
msgstr "Wähle"

msgid "red"
msgstr "rot"

msgid "Price: {{ 1.5 }}"
msgstr "Preis: {{ 1.5 }}"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_labels_are_translated_and_values_are_not(tmp_path, encoding):
    catalog = GERMAN.replace("\n", "\r\n").encode(encoding)
    ann = Sandbox(write_study(tmp_path, BILINGUAL, locales__de_po=catalog)).join(lang="de")
    assert ann.text == "Preis: 1,5\nWähle\nrot"
    ann.submit()
    assert ann.errors == {"x": "Bitte beantworten Sie diese Frage."}
    ann.submit(x="red")
    assert (ann.player["x"], ann.text) == ("red", "Pick")


def test_writing_locales_adds_what_is_missing_and_keeps_the_rest(tmp_path):
    folder = write_study(tmp_path, BILINGUAL, locales__de_po=GERMAN)
    assert '1 texts have no translation, such as "Test"' in str(*untranslated(load(folder)))
    (path,) = write_catalogs(load_unchecked(folder))
    assert 'msgid "Test"' in path.read_text() and "Wähle" in path.read_text()


def test_a_template_places_fields_and_has_translations(tmp_path):
    source = """
    page = Page("p", Text("a", "A"), Text("b", "B"), template="p.html")
    study = Study("T", page, language=["en", "de"])
    """
    files = {"p_html": "<p>Top</p>{{ field('b') }}<p>Middle</p>", "p.de_html": "<p>Oben</p>"}
    box = Sandbox(write_study(tmp_path, source, locales__de_po="", **files))
    assert box.join().text == "Top\nB\nMiddle\nA"
    assert box.join(lang="de").text == "Oben\nA\nB"


def test_a_study_replaces_built_in_messages():
    ann = one(Page("page", p.Text("x")), errors={"required": "Do tell."})
    ann.submit()
    assert ann.errors == {"x": "Do tell."}
