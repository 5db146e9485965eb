"""A study's allowed hosts, logo and accent."""

import json
import random
import re
import zipfile

import pytest

from proband import Page, Study, StudyError
from proband.study import appearance
from proband.study.built import document
from proband.study.built.to_python import as_python
from proband.study.loading import checks
from proband.study.loading.loader import load
from support import run, write_study

HOST = "https://pictures.example.org"
STUDY = f"""
text = '<p style="color: black">Hello</p>'
study = Study("T", Page("a", text), allow=["{HOST}/"], logo="logo.svg", accent="#FC0")
"""


def policy_of(response):
    (policy,) = response.headers.getlist("Content-Security-Policy")
    return dict(rule.split(" ", 1) for rule in policy.split("; "))


@pytest.fixture
def site(site_of, tmp_path):
    return site_of(write_study(tmp_path / "s", STUDY, static__logo_svg="<svg/>"))


def test_hosts_are_allowed_for_pictures_media_and_frames_on_the_studys_pages_alone(site):
    admin, tab = site.admin(), site.join()
    for path in ("/join/s", tab.path, "/admin/screen?session=s&number=1"):
        response = admin.client.get(path)
        policy = policy_of(response)
        widened = {name for name, sources in policy.items() if HOST in sources.split()}
        assert widened == {"img-src", "media-src", "frame-src"}
        assert policy["default-src"] == "'self'" and "script-src" not in policy
        assert response.headers["Referrer-Policy"] == "no-referrer"
    for path in ("/admin", "/admin/sessions/s", "/p/nobody", "/healthz"):
        assert not re.search("example|unsafe", str(policy_of(admin.client.get(path))))


@pytest.mark.parametrize(
    ("entry", "cure"),
    [
        ("https://*.example.org", "Name each host in full"),
        ("https://example.org/cat.png", 'Write "https://example.org"'),
        ("https://ann:secret@example.org", 'Write "https://example.org"'),
        ("http://example.org", 'Write "https://example.org"'),
        ("http://localhost.example.org", 'Write "https://localhost.example.org"'),
        ("example.org", 'Write "https://example.org"'),
        ("https://a.org; script-src https://a.org", "not one address"),
        ("https://a.org\r\nSet-Cookie:a=b", "not one address"),
        ("https://a.org,https://b.org", "not one address"),
        ("https://a.org\N{FULLWIDTH SEMICOLON}b", "not the address of a website"),
        ("'unsafe-inline'", "not one address"),
        ("ftp://example.org", "not the address of a website"),
        ("https://example.org:port", "not the address of a website"),
        ("https://", "not the address of a website"),
        (5, "not an address"),
    ],
)
def test_a_bad_host_is_refused_with_the_cure(entry, cure):
    with pytest.raises(StudyError, match=r"test_look\.py:\d+: Study has .* in allow=") as error:
        Study("T", Page("a"), allow=[entry])
    assert cure in str(error.value)


def test_hosts_are_written_as_a_browser_compares_them():
    given = ["HTTPS://Example.org:443/", "https://bücher.example:8443", "http://127.0.0.1:9"]
    written = ("http://127.0.0.1:9", "https://example.org", "https://xn--bcher-kva.example:8443")
    assert Study("T", Page("a"), allow=given).allow == written


def test_check_warns_of_each_file_from_a_host_that_is_not_allowed(tmp_path):
    source = f"""
    study = Study("T", Page(
        "a",
        '![ok]({HOST}/{{{{ player.number }}}}.png) [link](https://l.org) `<img src="//e.org">`',
        '<p style="color: red">![a](https://a.org/a.png)</p> <video src="https://b.org/b.mp4">',
        '![a](https://a.org/a.png) <p style="background: url(https://c.org/c.png)"></p>',
        '<iframe src="//d.org"></iframe> <script src="{HOST}/e.js"></script>',
        '<img src="http://pictures.example.org/f.png"> <style></style>',
    ), allow=["{HOST}"])
    """
    advice = "\n".join(map(str, checks.warnings(load(write_study(tmp_path, source)))))
    assert sorted(re.findall(r"from (\S+)\.\n", advice)) == [
        "http://pictures.example.org",
        *(f"https://{name}.org" for name in ("a", "b", "c", "d", "pictures.example")),
    ]
    assert 'allow=["https://a.org"]' in advice and '"<style"' in advice


def test_a_missing_logo_or_a_bad_colour_is_refused(tmp_path):
    with pytest.raises(StudyError, match=r'(?s)no logo "logo\.svg".*"logos\.svg"'):
        load(write_study(tmp_path, STUDY, static__logos_svg="<svg/>"))
    for logo in ("https://example.org/logo.png", "logo.pdf", 5):
        with pytest.raises(StudyError, match="not a picture's file"):
            Study("T", Page("a"), logo=logo)
    for accent in ("blue", "00695c", "#00695", "#00695c\n", "#000; color: red", 5):
        with pytest.raises(StudyError, match='such as "#00695c"'):
            Study("T", Page("a"), accent=accent)


def test_every_accent_is_readable_in_both_modes():
    def tinted(accent, card):
        pairs = zip(bytes.fromhex(accent[1:]), bytes.fromhex(card[1:]), strict=True)
        return "#" + bytes(round(0.09 * a + 0.91 * c) for a, c in pairs).hex()

    rng = random.Random(1)
    for code in [
        "#fff",
        "#000",
        "#777",
        "#ff0",
        "#00f",
        *(f"#{rng.randbytes(3).hex()}" for _ in range(200)),
    ]:
        a = appearance.checked_accent(code)
        pairs = [(a.given, a.on_given)]
        pairs += [(a.light, other) for other in ("#f4f5f7", tinted(a.light, "#ffffff"))]
        pairs += [(a.dark, other) for other in ("#0c1a30", tinted(a.dark, "#1b1f27"))]
        assert min(appearance._contrast(*pair) for pair in pairs) >= 4.5, code
    assert appearance.checked_accent("#1f5fbf").light == "#1f5fbf"


def test_every_screen_and_the_kiosk_have_the_logo_and_the_accent(site):
    admin, tab = site.admin(), site.join()
    admin.post("rooms", name="lab", count="1")
    admin.post("rooms/lab/start", study="s", name="foyer", mode="unattended", idle="120")
    pages = [site.client.get("/join/s").text, tab.html, site.client.get("/room/lab?seat=1").text]
    tab.post()
    site.change(closed=True)
    for html in (*pages, tab.reload(), site.client.get("/join/s").text):
        logo = re.search(r'class="logo" src="\.\.([^"]+)"', html)[1]
        assert site.client.get(logo).text == "<svg/>" and "--own: #ffcc00" in html


def test_the_archives_pages_have_the_styles_and_the_logo(site, tmp_path):
    site.join().post()
    run("archive", "s", "--db", site.path, "-o", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        name = next(name for name in archive.namelist() if name.endswith("-a.html"))
        html = archive.read(name).decode()
        logo = re.search(r'class="logo" src="\.\./([^"]+)"', html)[1]
        assert archive.read(name.partition("pages/")[0] + logo) == b"<svg/>"
    assert '<p style="color: black">' in html and "--own: #ffcc00" in html


@pytest.mark.parametrize(
    ("text", "light"),
    [
        ('<b style="color:black">a</b>', True),
        ("<b style='margin: 0; background-color: #ff0'>a</b>", True),
        ('<b style="color: var(--danger); border-color: red">a</b>', False),
        ("My style: color: black", False),
    ],
)
def test_a_study_whose_texts_set_colours_is_light_from_its_first_screen(site_of, text, light):
    site = site_of(Page("a"), Page("b", text))
    assert ("data-light" in site.client.get("/join/s").text) is light
    assert ("data-light" in site.join().html) is light


def test_a_stylesheet_with_its_own_dark_mode_keeps_it_and_gets_a_warning(site_of, tmp_path):
    css = "@media (prefers-color-scheme: dark) { :root { --ink: #fff } }"
    site = site_of(write_study(tmp_path / "s", STUDY, static__logo_svg="", static__study_css=css))
    assert "data-light" not in site.join().html
    assert "unreadable in dark mode" in str(*checks.warnings(site.plan))


def test_the_builder_offers_them_previews_them_and_prints_them(site_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = site_of(Page("p"))
    site.engine.server = ""
    admin = site.admin()
    admin.post("builder/", name="b", title="T")
    (tmp_path / "b/static").mkdir()
    (tmp_path / "b/static/logo.svg").write_text("<svg/>")
    form = dict(
        re.findall(r'name="(revision|writer|at)" value="(.*?)"', admin.get("builder/b?at="))
    )
    given = {"allow": HOST, "logo": "logo.svg", "accent": "#00695c", "signals": "on"}
    admin.post("builder/b", 200, do="save", **form, **{f"v.{k}": v for k, v in given.items()})
    content = (tmp_path / "b/study.json").read_bytes()
    assert json.loads(content).items() >= (given | {"allow": [HOST], "signals": True}).items()
    preview = admin.client.get("/admin/builder/b/view/page")
    assert HOST in policy_of(preview)["img-src"] and "--own: #00695c" in preview.text
    logo = re.search(r'class="logo" src="\.\.([^"]+)"', preview.text)[1]
    assert admin.get(f"builder/b{logo}") == "<svg/>"
    python = as_python(document.calls_of(document.read(content, "study.json"), "study.json"))
    assert f'allow=["{HOST}"]' in python and 'logo="logo.svg"' in python
