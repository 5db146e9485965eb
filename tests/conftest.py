import gc
from contextlib import closing

import pytest
from benchmarks.endpoint import Endpoint
from hypothesis import HealthCheck, settings

import backends
from forking import Forked
from proband import Study
from proband.services import in_memory
from proband.store.database import open_database
from proband.testing import server
from support import MODEL_KEY, ROOT, Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def no_real_model_or_mail_server(monkeypatch):
    """Whatever the developer has set up, no test may reach it."""
    for name in (
        "OPENAI_BASE_URL",
        "OPENAI_API_KEY",
        "PROBAND_MODEL",
        "PROBAND_SMTP",
        "PROBAND_URL",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def endpoint(monkeypatch):
    stub = Endpoint()
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    monkeypatch.setenv("PROBAND_MODEL", "stub")
    yield stub
    stub.close()


@pytest.fixture
def site_of(tmp_path):
    made = []

    def make(*steps, session=None, **options):
        study = steps[0] if hasattr(steps[0], "is_dir") else Study("Test", *steps, **options)
        made.append(Site(tmp_path, study, **(session or {})))
        return made[-1]

    yield make
    for site in made:
        site.db.close()


def pytest_generate_tests(metafunc):
    """The store's and the runtime's tests run on both databases."""
    test = metafunc.definition
    in_folder = any(
        test.path.is_relative_to(ROOT / "tests" / name) for name in ("store", "runtime")
    )
    both = in_folder or test.get_closest_marker("both_databases")
    if both and not test.get_closest_marker("own_database"):
        postgres = pytest.param("postgres", marks=backends.needs_postgres)
        metafunc.parametrize("backend", ["sqlite", postgres], indirect=True)


@pytest.fixture(scope="session")
def schemas():
    with closing(backends.Schemas()) as made:
        yield made


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    opened = []
    if getattr(request, "param", None) == "postgres":
        schemas = request.getfixturevalue("schemas")

        def for_a_sandbox(_):
            opened.append(open_database(schemas.location(which=len(opened))))
            return opened[-1]

        monkeypatch.setattr(backends, "current", schemas)
        monkeypatch.setattr(in_memory, "open_database", for_a_sandbox)
    yield backends.current
    for db in opened:
        db.close()


@pytest.fixture(autouse=True)
def quick_servers(request, monkeypatch):
    """Tests of the command and of the process itself start a new interpreter, as a user does."""
    if request.path.name not in ("test_commands.py", "test_servers.py", "test_deployment.py"):
        monkeypatch.setattr(server, "_launch", Forked)
