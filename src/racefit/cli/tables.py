"""Tables as the commands print them."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """With null for what is missing or infinite, which JSON has no way to write."""
    return json.loads(table.to_json(orient="records", double_precision=15))  # type: ignore[no-any-return]


def as_text(table: "pd.DataFrame", decimals: int) -> str:
    return table.to_string(index=False, float_format=f"{{:.{decimals}f}}".format, na_rep="")
