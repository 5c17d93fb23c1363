import pytest

import racefit
from tests.studies.examples import LNR, LNR_VALUES, RECOVERY


@pytest.fixture(scope="session")
def recovery_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recovery")


@pytest.fixture(scope="session")
def recovery(recovery_folder):
    """Fitted in this process. Studies on workers must give the very same."""
    return racefit.recover(LNR, LNR_VALUES, runs=8, **RECOVERY, workers=0, folder=recovery_folder)
