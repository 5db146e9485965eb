import pytest
from hypothesis import HealthCheck, settings

from proband import Study
from support import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
