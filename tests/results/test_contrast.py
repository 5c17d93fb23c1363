import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from typer.testing import CliRunner

import racefit
from racefit.cli.main import app
from racefit.design.priors import Prior
from racefit.results.contrast_evidence import density_at, prior_density
from racefit.results.contrast_syntax import Name, Select, parse, quoted
from tests.experiments import lba_experiment
from tests.posteriors import fit_with_draws

DATA = lba_experiment(trials=10)[0]
SCORES = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
EMPHASIS = "B[emphasis=accuracy] - B[emphasis=speed]"


def made(values, data=DATA, sds=0.3, **model):
    """Population means as given, and otherwise zero."""

    def make(level, subject, name):
        return sds if level == "group_sd" else values.get((subject, name), values.get(name, 0.0))

    return fit_with_draws(racefit.Model("lba", **model), data, make)


def one(fit, expression, **options):
    (row,) = fit.contrast(expression, **options).to_dict("records")
    return row


def quantiles(row):
    return [row["q2.5"], row["median"], row["q97.5"]]


def test_a_fit_recovers_its_emphasis_and_group_effects(lba_fit):
    table = lba_fit.contrast(
        ["log(B[emphasis=accuracy] / B[emphasis=speed])", "log(B[group=b]) - log(B[group=a])", "rate_difference"]
    )
    assert (table["q2.5"] < [np.log(2), 0.3, 1.7]).all()
    assert (table["q97.5"] > [np.log(2), 0.3, 1.7]).all()
    assert table["p_positive"][0] > 0.99
    assert set(table["person"]) == {"median person"}


def test_atoms_are_unweighted_means_of_cells(lba_fit):
    draws = dict(
        zip(
            lba_fit.quantities["coefficient"],
            lba_fit.population.T[: len(lba_fit.design.population.means)],
            strict=False,
        )
    )
    gaps = np.exp([draws["B[emphasis=accuracy]"], draws["B[emphasis=speed]"]])
    shift = np.exp(draws["B[group#1]"] * lba_fit.design.parameters["B"].full[1].coding[1, 0])
    expected = {
        "B[emphasis=speed, group=b]": gaps[1] * shift,
        "B[group=a]": gaps.mean(axis=0) / shift,
        "B[emphasis=speed|accuracy][group=a]": gaps.mean(axis=0) / shift,
        "log(B[group=a])": np.log(gaps.mean(axis=0) / shift),
        "log(B)[group=a]": np.log(gaps / shift).mean(axis=0),
        "caution[group=b]": gaps.mean(axis=0) * shift + np.exp(draws["A"]) / 2,
        f"({EMPHASIS})[group=b] - ({EMPHASIS})[group=a]": (gaps[0] - gaps[1]) * (shift - 1 / shift),
        "1 - -t0 * 2e3 / 4 - 2": 500 * np.exp(draws["t0"]) - 1,
    }
    for expression, values in expected.items():
        assert quantiles(one(lba_fit, expression)) == pytest.approx(np.quantile(values, [0.025, 0.5, 0.975]))


@pytest.mark.parametrize("population", [{}, {"covariance": "full"}])
def test_the_population_mean_is_not_the_median_person(population):
    fit = made({"B": 0.2}, sds=0.6, population=population)
    assert one(fit, "B")["median"] == pytest.approx(np.exp(0.2))
    mean = one(fit, "B", person="mean")
    assert mean["median"] == pytest.approx(np.exp(0.2 + 0.6**2 / 2), rel=2e-3)
    assert mean["person"] == "population mean"


def test_groups_with_their_own_sds_differ_in_mean_alone():
    model = racefit.Model("lba", population={"sd_by": "group"})
    fit = fit_with_draws(model, DATA, lambda level, _, name: (level == "group_sd") * (0.6 if "=b" in name else 0.2))
    assert one(fit, "B[group=b] - B[group=a]")["median"] == 0
    assert one(fit, "B[group=b] - B[group=a]", person="mean")["median"] == pytest.approx(0.177, abs=0.002)


def test_slopes_are_per_unit():
    rng = np.random.default_rng(1)
    data = DATA.assign(**{"dose mg": rng.normal(50, 10, len(DATA))}, age=DATA["subject"].str[1].astype(int) * 5.0)
    values = {"B[linear(dose mg)]": 0.2 + 0.1 * SCORES, "t0[linear(age)]": 0.1, "B": 0.5, "t0": -1.0}
    fit = made(values, data, B="linear(`dose mg`)", t0="linear(age)")
    dose, age = fit.trials.covariates["dose mg"].std(ddof=0), np.std(np.arange(1, 9) * 5)
    table = fit.contrast(["slope(log(B), dose mg)", "slope(B, linear(dose mg))", "log(t0[age=30] / t0[age=20])"])
    np.testing.assert_allclose(table["median"], [0.2 / dose, 0.2 / dose * np.exp(0.5), 1 / age], rtol=1e-5)
    assert table["bf10"][0] == pytest.approx(table["bf10"][1])
    assert "slope(t0, age)" in set(fit.contrast()["contrast"])


def test_bias_favours_the_second_response_when_its_threshold_is_lower():
    table = made({"B[accumulator=left]": np.log(1.5)}, B="0 + accumulator").contrast("bias")
    assert table["median"][0] == pytest.approx(0.5)
    assert table.attrs["definitions"]["bias"] == "caution[accumulator=left] - caution[accumulator=right]"


@pytest.mark.parametrize("mean", [0.0, 0.1, -0.2])
def test_the_bayes_factor_is_that_of_a_known_normal_posterior(mean):
    priors = {"B": {"mean": "normal(0.4, 1.5)"}}
    fit = made({"B[emphasis=accuracy]": mean + 0.1 * SCORES}, B="0 + emphasis", priors=priors)
    expected = stats.norm.pdf(0, 0, 1.5 * np.sqrt(2)) / stats.norm.pdf(0, mean, 0.1)
    same_null = [EMPHASIS, EMPHASIS.replace("B", "caution"), "3 * log(B[emphasis=speed] / B[emphasis=accuracy])"]
    np.testing.assert_allclose(fit.contrast(same_null)["bf10"], expected, rtol=0.01)
    assert one(fit, EMPHASIS)["p_positive"] == pytest.approx(stats.norm.cdf(mean / 0.1), abs=1e-3)


def test_beyond_the_draws_there_is_only_a_bound():
    row = one(made({"B[emphasis#1]": 0.35 + 0.1 * SCORES}, B="emphasis"), EMPHASIS)
    assert np.isnan(row["bf10"])
    assert 3 < row["bf10_at_least"] < stats.norm.pdf(0) / stats.norm.pdf(0, 0.35, 0.1)


def test_densities_of_priors_and_draws_that_are_not_normal():
    priors = [Prior.parse("cauchy(0, 0.5)"), Prior.parse("gamma(2, 3)")]
    exact = integrate.quad(lambda x: stats.gamma.pdf(x, 2, scale=1 / 3) * stats.cauchy.pdf(0.3 + x, 0, 1), 0, 30)[0]
    assert prior_density(priors, np.array([2.0, -1.0]), 0.3) == pytest.approx(exact, rel=1e-3)
    for at in (0.0, 1.0, 2.5):
        assert density_at(stats.t.ppf(stats.norm.cdf(SCORES), 6), at) == pytest.approx(stats.t.pdf(at, 6), rel=0.06)


def test_says_why_there_is_no_bayes_factor():
    rng = np.random.default_rng(1)
    cells = [f"B[emphasis={e},group={g}]" for e in ("accuracy", "speed") for g in "ab"]
    fit = made({cell: rng.normal(0, 0.2, 2000) for cell in cells}, B="0 + emphasis:group")
    table = fit.contrast(
        [EMPHASIS, "B[group=a] / B[group=b]", EMPHASIS.replace("B", "A"), EMPHASIS.replace("B", "log(B)")]
    )
    assert table["bf10"].notna().tolist() == [False, False, False, True]
    assert table["note"].str.contains("not a linear constraint").tolist() == [True, True, False, False]
    assert "formulas fix this" in table["note"][2]
    assert np.isnan(table["p_positive"][2])
    one_sided = made({"B[emphasis#1]": abs(SCORES)}, B="emphasis", priors={"B": {"effect": "half_normal(1)"}})
    assert "only one sign" in one(one_sided, EMPHASIS)["note"]
    prior = racefit.fit(racefit.Model("lba", B="emphasis"), DATA, prior_only=True, progress=False)
    assert "prior alone" in one(prior, EMPHASIS)["note"]


def test_without_pooling_each_subject_has_a_row():
    values = {(f"s{n}", "B[emphasis=accuracy]"): np.log(1 + n / 10) + 0.2 * SCORES for n in range(1, 9)}
    table = made(values, B="0 + emphasis", population={"pooling": "none"}).contrast(EMPHASIS)
    np.testing.assert_allclose(table["median"], [0.45, *np.arange(1, 9) / 10], atol=1e-6)
    assert table["person"].tolist() == ["mean of subjects"] + ["individual"] * 8
    alone = one(made(values, DATA.query("subject == 's3'"), B="0 + emphasis"), EMPHASIS, person="mean")
    assert alone == pytest.approx(table.iloc[3].to_dict(), nan_ok=True)
    assert alone["bf10"] > 0


def test_by_skips_cells_that_do_not_occur():
    fit = made(
        {"B[emphasis=accuracy,group=a]": np.log(2)},
        DATA.query("group == 'a' or emphasis == 'speed'"),
        B="0 + emphasis:group",
    )
    assert fit.contrast(EMPHASIS, by="group")[["group", "median"]].to_numpy().tolist() == [["a", 1.0]]
    assert one(fit, "B")["median"] == pytest.approx(4 / 3)
    with pytest.raises(racefit.InputError, match="no trial has emphasis=accuracy with group=b"):
        fit.contrast("B[emphasis=accuracy, group=b]")


@settings(derandomize=True, max_examples=150, database=None)
@given(st.text("ab1 .,|=[]()'\"-é$", min_size=1), st.text("ab1 .,|=[]()'`-é$\n", min_size=1))
def test_any_label_can_be_written(factor, level):
    assert parse(f"B[{quoted(factor)}={quoted(level)}]") == Select(Name("B"), ((factor, (level,)),))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("__import__('os').getcwd()", "'__import__' is not a function"),
        ("B.real", r"one of \+ - \* / is expected before '.real'"),
        ("B[emphasis=speed", "expected at the end"),
        ("B[emphasis=sped]", "Did you mean 'speed'"),
        ("B[emfasis=speed]", "Did you mean 'emphasis'"),
        ("cautoin", "Did you mean 'caution'"),
        ("bias", "'accumulator' is not a factor"),
        ("B[group=a][group=b]", "chosen twice"),
        ("slope(B, group)", "not a covariate"),
        ("log(-B)", "no value in some draws"),
        ("(" * 500 + "B" + ")" * 500, "100 operands"),
        ("B" * 3000, "2000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_expressions_are_explained(lba_fit, expression, message):
    with pytest.raises(racefit.InputError, match=message):
        lba_fit.contrast(expression)


def test_the_command(lba_fit, tmp_path):
    lba_fit.save(tmp_path)
    listed = json.loads(CliRunner().invoke(app, ["contrast", str(tmp_path), "--json"]).stdout)
    assert [row["contrast"] for row in listed] == [
        "v[match=yes] - v[match=no]",
        "B[emphasis=speed] - B[emphasis=accuracy]",
        "B[group=b] - B[group=a]",
    ]
    assert listed[0]["bf10"] is None
    text = CliRunner().invoke(app, ["contrast", str(tmp_path), "caution", "--by", "group", "--person", "mean"]).stdout
    assert text.count("population mean") == 2
    assert "caution = B + A/2" in text
