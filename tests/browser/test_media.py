"""Sounds, recordings, pictures made by code, and the newer parts of game pages, in a browser."""

import io
import re
import wave
import zipfile

import pytest
from playwright.sync_api import expect

from proband.study.loading.loader import load
from support import ROOT, exported, run, start, violations, write_study

expect.set_options(timeout=20_000)

# A tone takes the place of the microphone. The recorder is the browser's own.
MICROPHONE = """navigator.mediaDevices.getUserMedia = async () => {
  const context = new AudioContext(), tone = context.createOscillator();
  const output = context.createMediaStreamDestination();
  tone.connect(output), tone.start();
  return output.stream;
}"""


def silence(seconds):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * int(8000 * seconds))
    return file.getvalue()


def study_of(field, keywords=""):
    return f'study = Study("T", Page("a", {field}, {keywords}), Page("b", "Well done"))'


def example(page, number):
    text = (ROOT / "docs" / "reference" / f"{page}.md").read_text()
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)[number]


def finish(page, tmp_path):
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("Well done")
    return exported(tmp_path / "x.db", "s")[0]


@pytest.mark.parametrize("kind", ["Sound", "Video"])
def test_a_stimulus_must_be_played_through_and_a_reload_gives_no_second_play(
    context, serve, tmp_path, kind
):
    field = f'{kind}("tone", "Listen", file="a.wav", once=True)'
    page = start(context, serve(study_of(field), static__a_wav=silence(3)))
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("Please play this to its end.")
    assert violations(page) == []
    page.wait_for_timeout(600)
    page.dblclick(".player button")
    page.wait_for_function("() => document.querySelector('.player progress').value > 0.5")
    page.reload()
    page.click(".player button")
    expect(page.locator(".player button")).to_be_disabled()
    page.reload()
    page.wait_for_function("() => document.querySelector('.player progress').value === 1")
    expect(page.locator(".player button")).to_be_disabled()
    row = finish(page, tmp_path)
    assert (row["tone"], row["tone__plays"], row["tone__failed"]) == ("1", "1", "0")
    assert float(row["tone__played_seconds"]) == 3
    run("verify", "s", "--db", tmp_path / "x.db")


def test_a_sound_made_by_code_can_be_repeated(context, serve, tmp_path):
    field = f'Sound("tone", "Listen", file=lambda p: {silence(0.5)!r})'
    page = start(context, serve(study_of(field)))
    for plays in (1, 2):
        page.click(".player button")
        done = re.compile(f'"plays":{plays},.*"position":0}}')
        expect(page.locator("[name=tone]")).to_have_value(done)
    row = finish(page, tmp_path)
    assert (row["tone__plays"], float(row["tone__played_seconds"])) == ("2", 1)


def test_a_file_that_cannot_be_played_holds_nobody_up(context, serve, tmp_path):
    study = study_of('Sound("tone", "Listen", file="a.mp3")')
    page = start(context, serve(study, static__a_mp3="no sound"))
    page.click(".player button")
    expect(page.locator("main")).to_contain_text("could not be played")
    row = finish(page, tmp_path)
    assert (row["tone"], row["tone__failed"]) == ("0", "1")


def test_what_was_played_is_kept_when_time_runs_out(context, serve, tmp_path):
    study = study_of('Sound("tone", "Listen", False, file="a.wav")', "timeout=4")
    page = start(context, serve(study, static__a_wav=silence(30)))
    page.click(".player button")
    expect(page.locator("main")).to_contain_text("Well done")
    (row,) = exported(tmp_path / "x.db", "s")
    assert (row["tone"], row["tone__plays"]) == ("", "1") and float(row["tone__played_seconds"])


def test_a_missing_file_is_named_on_loading(tmp_path):
    study = study_of('Sound("tone", file="tone.mp3")')
    with pytest.raises(Exception, match=r'no file "tone.mp3".\nDid you mean "tones.mp3"'):
        load(write_study(tmp_path / "s", study, static__tones_mp3=""))


def test_a_recording_can_be_heard_again_and_is_exported_and_erased(context, serve, tmp_path):
    context.add_init_script(MICROPHONE)
    page = start(context, serve(study_of('Recording("story", "Tell", max_seconds=1)')))
    page.check(".opt-out input")
    page.click(".player button")
    expect(page.locator(".attached")).to_contain_text("recording.webm")
    page.reload()
    expect(page.locator("audio")).to_be_visible()
    page.locator("audio").evaluate("(audio) => audio.play()")
    assert violations(page) == []
    page.click(".player button")
    expect(page.locator(".player button")).to_have_text("Stop")
    page.wait_for_timeout(400)
    assert finish(page, tmp_path)["story__opt_out"] == ""
    database, files = ("--db", tmp_path / "x.db"), tmp_path / "files.zip"
    said = run("export", "s", *database, "--shape", "uploads", "-o", tmp_path / "none.zip").output
    assert 'The files of "story" are personal' in said
    run("export", "s", *database, "--shape", "uploads", "--personal", "-o", files)
    (name,) = zipfile.ZipFile(files).namelist()
    sound = zipfile.ZipFile(files).read(name)
    assert sound.startswith(b"\x1a\x45\xdf\xa3")
    run("verify", "s", *database)
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("Thank you")
    assert any(sound[-200:] in file.read_bytes() for file in tmp_path.glob("x.db*"))
    run("erase", "s", 1, "--yes", *database)
    assert not any(sound[-200:] in file.read_bytes() for file in tmp_path.glob("x.db*"))
    run("verify", "s", *database)


def test_someone_without_a_microphone_has_a_way_on(context, serve, tmp_path):
    study = study_of('Recording("story", "Tell")').replace(
        '"Well done")', '"Well done"), language="de"'
    )
    page = start(context, serve(study))
    page.click(".player button")
    expect(page.locator("main")).to_contain_text("Das Mikrofon konnte nicht")
    page.get_by_label("Ich kann meine Stimme nicht aufnehmen").check()
    assert finish(page, tmp_path)["story__opt_out"] == "no_microphone"


def test_the_manuals_picture_is_drawn(context, serve):
    page = start(context, serve(example("media", 3)))
    page.fill("[name=hours]", "8")
    page.click("#_next")
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 240)


def test_the_star_rating(context, serve, tmp_path):
    page = start(context, serve(example("extending", 0)))
    page.get_by_label("4 of 5 stars").check()
    page.reload()
    expect(page.get_by_label("4 of 5 stars")).to_be_checked()
    assert violations(page) == []
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("Thank you")
    assert exported(tmp_path / "x.db", "s")[0]["film"] == "4"


@pytest.mark.parametrize("ending", ["html", "md"])
def test_a_template_places_the_buttons_and_the_clock(context, serve, ending):
    template = "Top\n\n{{ buttons() }}\n\nLeft: {{ clock() }}\n\nBottom"
    study = study_of('"Last"', f'template="own.{ending}", timeout=59')
    page = start(context, serve(study, **{f"own_{ending}": template}))
    in_order = re.compile(r"Top\s+Next\s+Left: Time left 0:[45][0-7]\s+Bottom\s*Last")
    expect(page.locator("#form")).to_have_text(in_order)
    assert page.locator("[role=timer]").count() == 1
    page.click("#_next")
    expect(page.locator("main")).to_contain_text("Well done")


def test_people_chat_in_a_lobby_until_their_group_is_complete(context, serve):
    link = serve('study = Study("T", Match(3, chat=Chat("lobby")), Page("a", "Well done"))')
    ann = start(context, link)
    ann.fill("[name=text]", "Half typed")
    bob = start(context, link)
    bob.fill("[name=text]", "Hello")
    bob.keyboard.press("Enter")
    expect(ann.locator(".lines")).to_contain_text("Hello")
    expect(ann.locator("[name=text]")).to_have_value("Half typed")
    expect(bob.locator("[name=text]")).to_have_value("")
    assert violations(ann) == []
    start(context, link)
    expect(ann.locator("main")).to_contain_text("Well done")


def test_back_while_recording_keeps_the_earlier_recording(context, serve):
    context.add_init_script(MICROPHONE)
    study = (
        'study = Study("T", Page("a", "First"), Page("b", Recording("story", "Tell"), back=True))'
    )
    page = start(context, serve(study))
    page.click("#_next")
    for ending in (".player button", "#_back"):
        page.wait_for_timeout(600)
        page.click(".player button")
        page.wait_for_timeout(600)
        page.click(ending)
        if ending != "#_back":
            first = page.locator(".attached a").get_attribute("href")
    expect(page.locator("main")).to_contain_text("First")
    page.wait_for_timeout(600)
    page.click("#_next")
    expect(page.locator(".attached a")).to_have_attribute("href", first)
