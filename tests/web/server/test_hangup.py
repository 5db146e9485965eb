"""Closing the terminal stops the server, unless it was started with nohup."""

import signal
from contextlib import suppress

import psutil
import pytest
from benchmarks.client import Client

from proband.testing import server as testing_server
from proband.testing.server import _launch, served
from support import BENCH_SURVEY


@pytest.fixture(autouse=True)
def new_interpreter(quick_servers, monkeypatch):
    monkeypatch.setattr(testing_server, "_launch", _launch)


def start_with(handler, tmp_path, request, command="serve"):
    """A server with one participant, after its terminal has sent SIGHUP to all its processes."""
    before = signal.signal(signal.SIGHUP, handler)
    serving = served([BENCH_SURVEY, "--db", tmp_path / "x.db"], command)
    try:
        server = serving.__enter__()
    finally:
        signal.signal(signal.SIGHUP, before)
    client = Client(server.url)
    client.join("bench_survey-dev" if command == "dev" else "bench_survey")
    main = psutil.Process(server.process.pid)
    processes = [main, *main.children(recursive=True)]

    def clean_up():
        serving.__exit__(None, None, None)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    request.addfinalizer(clean_up)
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Its parent has stopped it already.
            process.send_signal(signal.SIGHUP)
    return server, client, processes


@pytest.mark.parametrize("command", ["serve", pytest.param("dev", marks=pytest.mark.slow)])
def test_closing_the_terminal_stops_the_server(tmp_path, request, command):
    server, client, _ = start_with(signal.SIG_DFL, tmp_path, request, command)
    assert server.process.wait(20) == 0
    with pytest.raises(OSError):
        Client(server.url).request("GET", client.path, None, {})
    assert not (tmp_path / "x.db-wal").exists()


@pytest.mark.slow
def test_under_nohup_the_same_workers_go_on(tmp_path, request):
    _, client, processes = start_with(signal.SIG_IGN, tmp_path, request)
    client.reload()
    assert client.page == "page1"
    assert processes[0].children() == processes[1:]
