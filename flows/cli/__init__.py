"""The `cohortml` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cohortml import __version__
from cohortml.flows.cli import models, portability, query, release, review, running, starting
from cohortml.runtime.errors import CohortmlError
from cohortml.runtime.redaction import guarded

app = typer.Typer(
    help="Cohort surveillance from a hospital's codes and notes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _module in (starting, running, models, portability, review, release, query):
    app.add_typer(_module.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cohortml {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    project: Annotated[
        Path, typer.Option("-C", metavar="PROJECT", help="The folder that holds cohortml.toml.")
    ] = Path(),
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    context.obj = project


def main() -> None:
    # The libraries make a million objects that last. Searching them for garbage, as they load and
    # again on leaving, would take over a second.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    stopped = []

    def stop(number: int, frame: object) -> None:
        """The job then unwinds, and removes its working copies of patient data."""
        stopped.append(number)
        # A closing terminal sends its signal twice, and the second must not cut this short.
        if len(stopped) == 1:
            sys.exit(128 + number)

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, stop)
    try:
        guarded(app)
    except CohortmlError as error:
        # Java is often stopped by the same signal, and its loss is then no fault to report.
        if stopped:
            sys.exit(128 + stopped[0])
        print(f"cohortml: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
