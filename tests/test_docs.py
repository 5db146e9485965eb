"""The manual's code runs, and it leaves nothing public out."""

import re

import click
import pytest

import proband
import proband.testing
from proband.cli import main
from proband.store.events import Kind
from support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def code_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if code_in(page)], ids=lambda p: p.name)
def test_code_in_the_docs_runs(page, tmp_path):
    for code in code_in(page):
        names = {"__file__": str(tmp_path / "test_study.py")}
        exec(code, names)
        if "study" in names:
            (tmp_path / "study.py").write_text(code)
            assert "Passed" in run("test", tmp_path, "-n", 12).output
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()


def test_every_public_name_and_event_is_documented():
    names = [*proband.__all__, *proband.testing.__all__, *Kind]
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


def test_links_lead_somewhere():
    for page in PAGES:
        text = re.sub(r"`.*?`", "", page.read_text())
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page.name, target)
