from pathlib import Path

import pytest

from tests.browser import browser  # noqa: F401

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of this repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets (../shared/data) are absent")
    return SHARED_DATA
