"""Commands that read the source and publish."""

from datetime import datetime
from typing import Annotated

import typer

from cohortml.flows.cli.launch import Refresh, launch
from cohortml.runtime.errors import DataError

app = typer.Typer()


@app.command()
def check(context: typer.Context) -> None:
    """Validate the source and list every problem. Publishes nothing."""
    from cohortml.api.project import open_project

    result = open_project(context.obj).check()
    print(*result.read, sep="\n")
    problems = "\n".join(result.problems)
    if not result.passed:
        raise DataError(f"The data fails validation, so a run would stop:\n{problems}")
    print(f"A run would go ahead, with these problems:\n{problems}" if problems else "No problems.")


@app.command()
def diagnose(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    refresh: Refresh = False,
) -> None:
    """Show how a definition meets the source: its codes, criteria and terms."""
    from cohortml.api.project import open_project

    result = open_project(context.obj).diagnose(name, refresh)
    print(f"\n{result.summary}\n\nPage (internal): {result.report}")


@app.command()
def run(
    context: typer.Context,
    as_of: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="Use only the records up to this day (YYYY-MM-DD), and publish to history only.",
        ),
    ] = None,
    accept_changes: Annotated[
        bool,
        typer.Option(
            "--accept-changes",
            help="Publish although the source shrank or its ids moved, and take that as normal.",
        ),
    ] = False,
) -> None:
    """The main job: validate, classify, score, estimate, publish, report."""
    launch("run", context.obj, as_of=as_of and as_of.date(), accept_changes=accept_changes)


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="For the Prefect server, if one is started.")
    ] = 4200,
) -> None:
    """Serve the Prefect deployments, and run them on their schedules."""
    from cohortml.flows.serving import serve

    serve(context.obj, port)
