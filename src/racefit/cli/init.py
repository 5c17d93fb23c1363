"""`racefit init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    data: Annotated[list[Path], typer.Argument(help="Data files, or a folder of them.", show_default=False)],
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook, or the data frame of an R file.")] = None,
) -> None:
    """Print a starter model file for these data. Save it with: racefit init DATA > model.toml"""
    from racefit.data.starter.propose import propose

    typer.echo(propose(data, sheet).encode(), nl=False)
