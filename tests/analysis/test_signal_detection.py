import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from typer.testing import CliRunner

import racefit
from racefit.analysis.ratings import rating_design
from racefit.analysis.signal_detection import line_through, rating_chances
from racefit.analysis.simulation import simulate_trials
from racefit.cli.main import app
from racefit.models.links import to_link
from racefit.report import style
from tests.experiments import confidence_experiment
from tests.posteriors import fit_with_draws

TABLE_2 = pd.read_csv(Path(__file__).parents[1] / "golden" / "reynolds_table2.csv")
RECOGNITION = {"mu": "0 + stimulus:match", "sigma": "0 + stimulus", "rho": "1", "d": "0 + accumulator"}
TRUE = {
    "mu[stimulus=new,match=no]": -0.2,
    "mu[stimulus=new,match=yes]": -0.6,
    "mu[stimulus=old,match=no]": 0.1,
    "mu[stimulus=old,match=yes]": -0.7,
    "sigma[stimulus=new]": np.log(0.5),
    "sigma[stimulus=old]": np.log(0.7),
    "v[match=no]": 1.2,
    "v[match=yes]": 2.2,
    "rho": 0.4,
    "A": -0.7,
    "B": -0.3,
    "d1[accumulator=new]": 0.2,
    "d1[accumulator=old]": 1.0,
    "d2[accumulator=new]": 1.5,
    "d2[accumulator=old]": 0.8,
    "t0": np.log(0.25),
}
TRIALS = 40_000


def known_fit(race, data=None, **settings):
    data = confidence_experiment(subjects=1)[0] if data is None else data
    return fit_with_draws(racefit.Model(race, **settings), data, lambda _, __, name: TRUE[name], draws=2)


def simulated_ratings(fit):
    """Stimulus (new, old) x rating (sure new to sure old), as proportions."""
    many = fit.trials.take(np.repeat(np.unique(fit.trials.stimulus, return_index=True)[1], TRIALS))
    trials = simulate_trials(fit.design, many, fit.individual[0], np.random.default_rng(1))
    signed = np.select([trials.response == 0, trials.response == 1], [-trials.confidence, trials.confidence])
    return pd.crosstab(trials.stimulus, signed, normalize="index").to_numpy()


def agree(proportions, chances):
    return (np.abs(proportions - chances) < 4.5 * np.sqrt(chances * (1 - chances) / TRIALS)).all()


def averages(table):
    return table[table["level"] == "mean_of_subjects"].groupby("quantity")["median"].apply(np.array)


def gaussian_chances(values):
    criteria = np.concatenate([[-np.inf], *values.filter(like="criterion"), [np.inf]])
    return np.diff(ndtr((criteria - values["mean"][:, None]) / values["sd"][:, None]))


def test_table_2_gives_the_papers_criteria_and_spreads():
    people, cells = [f"p{n}" for n in range(1, 12)], TABLE_2[TABLE_2["parameter"] == "rho"][["item", "frequency"]]
    data = cells.merge(pd.DataFrame({"subject": people}), how="cross")
    data = data.merge(pd.DataFrame({"confidence": [1, 2, 3] * 2, "response": ["new", "old"] * 3}), how="cross")
    data = data.assign(stimulus=np.where(data["item"] == "new", "new", "old"), rt=0.6)
    table = TABLE_2.fillna("").set_index(["parameter", "item", "frequency", "accumulator"]).sort_index()

    def make(level, subject, name):
        parameter, _, cell = name.rstrip("]").partition("[")
        if level != "individual" or parameter in ("mu", "t0"):
            return 0.5
        levels = [part.partition("=")[2] for part in cell.split(",")]
        if parameter in ("d1", "d2"):
            both = np.array([table.loc[(d, "", "", levels[0]), subject] for d in ("d1", "d2")])
            return to_link("ordered", both)[int(parameter[1]) - 1]
        value = table.loc[(parameter, *levels, ""), subject]
        return np.log(value) if parameter == "sigma" else np.arctanh(min(value, 0.997))

    formulas = {"sigma": "0 + item:frequency", "rho": "0 + item:frequency", "d": "0 + accumulator"}
    found = fit_with_draws(racefit.Model("mtlnr", **formulas), data, make, draws=2).sdt()
    criteria = np.concatenate(averages(found).filter(like="criterion").to_list())
    np.testing.assert_allclose(criteria, [-0.644, -0.172, 0, 0.189, 0.552], atol=6e-4)
    means = found[found["subject"] == ""]
    spreads = means[means["quantity"] == "sd"].pivot(index="item", columns="frequency", values="median")
    table_3 = [[0.707, 0.700], [1.055, 0.908], [0.942, 0.890]]
    np.testing.assert_allclose(spreads.loc[["new", "weak", "strong"], ["low", "high"]], table_3, atol=0.005)
    pairs = means[means["quantity"] == "d_a"][["item", "frequency", "against"]].to_numpy().tolist()
    assert pairs == [[item, frequency, "item=new"] for item in ("strong", "weak") for frequency in ("high", "low")]


def test_values_agree_with_simulated_rating_proportions():
    fit = known_fit("mtlnr", **RECOGNITION)
    values, proportions = averages(fit.sdt()), simulated_ratings(fit)
    assert agree(proportions, gaussian_chances(values))
    false_alarms, hits = -ndtri(proportions.cumsum(axis=1)[:, :-1])
    slope, intercept = np.polyfit(false_alarms, hits, 1)
    wanted = {"zroc_slope": slope, "zroc_intercept": intercept, "d_prime": intercept / slope}
    wanted["d_a"] = intercept * np.sqrt(2 / (1 + slope**2))
    assert {name: values[name][0] for name in wanted} == pytest.approx(wanted, abs=0.04)
    assert values["zroc_slope"] == pytest.approx(5 / 7)


def test_the_other_response_as_signal_mirrors_the_view():
    fit = known_fit("mtlnr", **RECOGNITION)
    old, new = averages(fit.sdt()), averages(fit.sdt(signal="new"))
    np.testing.assert_allclose([*new["mean"], *new["criterion1"]], [*-old["mean"], *-old["criterion5"]])
    np.testing.assert_allclose([new["d_a"], new["zroc_slope"]], [old["d_a"], 1 / old["zroc_slope"]])


@pytest.mark.parametrize(
    ("race", "settings", "reason"),
    [
        ("mtlnr", RECOGNITION | {"A_d": 0.3}, "A_d"),
        ("mtlnr", RECOGNITION | {"guess": 0.2}, "guesses"),
        ("mtlba", {"v": "0 + match", "d": "0 + accumulator"}, "not normal"),
    ],
)
def test_without_the_equivalence_measures_come_from_the_predicted_zroc(race, settings, reason):
    fit = known_fit(race, **settings)
    view, table, proportions = rating_design(fit.design, fit.trials), fit.sdt(), simulated_ratings(fit)
    assert agree(proportions, rating_chances(fit, view, view.values(fit.individual[:1]))[:, 0].T)
    assert not agree(proportions, gaussian_chances(averages(known_fit("mtlnr", **RECOGNITION).sdt())))
    values = averages(table)
    line = [values["zroc_slope"][0], values["zroc_intercept"][0]]
    assert line == pytest.approx(line_through(proportions[1], proportions[0]), abs=0.03)
    assert reason in table.attrs["note"]
    assert set(table.loc[table["quantity"] == "d_prime", "basis"]) == {"zROC"}
    assert ("criterion1" in values) == (reason == "guesses")


def test_the_line_through_a_straight_zroc_is_that_line():
    edges = np.array([-np.inf, -0.5, 0.1, 0.4, 2.0, np.inf])
    line = line_through(np.diff(ndtr((edges - 1.2) / 1.5)), np.diff(ndtr(edges)))
    assert line == pytest.approx((1 / 1.5, 1.2 / 1.5))


def test_criteria_that_follow_the_stimulus_break_the_equivalence():
    model = racefit.Model("mtlnr", d="match")
    table = fit_with_draws(model, confidence_experiment(subjects=1)[0], lambda *_: -0.5, draws=2).sdt()
    assert "differ between signal and noise" in table.attrs["note"]


def test_dont_know_answers_leave_two_criteria():
    data = confidence_experiment(subjects=1)[0]
    data = data.assign(response=data["response"].mask(data["confidence"] == 1, "?")).drop(columns="confidence")
    model = racefit.Model("mtlnr", data={"dont_know": "?"}, **RECOGNITION)
    fit = fit_with_draws(model, data, lambda _, __, name: TRUE[name], draws=2)
    view, chances = rating_design(fit.design, fit.trials), gaussian_chances(averages(fit.sdt()))
    assert agree(simulated_ratings(fit), chances)
    np.testing.assert_allclose(view.probabilities(view.values(fit.individual[:1]))[:, 0].T, chances, atol=1e-6)
    counts = view.counts(fit.trials.response, fit.trials.confidence)
    assert counts.tolist() == pd.crosstab(data["stimulus"], data["response"])[["new", "?", "old"]].to_numpy().tolist()


def test_intervals_cover_the_true_sensitivities(confidence_fit):
    truth, table = confidence_experiment()[1], confidence_fit.sdt()
    d_prime = 2 * (truth["mu[match=no]"] - truth["mu[match=yes]"]) / (truth["sigma"] * np.sqrt(2 - 2 * truth["rho"]))
    own = table[(table["quantity"] == "d_prime") & (table["level"] == "individual")].set_index("subject")
    assert d_prime.between(own["q2.5"], own["q97.5"]).sum() >= 5
    assert (d_prime / 2).between(own["q2.5"], own["q97.5"]).sum() <= 1


def test_the_zroc_figure_shows_the_data_and_the_model(confidence_fit):
    data = confidence_experiment()[0].query("subject == 's2'")
    rating = data["confidence"] * np.where(data["response"] == "old", 1, -1)
    points = -ndtri(pd.crosstab(data["stimulus"], rating, normalize="index").to_numpy().cumsum(axis=1)[:, :-1])
    cloud, model, seen, _ = racefit.plot_zroc(confidence_fit, "s2").axes[0].lines
    np.testing.assert_allclose(seen.get_xydata(), points.T, atol=0.03)  # Screening may take a trial.
    np.testing.assert_allclose(model.get_xydata(), points.T, atol=0.3)
    assert len(cloud.get_xydata()) == 500


def test_the_other_figures_show_the_criteria_and_thresholds(confidence_fit):
    criteria = np.concatenate(averages(confidence_fit.sdt()).filter(like="criterion").to_list())
    drawn = [line.get_xdata()[0] for line in racefit.plot_sdt(confidence_fit).axes[0].lines[2:]]
    np.testing.assert_allclose(drawn, criteria, atol=0.02)
    balance = racefit.plot_balance(known_fit("mtlba", v="0 + match", d=[0.5, 0.75]))
    assert {line.get_xdata()[0] for line in balance.axes[0].lines if line.get_linestyle() == ":"} == {0.5, 0.25}
    assert "answer “old”" in style.render(balance, "svg").decode()


def test_refusals(confidence_fit, lba_fit):
    with pytest.raises(racefit.InputError, match="takes confidence ratings"):
        lba_fit.sdt()
    with pytest.raises(racefit.InputError, match="Only the lognormal races"):
        racefit.plot_sdt(lba_fit)
    with pytest.raises(racefit.InputError, match="Did you mean 'old'"):
        confidence_fit.sdt(signal="Old")
    with pytest.raises(racefit.InputError, match="no subject 'nobody'"):
        racefit.plot_zroc(confidence_fit, "nobody")
    with pytest.raises(racefit.InputError, match="same two responses"):
        replace(confidence_fit, trials=replace(confidence_fit.trials, responses=("a", "b", "c"))).sdt()


def test_the_command(confidence_fit, tmp_path):
    confidence_fit.save(tmp_path)
    rows = json.loads(CliRunner().invoke(app, ["sdt", str(tmp_path), "--json", "--by-subject"]).stdout)
    np.testing.assert_allclose([row["median"] for row in rows], confidence_fit.sdt()["median"], atol=1e-9)
    text = CliRunner().invoke(app, ["sdt", str(tmp_path)]).stdout
    assert "The signal is the response 'old'." in text
    assert "individual" not in text
