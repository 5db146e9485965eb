from itertools import count

import pytest

from qsf import Imported, survey


@pytest.fixture
def imported(tmp_path):
    numbers = count()
    return lambda *flow, **options: Imported(
        tmp_path / f"s{next(numbers)}", survey(*flow, **options)
    )
