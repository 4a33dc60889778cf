"""The commands that write what may be sent out, and pool what others sent."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def release(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Option(help="The name to keep it under for good. By default, the time of its run."),
    ] = None,
    new_key: Annotated[
        bool, typer.Option("--new-key", help="Make a rounding key in place of one that is lost.")
    ] = False,
) -> None:
    """Write shareable tables and a report, with small counts protected."""
    from cohortml.api.project import open_project

    folder = open_project(context.obj).release(name, new_key)
    print(f"Released to schema `release` and to {folder}\nReport: {folder / 'report.html'}")


@app.command()
def pool(
    context: typer.Context,
    releases: Annotated[
        list[Path], typer.Argument(metavar="RELEASE...", help="Each institution's release folder.")
    ],
    out: Annotated[Path | None, typer.Option(help="Where to write. By default, pooled/.")] = None,
) -> None:
    """Combine several institutions' releases into one report. Needs no project."""
    from cohortml.api import sharing

    print(f"Report: {sharing.pool(releases, out or context.obj / 'pooled')}")
