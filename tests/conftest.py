import pytest
from benchmarks.endpoint import Endpoint
from hypothesis import HealthCheck, settings

from proband import Study
from support import MODEL_KEY, Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_model(monkeypatch):
    """Whatever the developer has set up, no test may reach it."""
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "PROBAND_MODEL"):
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
