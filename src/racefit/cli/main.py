"""The `racefit` command. Command modules import their heavy dependencies inside functions, so `--help` is instant."""

import sys

import typer

from racefit.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help="Hierarchical Bayesian race models of choice, response time and confidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def options() -> None:
    pass


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
