"""One file to its tables. Each reader is imported when a file needs it."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from racefit.data.delimited import read_delimited
from racefit.data.limits import MOST_FILE_BYTES
from racefit.data.logs import EPRIME_START, read_eprime, read_json
from racefit.data.parts import Part, check_size, part_from_frame, part_from_grid
from racefit.errors import InputError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", *JSON_SUFFIXES)


def read_file(path: Path, name: str, wanted: Sequence[str]) -> list[Part]:
    try:
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{name} is larger than the limit of {MOST_FILE_BYTES / 1e9:g} GB. Split it.")
        reader = BINARY_READERS.get(path.suffix.lower())
        if reader is None:
            return [_read_text(path, name, wanted)]
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    try:
        return reader(path, name, wanted)
    except (InputError, ImportError):
        raise
    except Exception as error:  # Each library has its own ways of saying that a file is damaged.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be read as a {path.suffix} file ({cause}). Export it again.") from None


def decoded(raw: bytes) -> str | None:
    """None if it is not text."""
    import chardet

    encoding = chardet.detect(raw, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(raw) + 1)["encoding"]
    return encoding and raw.decode(encoding, errors="replace").lstrip("\ufeff").replace("\0", "")


def _read_text(path: Path, name: str, wanted: Sequence[str]) -> Part:
    content = decoded(path.read_bytes())
    if content is None:
        raise InputError(f"{name} is not text. Export it as CSV, or as one of {', '.join(BINARY_READERS)}.")
    opening = content.lstrip()[:100]
    if not opening:
        raise InputError(f"{name} is empty.")
    if opening.startswith(EPRIME_START):
        return read_eprime(name, content)
    if path.suffix.lower() in JSON_SUFFIXES or opening.startswith(("[{", '{"')):
        return read_json(name, content)
    return read_delimited(name, content, wanted)


def _read_workbook(path: Path, name: str, wanted: Sequence[str]) -> list[Part]:
    from python_calamine import CalamineWorkbook

    parts = []
    with CalamineWorkbook.from_path(path) as workbook:
        for title in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
            if sheet.start is not None:
                check_size(name, sheet.height, sheet.width)
                rows = sheet.to_python()
                grid = pd.DataFrame(rows, index=pd.RangeIndex(len(rows)) + sheet.start[0] + 1, dtype=object)
                parts.append(part_from_grid(name, grid, wanted, title))
    return parts


def _read_parquet(path: Path, name: str, wanted: Sequence[str]) -> list[Part]:
    # Not pyarrow: once that is installed, pandas imports it at every start.
    import glob

    import duckdb

    with duckdb.connect() as database:
        table = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
        check_size(name, *table.shape)
        return [part_from_frame(name, table.df())]


def _read_spss(path: Path, name: str, wanted: Sequence[str]) -> list[Part]:
    import pyreadstat

    cells, about = pyreadstat.read_sav(path, output_format="dict")
    frame = pd.DataFrame(cells)
    for column, labels in about.variable_value_labels.items():
        # Labels on a few values only (the ends of a scale, a code for missing) leave a column of numbers.
        if frame[column].dropna().isin(list(labels)).all():
            in_order = list(dict.fromkeys(labels[code] for code in sorted(labels)))
            frame[column] = pd.Categorical(frame[column].map(labels), in_order, ordered=True)
    return [part_from_frame(name, frame)]


def _read_r(path: Path, name: str, wanted: Sequence[str]) -> list[Part]:
    import rdata

    with warnings.catch_warnings(action="ignore"):  # about classes, such as tibbles, that are read as plain frames
        objects = {"": rdata.read_rds(path)} if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    return [part_from_frame(name, frame, str(key)) for key, frame in objects.items() if isinstance(frame, pd.DataFrame)]


BINARY_READERS: dict[str, Callable[[Path, str, Sequence[str]], list[Part]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".sav", ".zsav"], _read_spss),
    **dict.fromkeys([".rdata", ".rda", ".rds"], _read_r),
}
