"""The command that writes what may be sent out."""

import typer

app = typer.Typer()


@app.command()
def release(context: typer.Context) -> None:
    """Write shareable tables and a report, with small counts protected."""
    from cohortml.flows.release import release

    release(context.obj)
