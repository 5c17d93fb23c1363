"""The `racefit` command. Command modules import their heavy dependencies inside functions, so `--help` is instant."""

import sys
from typing import Annotated

import typer

import racefit
from racefit.cli import bayes_tests, compare, fit, init, report, studies, task
from racefit.cli.process import prepare_process
from racefit.errors import InputError

FAILED = 1
BAD_INPUT = 2

app = typer.Typer(
    help="Hierarchical Bayesian race models of choice, response time and confidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init.init,
    fit.check,
    fit.fit,
    fit.summary,
    *report.COMMANDS,
    *compare.COMMANDS,
    *studies.COMMANDS,
    bayes_tests.ttest,
    bayes_tests.anova,
):
    app.command()(command)
app.add_typer(task.app, name="task")


def _print_version(asked: bool) -> None:
    if asked:
        print(racefit.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    prepare_process()
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        print(f"Error: {error}. Nothing saved earlier is lost: mend this, and repeat the command.", file=sys.stderr)
        sys.exit(FAILED)
