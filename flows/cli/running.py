"""Commands that read the source and publish."""

from datetime import datetime
from typing import Annotated

import typer

from cohortml.flows.cli.launch import launch

app = typer.Typer()


@app.command()
def check(context: typer.Context) -> None:
    """Validate the source and list every problem. Publishes nothing."""
    from cohortml.flows.checking import check

    check(context.obj)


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
) -> None:
    """The main job: validate, classify, score, estimate, publish, report."""
    from cohortml.flows.surveillance import surveil

    launch("surveillance", surveil, context.obj, as_of=as_of and as_of.date())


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
