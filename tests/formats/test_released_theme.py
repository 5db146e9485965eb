"""A study that has copied the first release's templates goes on working.

The copy in theme/ is never edited. A template that reads a name which is gone fails to render.
"""

import io
import re
from pathlib import Path

from support import ROOT, write_study

TEMPLATES = Path(__file__).parent / "theme" / "templates"
STUDY = """
PLAIN = Number, Money, Slider, Text, LongText, Email, Date, YesNo, Consent, Upload, Captured

def fields(tag, **more):
    abc = {"options": ["Apple", "Pear", "Plum"], "required": False, **more}
    more["required"] = False
    return [
        Integer(f"i{tag}", "Integer", unit="kg", help="Some help.", **more),
        *(kind(f"f{n}{tag}", kind.__name__, **more) for n, kind in enumerate(PLAIN)),
        *(Choice(w + tag, w, widget=w, other=True, **abc) for w in Choice.widgets),
        *(Choices("m" + w + tag, w, widget=w, **abc) for w in ("checkboxes", "buttons")),
        Ranking(f"r{tag}", "Ranking", **abc),
        Likert(f"l{tag}", "Likert", points=11, ends=("Never", "Always"), **more),
    ]

study = Study(
    "Own theme",
    Page("all", "Some *text*.", fields("a"), fields("b", each=["One", "Two"]), title="Fields"),
    Page("more", Text("why", required=False), back=True, scripts=["a.js"], data={"n": 1}),
    Match(2, timeout=600),
    Page(
        "talk",
        Chat("chat"),
        Action("bid", lambda player, item, price: None, Integer("price"), each=["Lot"]),
        per="group",
        timeout=900,
    ),
    End(code="DONE", redirect="https://example.org/done"),
    currency="EUR",
    language=["en", "de"],
    signals=True,
)
"""


def test_a_study_with_a_copy_of_the_released_templates_can_be_played(site_of, tmp_path):
    folder, marked = write_study(tmp_path / "own", STUDY, static__a_js="", locales__de_po=""), set()
    for file in TEMPLATES.rglob("*.html"):
        name, text = file.relative_to(TEMPLATES).as_posix(), file.read_text()
        copy = folder / "templates" / name
        copy.parent.mkdir(exist_ok=True, parents=True)
        # A mark shows that the copy was used. Only a template's own output can carry one.
        if "{% extends" not in text and name != "fields/parts.html":
            text += f"[used {name}]"
            marked.add(name)
        copy.write_text(text)
    site = site_of(folder)
    pages = [site.client.get("/join/s").text]

    def see(tab, *texts):
        pages.append(tab.html)
        assert [text for text in texts if text not in tab.html] == []

    first, second = site.join(), site.join()
    see(first, "<h1>Fields</h1>", "Some help.", "Plum", "Never")
    first.post(ia="many", radiosa="other", f9a=(io.BytesIO(b"x"), "photo.png"))
    see(first, 'value="many"', "photo.png", "aria-invalid")
    first.post()
    see(first, 'id="_back"', "a.js")
    first.post()
    first.reload()
    see(first, 'id="missing"', 'id="clock"')
    second.post(), second.post()
    site.intervene(1, "message", text="Five minutes left")
    second.post(_action="chat", _key="a-first-line", text="Hello there")
    first.reload()
    see(first, "Hello there", "Five minutes left", 'name="_action" value="bid.')
    first.post()
    see(first, "DONE", 'href="https://example.org/done"')
    site.change(closed=True)
    assert site.client.get("/join/s").status_code == 410
    assert site.errors == []
    assert set(re.findall(r"\[used (\S+)\]", "".join(pages))) == marked


def test_the_theme_takes_no_more_of_the_names_that_a_study_may_give_its_own_files():
    """A study's file replaces the theme's of the same name, so new ones go into proband/."""
    released = (
        "actions.js clock.js drafts.js fields.css live.css page.js screen.js signals.js tabs.js "
        "theme.css vendor watch.js widgets.js"
    )
    names = {path.name for path in (ROOT / "themes" / "default" / "static").iterdir()}
    # The gallery's pages belong to no study.
    assert names == {*released.split(), "proband", "gallery.css", "gallery.js"}
