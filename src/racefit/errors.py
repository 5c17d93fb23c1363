"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 12


class InputError(ValueError):
    """Something wrong with a user's file, model or arguments. The command prints it and exits with status 2."""


def listing(names: Iterable[object]) -> str:
    """Quoted names for a message, cut short if there are many."""
    quoted = [f"'{name}'" for name in names]
    extra = len(quoted) - MOST_NAMES_LISTED
    return ", ".join(quoted[:MOST_NAMES_LISTED]) + (f" and {extra} more" if extra > 0 else "")


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them."""
    choices = list(choices)
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f"Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else f"Choose from {listing(choices)}."
