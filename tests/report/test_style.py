import errno
import os
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from racefit.errors import InputError
from racefit.report import style

AWKWARD = ["$5 or $10", r"$\broken{$", "_hidden", "<b>&"]


@style.styled()
def awkward_figure():
    figure, (axes,) = style.panels()
    lines = [axes.plot([0, 1], [index, 1], **style.series(index))[0] for index in range(len(AWKWARD))]
    axes.set_xticks(range(len(AWKWARD)), AWKWARD)
    style.legend(figure, lines, AWKWARD)
    return figure


def test_labels_stay_plain_text_whatever_the_users_settings():
    with matplotlib.rc_context({"text.usetex": True}):
        before = repr(matplotlib.rcParams.find_all("text|font|axes"))
        drawing = ElementTree.fromstring(style.render(awkward_figure(), "svg"))
        assert repr(matplotlib.rcParams.find_all("text|font|axes")) == before
    texts = [element.text for element in drawing.iter("{http://www.w3.org/2000/svg}text")]
    assert [texts.count(label) for label in AWKWARD] == [2] * len(AWKWARD)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("new/a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_name_chooses_the_format(tmp_path, name, start):
    style.save(awkward_figure(), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_bad_places_are_refused(tmp_path):
    figure, _ = style.panels()
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        style.save(figure, tmp_path / "data.csv")
    (tmp_path / "folder.svg").mkdir()
    with pytest.raises(InputError, match="not a plain file"):
        style.save(figure, tmp_path / "folder.svg")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        style.save(figure, tmp_path / "file" / "a.svg")


def test_a_ragged_grid_has_no_empty_panels_and_keeps_its_tick_labels():
    figure, axes = style.panels(5, sharex=True)
    assert figure.axes == axes
    assert [bool(panel.get_xticklabels()) for panel in axes] == [False, False, True, True, True]


def test_series_differ_in_more_than_colour():
    assert len({(style.series(index)["marker"], style.series(index)["linestyle"]) for index in range(40)}) == 40


def test_a_figure_shows_in_a_notebook_without_pyplot():
    script = (
        "import sys; from racefit.report.style import panels;"
        "print(panels()[0]._repr_png_()[1:4], 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "b'PNG' False"


def test_a_full_disk_leaves_the_earlier_figure_whole(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.svg").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space"):
        style.save(style.panels()[0], tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text() == "earlier"
