from contextlib import ExitStack

import pytest

from tests.tracking.lab import PATIENCE, client_of, serving


@pytest.fixture
def db(tmp_path):
    return tmp_path / "study.db"


@pytest.fixture
def connect(db):
    """Start a server on `db` with the given settings, and return a client of it."""
    with ExitStack() as stack:
        yield lambda settings: stack.enter_context(client_of(stack.enter_context(serving(db, settings))))


@pytest.fixture
def new_profile(browser):
    """Make a browser profile with storage of its own. Any uncaught error in one of its pages fails the test."""
    errors = []
    with ExitStack() as stack:

        def make():
            context = stack.enter_context(browser.new_context(viewport={"width": 800, "height": 600}))
            context.set_default_timeout(1000 * PATIENCE)
            context.on("weberror", lambda error: errors.append(error.error))
            return context

        yield make
    assert not errors
