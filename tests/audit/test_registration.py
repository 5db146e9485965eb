"""A registration is drafted from the study, recorded by its sessions, and compared afterwards."""

import io
import zipfile

import pytest

from proband.study.loading.loader import load
from support import Site, assert_rebuilds, run, write_study

SOURCE = """
def report(session):
    return {"Offers": Compare(session.table("wide"), x="frame", y="offer")}

study = Study(
    "Offers",
    Assign("frame", ["gain", "loss"]),
    Page("ask", Integer("offer", "What do you offer?", min=0, max=10), template="rules.md"),
    report=report,
)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path / "offers", SOURCE, rules_md="The rules.")


def test_the_draft_has_the_study_and_blanks_and_does_not_change_its_version(folder):
    version = load(folder).version
    said = run("register", folder, "-n", 128).output
    text = (folder / "registration.md").read_text()
    for part in (
        "`frame`: gain, loss",
        "What do you offer?",
        "128 participants",
        "- Offers, between",
    ):
        assert part in text
    assert f"Blanks left to fill in: {text.count('[To fill in:')}." in said
    assert "proves a date only once" in said
    assert load(folder).version == version


def test_a_second_run_keeps_the_text_as_saved_on_windows_and_renews_the_fingerprint(folder):
    first, path = run("register", folder).output, folder / "registration.md"
    own = (
        path.read_text().replace("[To fill in: your main question", "Größer").replace("\n", "\r\n")
    )
    path.write_bytes(own.encode("utf-8-sig"))
    assert "as it is now" in run("register", folder).output
    (folder / "rules.md").write_text("Other rules.")
    second = run("register", folder).output
    old, new = (said.partition("Fingerprint: ")[2][:64] for said in (first, second))
    text = path.read_text()
    assert ("Größer" in text, old in text, new in text) == (True, False, True)


def test_a_second_run_names_the_lines_that_the_text_lacks(folder):
    run("register", folder, "-n", 128)
    write_study(folder, SOURCE.replace('"loss"', '"loss", "none"'))
    said = run("register", folder, "-n", 200).output
    assert "`frame`: gain, loss, none" in said
    assert "We plan 200 participants." in said
    assert "What do you offer?" not in said


def test_verify_and_the_archive_list_what_changed_since(folder, tmp_path):
    run("register", folder)
    site = Site(tmp_path, folder)
    site.join().post(offer=1)
    said = run("verify", "s", "--db", site.path).output
    assert "Nobody had joined before.\nEveryone has answered under the files" in said

    (folder / "rules.md").write_text("Other rules.")
    site.restart(folder)
    site.join().post(offer=2)
    assert "2 people had joined before" in run("register", folder, "--db", site.path).output
    run("archive", "s", "--db", site.path)
    with zipfile.ZipFile("s.zip") as archive:
        readme = archive.read("README.md").decode()
        assert archive.read("registration/2.md") == (folder / "registration.md").read_bytes()
    for said in (
        readme,
        run("verify", "s.zip").output,
        run("verify", "s", "--db", site.path).output,
    ):
        assert (
            "under which 1 answered, differs from that registration: rules.md was changed" in said
        )
        assert "An edited registration" in said
        assert "2 people had joined before" in said
    assert_rebuilds(site.db, "s")
    site.db.close()


def test_a_value_whose_type_alone_has_changed_is_a_difference(tmp_path):
    source = """
    from decimal import Decimal
    study = Study("T", Do(lambda p: p.__setitem__("pot", 5)), Page("bye"))
    """
    site = Site(tmp_path, write_study(tmp_path / "t", source))
    site.join()
    other = write_study(tmp_path / "other" / "t", source.replace("5", "Decimal(5)"))
    said = run("verify", "s", "--db", site.path, "--study", other, code=1).output
    assert "int" in said.partition('"pot"')[2].partition("decimal")[0]
    site.db.close()


def test_the_archive_has_the_uploads_that_are_not_personal(tmp_path):
    source = 'study = Study("T", Page("p", Upload("work", "W"), Upload("id", "I", personal=True)))'
    site = Site(tmp_path, write_study(tmp_path / "t", source))
    site.join().post(work=(io.BytesIO(b"essay"), "Ann.txt"), id=(io.BytesIO(b"passport"), "b.txt"))
    run("archive", "s", "--db", site.path, "-o", tmp_path / "s.zip")
    with zipfile.ZipFile(tmp_path / "s.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    ((path, content),) = [one for one in files.items() if one[0].startswith("uploads/")]
    assert content == b"essay"
    assert path.removeprefix("uploads/").encode() in files["data/wide.csv"]
    assert [name for name, data in files.items() if b"passport" in data or b"Ann.txt" in data] == []
    run("verify", tmp_path / "s.zip")
    site.db.close()
