"""The code in the manual runs, page by page, as a reader would type it."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import racefit

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_runs_and_its_fits_converge(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "manual"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            with warnings.catch_warnings(action="error", category=racefit.ConvergenceWarning):
                exec(compile(code, str(page), "exec"), names)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, done.stderr


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    members = [name for name in vars(racefit.Fit) if not name.startswith("_") and name != "of"]
    assert [name for name in (*dir(racefit), *members) if f"`{name}" not in page] == []
