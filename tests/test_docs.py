"""The manual's code runs, and it leaves nothing public out."""

import inspect
import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

import proband
import proband.testing
from proband.cli import main
from proband.store.events import EventKind
from proband.study.fields.base import Field
from proband.study.steps.base import Step
from support import ROOT, run

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference"
MANUAL = "\n".join(page.read_text() for page in PAGES)


def code_in(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def files_in(text):
    """List the files that a page's examples need: blocks that open like ```csv file=NAME."""
    return re.findall(r"```\w+ file=(\S+)\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_in(page.read_text())], ids=lambda p: p.stem
)
def test_code_in_the_docs_runs(page, tmp_path):
    text, in_reference = page.read_text(), page.parent == REFERENCE
    for name, content in files_in(text):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(content)
    for code in code_in(text):
        # A Table is looked for beside the file that names it.
        example = tmp_path / "example.py"
        example.write_text(code)
        names = {"__file__": str(tmp_path / "test_study.py")}
        exec(compile(code, example, "exec"), names)
        if "study" in names:
            (tmp_path / "study.py").write_text(code)
            bots = 4 if in_reference and "Match(" not in code else 12
            output = run("test", tmp_path, "-n", bots).output
            assert "Passed" in output
            if in_reference:
                assert not re.search("No bot reached|unmatched", output), code
                assert "Warning" not in run("check", tmp_path).output, code
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()


def public(*bases):
    found = (getattr(proband, name) for name in proband.__all__)
    return [cls for cls in found if isinstance(cls, type) and issubclass(cls, bases)]


def sections_on(name):
    """List the reference's sections whose heading is this name, each with its subsections."""
    pattern = rf"^(#+) `{name}`\n(.*?)(?=^(?!\1#)#+ |\Z)"
    texts = (page.read_text() for page in PAGES if page.parent == REFERENCE)
    return [
        body for text in texts for _, body in re.findall(pattern, text, re.DOTALL | re.MULTILINE)
    ]


@pytest.mark.parametrize("cls", public(Step, Field, proband.Action), ids=lambda cls: cls.__name__)
def test_every_step_and_field_has_a_heading_with_a_study_that_uses_it(cls):
    examples = [code for section in sections_on(cls.__name__) for code in code_in(section)]
    # Bots play every example that defines `study`.
    studies = [code for code in examples if "\nstudy = Study(" in code]
    assert any(
        re.search(rf"\b{cls.__name__}\(|class \w+\({cls.__name__}\)", code) for code in studies
    )


def keywords_of(cls):
    parameters = inspect.signature(cls.__init__).parameters.values()
    return {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}


def test_every_keyword_is_documented_under_the_heading_of_its_class():
    others = proband.Action, proband.Study, proband.Table, proband.LLM, proband.Scripted
    missing = []
    for cls in public(Step, Field, *others):
        text = "".join(sections_on(cls.__name__))
        # A field may refer to another for its keywords, and `per` has a section of its own.
        for other in re.findall(r"keywords of \[`(\w+)`", text):
            text += "".join(sections_on(other))
        own = keywords_of(cls) - (keywords_of(Field) if issubclass(cls, Field) else {"per"})
        missing += [f"{cls.__name__}({name}=)" for name in own if f"`{name}`" not in text]
    assert missing == []


def test_the_keywords_that_all_fields_share_are_documented():
    shared = (REFERENCE / "fields.md").read_text().partition("## Keywords of every field")[2]
    assert [name for name in keywords_of(Field) if f"`{name}`" not in shared] == []


def test_the_list_of_what_to_import_is_complete():
    """The error for a misspelt import sends authors to this page."""
    listing = (REFERENCE / "studies.md").read_text().partition("## What you can import")[2]
    assert [name for name in proband.__all__ if f"`{name}`" not in listing] == []


def test_every_public_name_and_event_is_documented():
    names = [*proband.__all__, *proband.testing.__all__, *EventKind]
    assert [name for name in names if not re.search(rf"`{name}\b", MANUAL)] == []


def commands(group, prefix="proband"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_and_option_is_documented():
    for name, command in commands(main):
        (line,) = re.findall(rf"^\| `{name}\b[^|]*", MANUAL, re.MULTILINE)
        options = [p.opts[0] for p in command.params if isinstance(p, click.Option)]
        assert [option for option in options if option not in line + "--db"] == []


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors_of(page):
    """List the anchors that GitHub makes of a page's headings."""
    seen, tokens = Counter(), parsed(page)
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def links_of(page):
    """List the file and the anchor of each link and picture that stays within the project."""
    for part in (part for token in parsed(page) for part in token.children or ()):
        address = urlsplit(part.attrs.get("href") or part.attrs.get("src") or "")
        if not address.scheme and (address.path or address.fragment):
            file = (page.parent / unquote(address.path)).resolve() if address.path else page
            yield file, unquote(address.fragment)
    for picture in re.findall(r'^<img src="(.*?)"', page.read_text(), re.MULTILINE):
        yield page.parent / picture, ""


def test_links_lead_to_files_and_headings_that_exist():
    anchors = {page: set(anchors_of(page)) for page in PAGES}
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors.get(file, ()))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        if (page := waiting.pop()) in PAGES and page not in reached:
            reached.add(page)
            waiting += [file for file, _ in links_of(page)]
    assert reached == set(PAGES)


def test_pages_that_the_code_names_exist():
    sources = [path for folder in ("engine", "studies") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/\S+\.md", path.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/design.md"])
def test_files_that_the_pages_for_developers_name_exist(page):
    named = set(re.findall(r"`([\w.]+/[\w./]*)`", (ROOT / page).read_text()))
    bases = ROOT, ROOT / "engine" / "proband"
    assert named and [n for n in named if not any((base / n).exists() for base in bases)] == []
