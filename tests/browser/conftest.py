from contextlib import ExitStack

import pytest

from lab import Machine
from proband.testing.browser import chromium
from proband.testing.server import served
from support import PASSWORD, write_study


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def context(browser):
    with browser.new_context() as opened:
        opened.set_default_timeout(20_000)
        yield opened


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serves a study's source or folder from tmp_path/x.db, and gives its public link."""
    monkeypatch.setenv("PROBAND_ADMIN_PASSWORD", PASSWORD)
    with ExitStack() as servers:

        def start(study, *arguments, **files):
            folder = (
                write_study(tmp_path / "s", study, **files) if isinstance(study, str) else study
            )
            server = servers.enter_context(served([folder, "--db", tmp_path / "x.db", *arguments]))
            return f"{server.url}/join/{folder.name}"

        yield start


@pytest.fixture
def machine(browser):
    contexts = []

    def switch_on(link):
        contexts.append(browser.new_context())
        return Machine(contexts[-1], link)

    yield switch_on
    for context in contexts:
        context.close()
