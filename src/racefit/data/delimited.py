"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Sequence

import pandas as pd

from racefit.data.labels import as_labels, blank
from racefit.data.parts import HEADER_SEARCH_ROWS, Part, check_size, header_row, part_from_grid
from racefit.errors import InputError

DELIMITERS = "\t;,| "
"""The least likely to be part of a column's name come first."""
SNIFFED_CHARACTERS = 2_000
SPARE_COLUMNS = 2
_QUOTED = re.compile(r'"[^"]*"')


def read_delimited(name: str, content: str, wanted: Sequence[str]) -> Part:
    content = content.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    check_size(name, content.count("\n") - 1)
    lines = content.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    start = header_row((re.split(r"""[,;\t|"]""", line[:100_000]) for line in lines), wanted)
    delimiter = _delimiter(lines[start])

    width = lines[start].count(delimiter) + 1
    check_size(name, 0, width)
    # Blank lines in place of the title rows keep the parser's line numbers true.
    table = "\n" * start + content[sum(len(line) + 1 for line in lines[:start]) :]
    try:
        grid = pd.read_csv(
            io.BytesIO(table.encode(errors="replace")),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(width + SPARE_COLUMNS),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except ValueError as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(f"{name} is not a table ({cause}). Look there for a stray quote or separator.") from None
    part = part_from_grid(name, grid.set_axis(pd.RangeIndex(1, len(grid) + 1)), wanted)
    _refuse_long_rows(part, width, delimiter)
    return part


def _delimiter(header: str) -> str:
    """Only the header is sniffed: it has no decimal commas or HTML to mislead."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(_QUOTED.sub("name", header.strip(" ")[:SNIFFED_CHARACTERS]), DELIMITERS).delimiter
    except csv.Error:
        return ","  # A header of one name has no delimiter.


def _refuse_long_rows(part: Part, width: int, delimiter: str) -> None:
    """Cells past the header mean that the row's values have slid into the wrong columns."""
    for _, spare in part.cells.iloc[:, width:].items():
        filled = ~blank(as_labels(spare))
        if filled.any():
            raise InputError(
                f"{part.name}, row {spare.index[int(filled.argmax())]}: more cells than the header has names. "
                f"Put quotes around any value that contains {delimiter!r}, and give every column a name."
            )
