import json
import subprocess
import sys

import numpy as np
import pytest

import racefit
from racefit import Model
from racefit.cli.main import main
from racefit.design.formula import MOST_TERMS, parse_formula, term_name
from racefit.errors import InputError
from tests.design.samples import WHOLE, crossed

LBA = 'model = "lba"\n'
FORMULAS = LBA + "[parameters]\n"


def written(folder, text):
    (folder / "m.toml").write_text(text, encoding="utf-8")
    return folder / "m.toml"


@pytest.mark.parametrize(
    ("text", "key", "remedy"),
    [
        ("", "'model'", 'model = "lba"'),
        ('model = "lab"', "model: 'lab'", "Did you mean 'lba'?"),
        (FORMULAS + "v = match", "line 3", "'v = match'"),
        (FORMULAS + "v = “match”", "line 3", "straight quotes"),
        (LBA + "[fixed]\nsv[match=no] = 1", "line 3", "keys with brackets"),
        (LBA + "[paramters]", "'paramters'", "Did you mean 'parameters'?"),
        (LBA + 'v = "match"', "'v'", "under [parameters]"),
        (LBA + 'rt_unit = "ms"', "'rt_unit'", "under [data]"),
        (LBA + 'population = "full"', "'population'", "must be a table"),
        (LBA + '[columns]\nsubjcet = "id"', "'columns.subjcet'", "Did you mean 'subject'?"),
        (LBA + "[data]\ndeadline = -1", "'data.deadline'", "positive number"),
        (LBA + '[population]\ncovariance = "ful"', "'population.covariance'", "'full'"),
        (LBA + "[population]\nlkj = 0", "'population.lkj'", "0.5"),
        ('model = "lnr"\ntruncated = false', "truncated:", "Only 'lba'"),
        (FORMULAS + "truncated = false", "parameters.truncated", "top of the file"),
        (FORMULAS + 'b = "1"', "parameters.b", "Did you mean 'B'?"),
        (FORMULAS + 'mu = "1"', "parameters.mu", "Choose from 'v'"),
        (FORMULAS + 'A = "0.5"', "parameters.A", "write 0.5 without them"),
        (FORMULAS + 'st0 = "0"', "parameters.st0", "write 0 without them"),
        (FORMULAS + "A = true", "'parameters.A'", "formula in quotes"),
        (FORMULAS + "A = nan", "'parameters.A'", "a number that fixes"),
        (FORMULAS + "B = -1", "parameters.B", "above 0"),
        (FORMULAS + "B = [1, 2]", "parameters.B", "[fixed]"),
        (FORMULAS + 'B = ""', "parameters.B", "no terms"),
        (FORMULAS + 'B = "B ~ cue"', "parameters.B", "Give only the terms"),
        (FORMULAS + 'B = "cue + (1 | subject)"', "parameters.B", "people differ in every coefficient"),
        (FORMULAS + 'B = "set size"', "parameters.B", "`backticks`"),
        (FORMULAS + 'B = "log(x)"', "parameters.B", "linear(column)"),
        (FORMULAS + 'B = "(a + b)^2"', "parameters.B", "Write out the interactions"),
        (FORMULAS + 't0 = "match"', "parameters.t0", "whole race"),
        (FORMULAS + 'guess = "matches(word)"', "parameters.guess", "whole race"),
        (FORMULAS + 'sv = "1"', "parameters.sv", "sv = 1, without quotes"),
        (FORMULAS + 'sv = "match"\nA = 0', "parameters.sv", "scale of evidence is not fixed"),
        ('model = "mtlnr"\n[parameters]\nd = [0.7, 0.4]', "parameters.d", "rising from 0 to 1"),
        ('model = "clnr"\n[parameters]\nrho = 1', "parameters.rho", "between -1 and 1"),
        (FORMULAS + 'v = "value"\n[accumulator_columns]\nvalue = { a = "x" }', "parameters.v", "linear(value)"),
        (LBA + '[accumulator_columns]\nvalue = ["x", "y"]', "'accumulator_columns.value'", "for each response"),
        (LBA + "[fixed]\nB = 1", "fixed.B", "under [parameters]"),
        (LBA + '[fixed]\n"b[cue=n]" = 1', "fixed.b[cue=n]", "Did you mean 'B'?"),
        (LBA + '[fixed]\n"B[cue=n]" = 0', "fixed.B[cue=n]", "above 0"),
        (LBA + '[priors]\nv = "normal(3, 1)"', "'priors.v'", 'v = { mean = "normal(3, 1)" }'),
        (LBA + "[priors]\nv = { mean = 2 }", "'priors.v.mean'", "prior in quotes"),
        (LBA + '[priors]\nv = { maen = "normal(0, 1)" }', "'priors.v.maen'", "Did you mean 'mean'?"),
        (LBA + '[priors]\nv = { mean = "norml(0, 1)" }', "priors.v.mean", "Did you mean 'normal'?"),
        (LBA + '[priors]\nv = { sd = "normal(0, 1)" }', "priors.v.sd", "half_normal"),
        (LBA + '[priors]\nst0 = { mean = "normal(0, 1)" }', "priors.st0", 'st0 = "1"'),
    ],
)
def test_a_mistake_gets_one_line_with_the_file_the_key_and_the_remedy(tmp_path, text, key, remedy):
    path = written(tmp_path, text)
    with pytest.raises(InputError) as error:
        Model.from_toml(path)
    message = str(error.value)
    assert message.startswith(f"{path}: ")
    assert key in message
    assert remedy in message
    assert "\n" not in message


def test_the_command_refuses_with_status_2_before_anything_compiles(tmp_path, monkeypatch):
    crossed(cue=["n", "y"]).to_csv(tmp_path / "d.csv", index=False)
    written(tmp_path, FORMULAS + 'B = "stimulus * match + accumulator"')
    monkeypatch.setenv("JAX_LOG_COMPILES", "1")
    command = [sys.executable, "-m", "racefit", "fit", "m.toml", "d.csv", "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("Error: m.toml: parameters.B: the term 'stimulus:match' is aliased")
    assert not (tmp_path / "out").exists()


def test_check_as_json(tmp_path, monkeypatch, capsys):
    frame = crossed(cue=["n", "y"])
    frame.to_csv(tmp_path / "d.csv", index=False)
    path = written(tmp_path, FORMULAS + 'B = "0 + group"\n[data]\nkeep = { cue = "n" }')
    monkeypatch.setattr("racefit.cli.main.prepare_process", lambda: None)
    monkeypatch.setattr(sys, "argv", ["racefit", "check", str(path), str(tmp_path / "d.csv"), "--json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    found = json.loads(capsys.readouterr().out)
    assert (found["subjects"], found["trials"], found["excluded"]) == (6, 24, {"not kept by cue": 24})
    assert found["mean_rt"] == pytest.approx(frame["rt"][frame["cue"] == "n"].mean())
    assert found["coefficients"] == ["v", "v[match#1]", "A", "B", "t0"]
    assert found["population"] == ["v", "v[match#1]", "A", "B[group=a]", "B[group=b]", "t0"]


@pytest.mark.parametrize("wrapper", ["{}", "{{{}}}", "linear({})", "matches({})", "previous({})", "I({})", "x:{}"])
def test_code_in_a_formula_or_a_prior_is_refused_and_not_run(tmp_path, monkeypatch, wrapper):
    monkeypatch.chdir(tmp_path)
    text = wrapper.format("open('made', 'w')")
    for settings in ({"v": text}, {"priors": {"v": {"mean": f"normal({text}, 1)"}}}):
        with pytest.raises(InputError):
            racefit.check(Model("lba", **settings), crossed())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("a * b", "1 a b a:b"),
        ("0 + a:b + c", "a:b c"),
        ("a * b - a:b - 1", "a b"),
        ("a / b", "1 a a:b"),
        ("(a + b):linear( c )", "1 a:linear(c) b:linear(c)"),
        ("stim.size + größe + `a~b|c`", "1 stim.size größe a~b|c"),
    ],
)
def test_operators(text, terms):
    assert [term_name(term) for term in parse_formula(text)] == terms.split()


@pytest.mark.parametrize("joint", ["*", ":", ":+", ":--", "%in%"])
@pytest.mark.parametrize("group", ["(a{0}+b{0})", "[a{0}+b{0}]"])
def test_terms_are_counted_before_they_are_multiplied_out(joint, group):
    assert len(parse_formula("*".join("abcdefg"))) == MOST_TERMS
    with pytest.raises(InputError, match="128 terms"):
        parse_formula(joint.join(group.format(number) for number in range(12)))


def test_a_model_survives_being_written_and_spelled_out(tmp_path):
    model = Model.from_toml(written(tmp_path, WHOLE))
    assert Model.from_toml(written(tmp_path, model.to_toml())).description.spec == model.description.spec
    assert model.update().description.spec == model.description.spec
    frame = crossed(cue=["n", "y"])
    design, _ = model.read(frame)
    explicit, _ = Model.from_toml(written(tmp_path, design.explicit_spec().to_toml())).read(frame)
    assert explicit.coefficients == design.coefficients
    assert explicit.population.mean_priors == design.population.mean_priors
    assert explicit.population.sd_priors == design.population.sd_priors


def test_update_changes_what_it_is_given_and_nothing_else():
    model = Model("lba", v="0 + match", B="cue", data={"screen": False, "rt_unit": "ms"})
    before = model.to_toml()
    changed = model.update(B=None, A=np.float64(0.5), data={"deadline": 2, "rt_unit": None}, truncated=False)
    expected = Model("lba", v="0 + match", A=0.5, data={"screen": False, "deadline": 2}, truncated=False)
    assert changed.description.spec == expected.description.spec
    assert model.update(model="lnr", v=None, B=None, mu="cue").description.race.name == "lnr"
    assert model.to_toml() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Model("lba.toml"), r"use Model\.from_toml"),
        (lambda: Model("lba", prior={"v": {"mean": "normal(0, 1)"}}), "Did you mean 'priors'"),
        (lambda: Model("lba", deadline=2), r"under \[data\]"),
        (lambda: Model("lba", parameters="match"), "must be a table"),
        (lambda: Model("lba").update(b="cue"), "Did you mean 'B'"),
        (lambda: Model.from_toml("absent.toml"), r"absent\.toml: there is no such model file"),
        (lambda: racefit.check(crossed(), Model("lba")), "model file first"),
    ],
)
def test_mistakes_in_python(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_nested_ratings_are_sent_to_levels():
    with pytest.raises(InputError, match=r"one name in \[data\] levels"):
        Model("mtlnr", data={"rating": {"new": [[3, 2], 1], "old": [[4, 5], 6]}})
