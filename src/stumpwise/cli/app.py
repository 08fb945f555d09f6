"""The list of commands, and the one place where a mistake becomes a line of text."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from stumpwise.cli.messages import say
from stumpwise.cli.startup import tune_process

# The module stumpwise.cli.NAME holds NAME: a function, or a Typer app if it has subcommands.
# `--help` imports them all, so each imports NumPy and the rest of the package inside its function.
COMMANDS = [
    "train",
    "predict",
    "evaluate",
    "prune",
    "report",
    "export",
    "detect",
    "detector",
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if arguments is None:
        tune_process(sys.argv[1:])
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every letter
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return _app(arguments[0])(arguments, prog_name="stumpwise", standalone_mode=False) or 0
    except typer.TyperException as mistake:
        say(f"error: {mistake.format_message()}")
        return 2
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except (ValueError, ImportError) as error:
        say(f"error: {error}")
    except MemoryError:
        say("error: there is not enough memory for this job")
    return 1


def _app(first_argument: str) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,  # importing Rich would double the time of --help
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_stumpwise)
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        command = getattr(import_module(f"stumpwise.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stumpwise {version('stumpwise')}")
        raise typer.Exit


def _stumpwise(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """AdaBoost and its whole family, for tables and images."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")
