"""The manual's nginx configuration, with HTTPS and under a sub-path."""

import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from benchmarks.endpoint import Streamed
from playwright.sync_api import expect

from support import ROOT, exported, log_in, start

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
STUDY = """
study = Study(
    "T", Match(2), Page("a", "![Dot]({{ static('dot.svg') }})", Upload("file"), Text("word")),
    Wait(),
)
"""


@contextmanager
def nginx(folder, upstream):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout {folder}/privkey.pem"
    subprocess.run(
        [*key.split(), "-out", folder / "fullchain.pem"], check=True, capture_output=True
    )
    (site,) = re.findall(
        r"```nginx\n(.*?)```", (ROOT / "docs/reference/server.md").read_text(), re.DOTALL
    )
    site = re.sub(r"/etc/\S+/", f"{folder}/", site.replace("http://127.0.0.1:8000", upstream))
    temporary = "".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} "
        f"http {{ {temporary} {site.replace('listen 443', f'listen 127.0.0.1:{port}')} }}"
    )
    with subprocess.Popen([NGINX, "-e", folder / "log", "-c", folder / "nginx.conf"]) as process:
        try:
            while not (folder / "pid").exists():
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.02)
            yield f"https://127.0.0.1:{port}/lab"
        finally:
            process.terminate()


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_a_game_and_the_admin_work_behind_nginx(serve, browser, tmp_path):
    dot = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    upstream, failed = serve(STUDY, static__dot_svg=dot).partition("/join")[0], []
    with nginx(tmp_path, upstream) as url, browser.new_context(ignore_https_errors=True) as context:
        context.on("response", lambda reply: reply.status < 400 or failed.append(reply.url))
        pages = [start(context, f"{url}/join/s") for _ in "12"]
        for page in pages:
            page.bring_to_front()
            page.fill("[name=word]", "hello")
            large = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"x" * 1_500_000}
            page.set_input_files("[type=file]", large)
            page.click("#_next")
        for page in pages:
            page.wait_for_selector("[data-status=finished]")
            assert page.url.startswith(f"{url}/p/")

        admin = log_in(context, f"{url}/join/s")
        assert admin.url.startswith(f"{url}/admin") and context.cookies()[0]["secure"]
        admin.goto(f"{url}/admin/sessions/s/setup")
        assert admin.locator(".copy input").first.input_value() == f"{url}/join/s"
        admin.click("nav.tabs >> text=Export")
        with admin.expect_download() as download:
            admin.click("#export button")
        assert download.value.path().read_bytes().startswith(b"PK")
    assert (
        failed == [] and [row["word"] for row in exported(tmp_path / "x.db", "s")] == ["hello"] * 2
    )


def test_a_models_reply_streams_through_nginx(endpoint, serve, browser, tmp_path):
    rest = threading.Event()
    endpoint.replies = [Streamed([0.5, "First ", 0.3, "words", rest, " and more"])]
    study = 'study = Study("T", Page("chat", Chat("talk", agent="m")), agents={"m": LLM()})'
    upstream = serve(study, "--workers", 2).partition("/join")[0]
    with nginx(tmp_path, upstream) as url, browser.new_context(ignore_https_errors=True) as context:
        page = start(context, f"{url}/join/s")
        page.fill("[name=text]", "Hello")
        page.keyboard.press("Enter")
        expect(page.locator(".draft .written")).to_have_text("First words", timeout=20_000)
        rest.set()
        expect(page.locator(".line .written")).to_have_text("First words and more")
