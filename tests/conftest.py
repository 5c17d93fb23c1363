import os
from pathlib import Path

import pytest

import racefit
from racefit.cli.process import prepare_process
from tests.browser import browser  # noqa: F401
from tests.experiments import CONFIDENCE_MODEL, LBA_MODEL, confidence_experiment, lba_experiment

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

# Tests leave the user's own cache alone.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "jax"))
prepare_process()


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of this repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets (../shared/data) are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def lba_fit():
    """A fit to `lba_experiment()`."""
    return racefit.fit(racefit.Model("lba", **LBA_MODEL), lba_experiment()[0], progress=False)


@pytest.fixture(scope="session")
def confidence_fit():
    """A fit to `confidence_experiment()`."""
    return racefit.fit(racefit.Model("mtlnr", **CONFIDENCE_MODEL), confidence_experiment()[0], progress=False)
