"""The one error that users are meant to see, and the phrases that messages to them share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MOST_NAMES_LISTED = 12


class InputError(ValueError):
    """Something wrong with a user's file, model or arguments. The command prints it and exits with status 2."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_of(items: Sequence[str], most: int) -> str:
    """Separated by commas, and cut short if there are many."""
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def listing(names: Iterable[object]) -> str:
    return first_of([f"'{name}'" for name in names], MOST_NAMES_LISTED)


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them."""
    choices = list(choices)
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f"Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else f"Choose from {listing(choices)}."
