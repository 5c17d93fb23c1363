"""The `racefit` command. Command modules import their heavy dependencies inside functions, so `--help` is instant."""

import sys
from typing import Annotated, NoReturn

import typer

import racefit
from racefit.cli import bayes_tests, compare, fit, init, report, studies, task
from racefit.cli.process import prepare_process
from racefit.cli.streams import steady_streams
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


def _fail(message: object, status: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def _explained(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename and error.strerror else error.strerror or str(error)


def main() -> None:
    prepare_process()
    steady_streams()
    try:
        app()
    except InputError as error:
        _fail(error, BAD_INPUT)
    except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        _fail(f"{_explained(error)}.", BAD_INPUT)
    except OSError as error:
        _fail(f"{_explained(error)}. Nothing saved earlier is lost: mend this, and repeat the command.", FAILED)
    except MemoryError:
        _fail("out of memory. Nothing saved earlier is lost: free some memory, and repeat the command.", FAILED)
