"""The report, read in a real browser."""

import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import racefit
from tests.report.kinds_of_fit import HOSTILE, KINDS_OF_FIT, lognormal_race, pretend_fit, table

USUAL = {"parameters", "cdf", "quantiles", "conditional_accuracy", "fastest", "people", "priors", "traces", "pairs"}
PHONE = {"width": 360, "height": 740}
PRINTED_WIDTH = 673
"""A4 less the margins, in CSS pixels."""


@pytest.fixture
def read(browser, tmp_path):
    """Opens a fit's report on a phone. Any request, dialog or error fails the test."""
    page, trouble = browser.new_page(viewport=PHONE), []
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or trouble.append(request.url))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))

    def opened(fit):
        fit.report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("[...document.images].every(image => image.complete && image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        return page

    yield opened
    page.close()
    assert not trouble


def kinds(page):
    return set(page.eval_on_selector_all("figure", "figures => figures.map(figure => figure.dataset.kind)"))


def test_a_confidence_report_opens_with_its_verdict_and_has_every_part(read, confidence_fit):
    page = read(confidence_fit)
    assert page.locator("#verdict h3").all_inner_texts()[:2] == ["The sampler converged.", "No misfit was found."]
    assert page.locator("#convergence").bounding_box()["y"] < PHONE["height"] / 2
    assert kinds(page) == USUAL | {"zroc", "sdt", "balance"}
    rho = confidence_fit.cells().query("parameter == 'rho' and subject == ''").iloc[0]
    assert f"{rho['median']:.3f}" in page.locator("#estimates tr", has_text="rho").first.inner_text()
    methods = page.inner_text("#methods")
    for words in ("6 participants", "normal(0, 0.75) for rho", "Hamiltonian", "Reynolds et al., 2020", "Reynolds, A."):
        assert words in methods

    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= PRINTED_WIDTH
    assert page.locator("pre").evaluate("folded => folded.checkVisibility()")
    assert page.pdf().startswith(b"%PDF")


SAYS = {
    "one person": ("1 participant with", set()),
    "hostile labels, unconverged": ("The sampler did not converge.", set()),
    "six responses, truncated, DE-MCMC": ("differential-evolution", set()),
    "detection": ("treated as censored", {"conditional_accuracy"}),
    "no correct answer, covariate, no pooling, own race": ("without pooling", set()),
    "don't know": ("No misfit was found.", set()),
    "groups, full covariance": ("Population correlations", set()),
    "priors only": ("What the priors predict", USUAL - {"parameters", "cdf", "quantiles"}),
}


@pytest.mark.parametrize("kind", KINDS_OF_FIT)
def test_every_kind_of_fit_has_a_report(read, kind):
    page, (words, missing) = read(KINDS_OF_FIT[kind]()), SAYS[kind]
    assert words in page.inner_text("body")
    assert kinds(page) == USUAL - missing
    assert not re.search(r"\b(nan|None|inf)\b(?! of)", page.text_content("main"))
    if "hostile" in kind:
        assert HOSTILE[0] in page.inner_text("#data")
        assert page.locator("script, b, img:not([src^='data:'])").count() == 0
        svg = base64.b64decode(page.get_attribute("[data-kind=cdf] img", "src").partition(",")[2])
        assert HOSTILE[0] in "".join(ElementTree.fromstring(svg).itertext())


def test_a_factor_that_is_left_out_is_named_and_drawn(read):
    fit = pretend_fit(lognormal_race(mu="0 + match"), table(subjects=128, trials=60))
    slower = np.where(fit.trials.factors["difficulty"] == "hard", 1.1, 0.9)
    page = read(replace(fit, trials=replace(fit.trials, rt=fit.trials.rt * slower)))
    assert page.inner_text("#misfit h3") == "The model misses the effect of difficulty."
    assert page.locator("#predictions figcaption").first.inner_text().startswith("By difficulty")
    assert len(page.content().encode()) < 5_000_000


def test_a_report_replaces_only_another_report(tmp_path):
    fit, path = KINDS_OF_FIT["priors only"](), tmp_path / "notes.html"
    path.write_text("mine")
    with pytest.raises(racefit.InputError, match="not a racefit report"):
        fit.report(path)
    assert path.read_text() == "mine"
    fit.report(path, overwrite=True)
    first = path.read_bytes()
    fit.report(path)
    assert path.read_bytes() == first
