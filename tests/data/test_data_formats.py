import csv
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from racefit.data import formats, parts
from racefit.data.tables import numbers, read_table
from racefit.errors import InputError
from tests.data.samples import assert_same, experiment, read, reasons, table

DATA = experiment()
PLAIN = DATA.to_csv(index=False)
LINES = PLAIN.splitlines(keepends=True)
TEXTS = {
    "semicolons and decimal commas": DATA.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": DATA.to_csv(index=False, decimal=",").encode(),
    "all quoted": DATA.to_csv(index=False, sep=";", quoting=csv.QUOTE_ALL).encode(),
    "tabs in UTF-16": DATA.to_csv(index=False, sep="\t").encode("utf-16"),
    "aligned with spaces": DATA.to_string(index=False).encode(),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "Windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": PLAIN.replace("\n", "\r").encode(),
    "titles": ('Study 2; subject and rt "raw\nsep=,\n\n' + PLAIN).encode(),
    "blank rows": "".join([*LINES[:9], "\n", ",,,,\n", *LINES[9:], " \n"]).encode(),
    "repeated header": "".join([*LINES[:9], LINES[0], *LINES[9:]]).encode(),
    "stray spaces": PLAIN.replace(",", " , ").encode(),
    "trailing commas": "".join([LINES[0], *(line.replace("\n", ",\n") for line in LINES[1:])]).encode(),
    "upper-case header": "".join([LINES[0].upper(), *LINES[1:]]).encode(),
    "comma in a name": DATA.assign(**{"note (a, b)": 1}).to_csv(index=False, sep=";").encode(),
    "thousands": DATA.assign(rt=[f"{rt * 1000:,.0f}" for rt in DATA.rt]).to_csv(index=False).encode(),
    "German thousands": DATA.assign(rt=[f"{rt * 1000:,.0f}".replace(",", ".") for rt in DATA.rt]).to_csv().encode(),
    "PsychoPy lists": DATA.assign(rt=[[rt] for rt in DATA.rt], response=[[k] for k in DATA.response]).to_csv().encode(),
    "JSON": DATA.to_json(orient="records").encode(),
    "JSON lines": DATA.to_json(orient="records", lines=True).encode(),
    "JSON wrapped": json.dumps({"study": 1, "trials": DATA.to_dict("records")}).encode(),
    "JSON columns": json.dumps(DATA.to_dict("list")).encode(),
}


def assert_reads_as_data(source, **settings):
    trials = read(source, factors=["cue"], **settings)
    assert_same(trials, read(DATA, factors=["cue"]))
    assert trials.excluded.empty


def write_workbook(path, sheets):
    """The least that an OpenDocument spreadsheet needs."""

    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:document-content>{body}</office:document-content>")
    return path


def grid(frame):
    return [list(frame), *frame.to_numpy().tolist()]


def test_a_frame_is_read_as_it_stands():
    frame = read(DATA, factors=["cue"]).to_frame()
    assert frame[list(DATA)].to_numpy().tolist() == DATA.to_numpy().tolist()
    assert frame["correct"].mean() == 0.8


@pytest.mark.parametrize("form", TEXTS)
def test_text_in_any_dialect(tmp_path, form):
    (tmp_path / "data.txt").write_bytes(TEXTS[form])
    assert_reads_as_data(tmp_path / "data.txt")


@pytest.mark.parametrize(("label", "encoding"), [("não ação", "utf-8"), ("größe", "cp1252"), ("быстро", "cp1251")])
def test_labels_survive_their_encoding(tmp_path, label, encoding):
    (tmp_path / "a.csv").write_bytes(experiment(people=[label]).drop(columns="cue").to_csv().encode(encoding))
    assert read(tmp_path / "a.csv").subjects == (label,)


def test_frames():
    assert_reads_as_data(pl.DataFrame(DATA.to_dict("list")))
    assert_reads_as_data(pl.LazyFrame(DATA.to_dict("list")))
    assert_reads_as_data(DATA.set_index("subject").astype({"cue": "category"}))
    assert_reads_as_data(DATA.assign(rt=pd.to_timedelta(DATA.rt, unit="s")))
    assert_reads_as_data([DATA[:25], DATA[25:]])


def test_parquet(tmp_path):
    pl.DataFrame(DATA.to_dict("list")).write_parquet(tmp_path / "data[1].parquet")
    assert_reads_as_data(tmp_path / "data[1].parquet")


def test_spss_value_labels(tmp_path):
    import pyreadstat

    coded = DATA.assign(cue=(DATA.cue == "speed") + 1.0)
    pyreadstat.write_sav(coded, tmp_path / "a.sav", variable_value_labels={"cue": {1: "précision", 2: "speed"}})
    assert_reads_as_data(tmp_path / "a.sav")


def test_r(tmp_path):
    import rdata

    frame = DATA.astype({"subject": "category", "cue": "category", "stimulus": "category", "response": "category"})
    rdata.write_rds(tmp_path / "a.rds", frame)
    rdata.write_rda(tmp_path / "a.RData", {"ages": pd.DataFrame({"age": [20.0]}), "trials": frame})
    assert_reads_as_data(tmp_path / "a.rds")
    assert_reads_as_data(tmp_path / "a.RData")


def test_workbooks(tmp_path):
    assert_reads_as_data(write_workbook(tmp_path / "a.ods", {"notes": [["Hi"]], "data": [["Title"], *grid(DATA)]}))
    by_person = {person: grid(rows.drop(columns="subject")) for person, rows in DATA.groupby("subject", sort=False)}
    assert_reads_as_data(write_workbook(tmp_path / "b.ods", by_person))


def test_a_raw_and_a_cleaned_sheet_are_not_both_fitted(tmp_path):
    path = write_workbook(tmp_path / "a.ods", {"raw": grid(DATA), "clean": grid(DATA[DATA.rt < 1])})
    with pytest.raises(InputError, match=r"'raw', 'clean'.*\[data\] sheet"):
        read(path)
    assert_reads_as_data(path, sheet="raw")


def test_eprime_trials_inherit_from_their_blocks(tmp_path):
    def frame(level, **attributes):
        lines = "".join(f"\t{key}: {value}\n" for key, value in attributes.items())
        return f"Level: {level}\n*** LogFrame Start ***\n{lines}*** LogFrame End ***\n"

    log = "*** Header Start ***\nSubject: 7\n*** Header End ***\n"
    for cue, rt in (("speed", 400), ("accuracy", 700)):
        log += frame(3, stimulus=1, response=1, rt=rt) + frame(3, stimulus=2, response=2, rt=rt + 1) + frame(2, cue=cue)
    (tmp_path / "log.txt").write_text(log + frame(1, Subject=7), encoding="utf-16")
    trials = read(tmp_path / "log.txt", factors=["cue"])
    assert (trials.subjects, reasons(trials)) == (("7",), {})
    assert list(trials.factors["cue"]) == ["speed", "speed", "accuracy", "accuracy"]
    assert list(trials.rt) == [0.4, 0.401, 0.7, 0.701]


def test_a_folder_gives_each_file_its_subject(tmp_path):
    for person, rows in DATA.groupby("subject"):
        rows.drop(columns="subject").to_csv(tmp_path / f"{person}.csv", index=False)
    for other in ("README.txt", "._01.csv", "01.log"):
        (tmp_path / other).write_text("not data")
    trials = read(tmp_path)
    assert trials.sources == ("01.csv", "3.csv", "Jörg.csv")
    assert_same(trials, read(DATA.sort_values("subject", kind="stable")))


def test_files_of_one_name_take_their_folders(tmp_path):
    for person in ("p1", "p2"):
        (tmp_path / person).mkdir()
        DATA.drop(columns="subject").to_csv(tmp_path / person / "data.csv")
    assert read(tmp_path).subjects == ("p1/data", "p2/data")


def test_trials_are_not_read_twice(tmp_path):
    for name in ("a.csv", "a copy.csv"):
        (tmp_path / name).write_text(PLAIN, encoding="utf-8")
    with pytest.raises(InputError, match="same trials"):
        read(tmp_path)
    with pytest.raises(InputError, match="given 2 times"):
        read([tmp_path / "a.csv"] * 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", LINES[0], "a.csv has no rows"),
        ("a.csv", PLAIN.replace("response", "responce"), "a.csv has no column 'response'. Did you mean 'responce'"),
        (
            "a.csv",
            "Title\n\n" + "".join(LINES[:3]) + "\n1,speed,left,left,slow\n",
            "a.csv, row 7: 'slow' in column 'rt'",
        ),
        ("a.csv", "".join(LINES[:3]) + "1,speed,left,left,0,512\n", "a.csv, row 4: more cells"),
        ("a.csv", "".join(LINES[:3]) + '1,"speed,left,left,0.5\n', "a.csv is not a table"),
        ("a.csv", "stimulus,response,rt,rt\na,a,1,2\n", "2 columns called 'rt'"),
        ("a.json", '[{"rt": 1},\n oops', "a.json, line 2"),
        *((f"a.{suffix}", PLAIN, f"a.{suffix} cannot be read") for suffix in ("xlsx", "parquet", "sav", "rds")),
    ],
)
def test_damaged_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "trials.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'trials\.csv'"):
        read(tmp_path / "trails.csv")


@pytest.mark.parametrize(
    ("module", "limit"), [(parts, "MOST_ROWS"), (parts, "MOST_COLUMNS"), (formats, "MOST_FILE_BYTES")]
)
def test_size_limits(tmp_path, monkeypatch, module, limit):
    (tmp_path / "a.csv").write_text(PLAIN, encoding="utf-8")
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "a.csv")


def test_read_table(tmp_path):
    (tmp_path / "a.csv").write_text("Means\nID;Score;Note\n01;1,5;NA\n1;;x\n001;−2;y\n", encoding="utf-8")
    found = read_table(tmp_path / "a.csv", ["id", "score", "note"])
    assert found[["id", "note"]].to_numpy().tolist() == [["01", "NA"], ["1", "x"], ["001", "y"]]
    np.testing.assert_array_equal(numbers(found, "score"), [1.5, np.nan, -2])
    with pytest.raises(InputError, match=r"a\.csv, row 4: 'x'"):
        numbers(found, "note")


def test_seconds_over_one_are_not_taken_for_thousands():
    assert list(numbers(table("x | 1.234 | 2.500 | 999 | 3"), "x")) == [1.234, 2.5, 999, 3]


def test_a_csv_imports_no_other_reader(tmp_path):
    (tmp_path / "a.csv").write_text(PLAIN, encoding="utf-8")
    script = (
        "import sys; from racefit.data.read import *; read_trials(sys.argv[1], Columns(), DataSettings(), Needs());"
        "print(*{'duckdb', 'rdata', 'pyreadstat', 'python_calamine', 'polars', 'scipy', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True).strip() == ""
