"""A real Chromium, shared by all tests of pages."""

import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def browser():
    """The `chromium` on PATH, else Playwright's own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        on_path = shutil.which("chromium")
        if not on_path and not Path(playwright.chromium.executable_path).exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("there is no Chromium: install it, or run `playwright install chromium`")
        chromium = playwright.chromium.launch(executable_path=on_path)
        yield chromium
        chromium.close()
