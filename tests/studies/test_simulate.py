import numpy as np
import pandas as pd
import pytest
from scipy import stats

import racefit
from racefit import InputError, Model, simulate
from tests.studies.examples import EMPHASIS, LBA, LBA_VALUES, LNR, LNR_VALUES, MTLNR, MTLNR_VALUES, SIDES


def values_at(truth, level):
    return truth[truth["level"] == level].groupby("coefficient", sort=False)["value"]


def log_winning_time_p(frame, mu, sigma, t0):
    """The faster of two independent lognormal times has a closed-form distribution."""
    finished = 1 - np.prod([stats.norm.sf(np.log(frame["rt"] - t0), one, sigma) for one in mu], axis=0)
    return stats.kstest(finished, "uniform").pvalue


def test_the_same_model_reads_back_every_trial():
    model = LBA.update(columns={"subject": "id", "stimulus": "S", "rt": "RT"}, data={"rt_unit": "ms", "screen": False})
    frame = simulate(model, LBA_VALUES, design=EMPHASIS | {"hand": ["l", "r"]}, subjects=3, trials=5, sd=0.1)
    assert set(frame) == {"id", "S", "E", "hand", "response", "RT"}
    assert set(frame.groupby(["id", "S", "E", "hand"]).size()) == {5}
    found = racefit.check(model, frame).to_dict()
    assert (found["subjects"], found["trials"]) == (3, 120)
    assert found["mean_rt"] == pytest.approx(frame["RT"].mean() / 1000)
    assert frame["RT"].min() > 100


@pytest.mark.parametrize("formula", ["match * E", "0 + match:E", "0 + E + match + E:match"])
def test_values_are_by_cell_whatever_the_coding(formula):
    values = {"mu": -0.2, "mu[match=yes]": -0.6, "mu[match=yes,E=speed]": -1.0, "sigma": 0.5, "t0": 0.25}
    frame = simulate(Model("lnr", mu=formula, sigma="1"), values, design=EMPHASIS, trials=2000)
    speed, accuracy = (frame[frame["E"] == level] for level in EMPHASIS["E"])
    assert log_winning_time_p(speed, [-1.0, -0.2], 0.5, 0.25) > 0.001
    assert log_winning_time_p(accuracy, [-0.6, -0.2], 0.5, 0.25) > 0.001
    assert log_winning_time_p(accuracy, [-0.7, -0.2], 0.5, 0.25) < 0.001
    correct = int((speed["response"] == speed["stimulus"]).sum())
    assert stats.binomtest(correct, len(speed), stats.norm.cdf(0.8 / (0.5 * 2**0.5))).pvalue > 0.001


def test_groups_slopes_and_a_cell_that_follows_from_the_others():
    model = Model("lnr", mu="match + group + linear(x)", sigma="1")
    values = {"mu[match=yes,group=a]": -1, "mu[match=no,group=a]": -0.5, "mu[match=yes,group=b]": -0.8}
    values |= {"mu[linear(x)]": 0.02, "sigma": 0.4, "t0": 0.2}
    layout = {"design": SIDES | {"x": [0, 20]}, "groups": {"group": ["a", "b"]}, "subjects": 4, "trials": 500}
    frame, truth = simulate(model, values, **layout, truth=True)
    assert frame.groupby("group")["subject"].nunique().tolist() == [2, 2]
    assert log_winning_time_p(frame.query("group == 'b' and x == 20"), [-0.6, -0.1], 0.4, 0.2) > 0.001
    assert log_winning_time_p(frame.query("group == 'a' and x == 0"), [-1.2, -0.7], 0.4, 0.2) > 0.001
    assert values_at(truth, "group_mean").first()["mu[linear(x)]"] == pytest.approx(0.02)


def test_people_spread_by_sd_on_the_link_scale():
    _, truth = simulate(LNR, LNR_VALUES, design=SIDES, subjects=400, trials=1, sd={"mu": 0.3, "t0": 0.1}, truth=True)
    people = values_at(truth, "individual")
    assert people.std().tolist() == pytest.approx([0.3, 0.3, 0, 0.1], rel=4 / 800**0.5, abs=1e-12)
    assert people.mean()["t0"] == pytest.approx(np.log(0.27), abs=4 * 0.1 / 20)
    assert values_at(truth, "group_sd").first().tolist() == [0.3, 0.3, 0, 0.1]


def test_thresholds_set_the_levels_and_shares_of_confidence():
    values = MTLNR_VALUES | {"mu[match=yes]": -0.2}
    frame = simulate(MTLNR, values, design=SIDES, trials=3000)
    # The loser stands at exp(-|X|), where X is the normal difference of the log finishing times.
    surer = 2 * stats.norm.cdf(np.log([0.7, 0.4]) / (0.6 * np.sqrt(2 - 2 * 0.3)))
    expected = -np.diff([1, *surer, 0]) * len(frame)
    counts = frame["confidence"].value_counts().sort_index()
    assert stats.chisquare(counts, expected).pvalue > 0.001
    assert stats.chisquare(counts, expected[::-1]).pvalue < 0.001


def test_a_fixed_cell_needs_no_value():
    model = LBA.update(sv="0 + match", fixed={"sv[match=no]": 1})
    _, truth = simulate(model, LBA_VALUES | {"sv[match=yes]": 0.5}, design=EMPHASIS, trials=1, truth=True)
    assert values_at(truth, "individual").first()["sv[match=yes]"] == pytest.approx(np.log(0.5))


def test_tables_give_each_subject_their_own_values_and_trials():
    wide = pd.DataFrame({"subject": ["ann", "bo"], **LNR_VALUES}).assign(t0=[0.2, 5.0])
    long = wide.melt("subject", var_name="parameter")
    planned = pd.DataFrame({"stimulus": ["left"] * 3 + ["right"]})
    frame = simulate(LNR, wide, design=planned)
    assert frame.groupby(["subject", "stimulus"]).size().tolist() == [3, 1, 3, 1]
    assert ((frame["rt"] > 5) == (frame["subject"] == "bo")).all()
    pd.testing.assert_frame_equal(frame, simulate(LNR, long, design=planned))


def test_the_seed_decides():
    first, again, other = (simulate(LNR, LNR_VALUES, design=SIDES, trials=5, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_a_fit_gives_its_own_design_and_posterior_means(lba_fit):
    frame, truth = simulate(lba_fit, truth=True)
    assert frame["subject"].tolist() == lba_fit.trials.to_frame()["subject"].tolist()
    both = truth.merge(lba_fit.summary())
    assert len(both) == lba_fit.individual[0].size
    np.testing.assert_allclose(both["value"], both["mean"])
    drawn = simulate(lba_fit, estimate="draw", truth=True)[1]["value"].to_numpy()
    assert (lba_fit.individual.reshape(-1, len(drawn)) == drawn).all(axis=1).any()


def test_a_fit_gives_new_people_in_its_groups(lba_fit):
    frame, truth = simulate(lba_fit, subjects=300, trials=2, truth=True)
    assert frame.groupby("group")["subject"].nunique().tolist() == [150, 150]
    assert len(frame) == 300 * 4 * 2
    people = truth[truth["coefficient"] == "B[emphasis=speed]"].merge(frame[["subject", "group"]].drop_duplicates())
    medians = lba_fit.cells().query("parameter == 'B' and subject == '' and emphasis == 'speed'")["median"]
    by_group = people.groupby("group")["value"]
    assert (np.abs(by_group.mean().to_numpy() - np.log(medians)) < 4 * by_group.sem().to_numpy()).all()


def test_a_fit_takes_another_design(lba_fit):
    frame = simulate(lba_fit, design={"stimulus": ["left"], "emphasis": ["speed"]}, trials=40)
    assert set(frame["response"]) == {"left", "right"}
    groups = lba_fit.trials.to_frame().groupby("subject")["group"].first()
    assert frame.groupby("subject")["group"].first().tolist() == groups.tolist()
    with pytest.raises(InputError, match="not fitted: 'calm'"):
        simulate(lba_fit, design={"stimulus": ["left"], "emphasis": ["calm"]}, trials=1)


def test_a_fits_cells_serve_as_values(confidence_fit):
    _, truth = simulate(confidence_fit.model, confidence_fit.cells(), design=simulate(confidence_fit), truth=True)
    both = truth.merge(confidence_fit.summary())
    assert len(both) == confidence_fit.individual[0].size
    assert (np.abs(both["value"] - both["mean"]) < 0.5 * both["sd"]).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "'A' needs a value"),
        ({"B[E=speed]": None}, r"'B\[E=speed\]' needs a value"),
        ({"B[E=sped]": 1}, "Did you mean 'speed'"),
        ({"A[E=speed]": 1}, "has no factor 'E'"),
        ({"v[match#1]": 1}, "neither a cell"),
        ({"t0": -0.2}, "'t0' must be above 0"),
        ({"A": "wide"}, "must be one number"),
        ({"sv": 2}, "fixes sv at 1"),
        ({"st0": 0.1}, "fixes st0 at 0"),
        ({"rho": 0.1}, "no parameter 'rho'"),
    ],
)
def test_bad_values_are_refused(changes, message):
    values = {key: value for key, value in (LBA_VALUES | changes).items() if value is not None}
    with pytest.raises(InputError, match=message):
        simulate(LBA, values, design=EMPHASIS, trials=1)


@pytest.mark.parametrize(
    ("model", "values", "options", "message"),
    [
        (LBA.update(v="match + E"), LBA_VALUES | {"v[match=no,E=speed]": 2}, {}, "cannot give"),
        (LBA.update(v="match * E"), LBA_VALUES | {"v[E=speed]": 2}, {}, "two values"),
        (LBA.update(guess="1"), LBA_VALUES | {"guess": 0.1}, {}, "range of times"),
        (LBA.update(data={"rt_range": [0, 0.1]}), LBA_VALUES, {}, "no response within"),
        (MTLNR, MTLNR_VALUES | {"d": [0.7, 0.4]}, {}, "rising from 0 to 1"),
        (MTLNR.update(data={"confidence_levels": [1, 2]}), MTLNR_VALUES, {}, "one threshold fewer"),
        (LBA, None, {}, "needs values"),
        (LBA, LBA_VALUES, {"design": None}, "needs a design"),
        (LBA, LBA_VALUES, {"trials": None}, "needs trials"),
        (LBA, LBA_VALUES, {"subjects": 0}, "whole number"),
        (LBA, LBA_VALUES, {"subjects": 1000, "trials": 100_000}, "more than the limit"),
        (LBA, LBA_VALUES, {"sd": {"to": 1}}, "nothing called 'to'"),
        (LBA, LBA_VALUES, {"groups": {"g": [1, 2]}}, "at least as many subjects"),
        (LBA, LBA_VALUES, {"estimate": "draw"}, "Only a fit"),
    ],
)
def test_what_cannot_be_simulated_is_refused(model, values, options, message):
    with pytest.raises(InputError, match=message):
        simulate(model, values, **{"design": EMPHASIS, "trials": 1} | options)


GROUPS = {"groups": {"g": ["a", "b"]}}


@pytest.mark.parametrize(
    ("model", "values", "layout"),
    [
        (LNR.update(columns={"correct": "acc"}), LNR_VALUES, {"design": {}}),
        (LNR.update(columns={"subject": ["lab", "id"]}), LNR_VALUES, {}),
        (LNR.update(data={"deadline": 0.7}, guess="1"), LNR_VALUES | {"guess": 0.1}, {}),
        (LNR.update(data={"deadline": "limit"}), LNR_VALUES, {"design": SIDES | {"limit": [0.6, 0.9]}}),
        (LNR.update(data={"rt_range": [0.5, 0.9]}), LNR_VALUES, {}),
        (LNR.update(population={"covariance": "full"}), LNR_VALUES, {}),
        (LNR.update(population={"pooling": "none"}), LNR_VALUES, {}),
        (LNR.update(population={"sd_by": "g"}), LNR_VALUES, GROUPS),
        (LNR.update(t0="previous(stimulus)"), LNR_VALUES, {}),
        (
            LNR.update(mu="matches(word)"),
            {"mu": 0, "sigma": 1, "t0": 0.2},
            {"design": SIDES | {"word": SIDES["stimulus"]}},
        ),
        (
            LBA.update(v="0 + match", B="0 + E", population={"distribution": "positive_normal"}),
            LBA_VALUES,
            {"design": EMPHASIS},
        ),
        (MTLNR.update(data={"rating": {"left": [3, 2, 1], "right": [4, 5, 6]}}), MTLNR_VALUES, {}),
        (MTLNR.update(data={"dont_know": "pass"}), MTLNR_VALUES | {"d": 0.6}, {}),
        (
            Model("rdm", v="1", data={"responses": ["go"], "deadline": 1}),
            {"v": 2, "A": 0.3, "B": 1, "t0": 0.2},
            {"design": {}},
        ),
    ],
)
def test_every_kind_of_model_reads_its_simulation_back(model, values, layout):
    model, layout = model.update(data={"screen": False}), {"design": SIDES} | layout
    frame, truth = simulate(model, values, subjects=4, trials=30, sd=0.1, truth=True, **layout)
    design, trials = model.read(frame)
    firsts = 4 * ("previous" in model.to_toml())
    assert len(trials) == 4 * 30 * np.prod([len(levels) for levels in layout["design"].values()]) - firsts
    assert [c.label for c in design.coefficients] == list(values_at(truth, "individual").first().index)
