"""Figures show the right numbers, under the user's own labels."""

import numpy as np
import pytest
from matplotlib.text import Text

import racefit
from racefit.report import style
from racefit.report.plots import KINDS
from tests.report.kinds_of_fit import lognormal_race, pretend_fit, table


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def data_points(axes):
    """The values of the markers that stand for data, by series."""
    return [line.get_ydata() for line in axes.lines if line.get_markeredgecolor() == style.INK]


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_can_be_drawn_for_one_person(confidence_fit, kind):
    options = {} if kind == "priors" else {"subject": "s2"}
    figure = confidence_fit.plot(kind, **options)
    assert kind == "priors" or any("subject s2" in text for text in texts(figure))
    assert all(axes.has_data() for axes in figure.axes)


def test_means_are_drawn_by_the_factors_asked_for(lba_fit):
    figure = lba_fit.plot("means", by=["emphasis", "group"])
    people = lba_fit.trials.to_frame().groupby(["group", "emphasis", "subject"])[["rt", "correct"]].mean()
    expected = people.groupby(["group", "emphasis"]).mean()
    for axes, column in zip(figure.axes, expected, strict=True):
        assert np.concatenate(data_points(axes)) == pytest.approx(expected[column].to_numpy())
    assert {"accuracy", "speed", "emphasis", "group: a", "Mean response time (s)"} <= set(texts(figure))


def test_the_fastest_are_the_first_percentile_of_all_trials(lba_fit):
    expected = lba_fit.trials.to_frame().groupby("emphasis")["rt"].quantile(0.01)
    assert data_points(lba_fit.plot("fastest", by="emphasis").axes[0])[0] == pytest.approx(expected.to_numpy())


def test_ratings_run_from_surest_of_one_answer_to_surest_of_the_other(confidence_fit):
    axes = confidence_fit.plot("quantiles", subject="s1").axes[1]
    data = confidence_fit.trials.to_frame().query("subject == 's1' and stimulus == 'old'")
    shares = data.value_counts(["response", "confidence"], normalize=True)
    order = [("new", level) for level in "321"] + [("old", level) for level in "123"]
    assert axes.get_title() == "stimulus: old"
    assert np.concatenate(data_points(axes)) == pytest.approx(shares[order].to_numpy())


def test_people_with_too_few_errors_to_average_are_pooled():
    few, many = (pretend_fit(lognormal_race(), table(trials=trials)) for trials in (20, 400))
    assert "all trials of 4 people" in few.plot("quantiles").get_suptitle().replace("\n", " ")
    assert "mean of 4 people" in many.plot("quantiles").get_suptitle().replace("\n", " ")


def test_violins_stand_at_each_groups_estimates(lba_fit):
    (axes,) = lba_fit.plot("parameters", parameters="B").axes
    medians = [line.get_xdata() for line in axes.lines if line.get_marker() == "|"]
    expected = lba_fit.cells().query("parameter == 'B' and subject == ''").sort_values(["group", "emphasis"])
    assert np.concatenate(medians) == pytest.approx(expected["median"].to_numpy(), rel=0.03)
    assert [label.get_text() for label in axes.get_yticklabels()] == ["emphasis: accuracy", "emphasis: speed"]


def test_a_panel_for_each_person(lba_fit):
    assert [axes.get_title() for axes in lba_fit.plot("cdf", by="subject").axes][:2] == ["subject: s1", "subject: s2"]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("cdfs", {}, "Did you mean 'cdf'"),
        ("cdf", {"by": "Emphasis"}, "Did you mean 'emphasis'"),
        ("cdf", {"subject": "nobody"}, "no subject 'nobody'"),
        ("cdf", {"outcome": "speed"}, "outcome cannot be"),
        ("traces", {"by": "group"}, "does not take 'by'"),
        ("traces", {"parameters": "rho"}, "Nothing called 'rho'"),
        ("parameters", {"by": "emphasis"}, "varies within subjects"),
        ("people", {"people": "new"}, "their own data"),
        ("pairs", {"parameters": "A"}, "from 2 to"),
        ("sdt", {}, None),
    ],
)
def test_figures_that_cannot_be_drawn_are_refused(lba_fit, kind, options, message):
    with pytest.raises(racefit.InputError, match=message):
        lba_fit.plot(kind, **options)


def test_too_many_panels_are_refused():
    with pytest.raises(racefit.InputError, match="70 panels"):
        pretend_fit(lognormal_race(), table(subjects=70, trials=20)).plot("cdf", by="subject")


def test_the_legend_lists_only_stimuli_that_occur():
    shown = texts(pretend_fit(lognormal_race(), table()).plot("means", by=["difficulty", "stimulus"]))
    assert [text for text in shown if text.startswith("stimulus:")] == ["stimulus: left", "stimulus: right"]
