"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The model file (TOML).", show_default=False)]
DataFiles = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Data files, or a folder.", show_default=False)
]
FitFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a saved fit.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace other results in the output folder.")]
