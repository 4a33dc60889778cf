"""The command that writes what may be sent out."""

import typer

app = typer.Typer()


@app.command()
def release(context: typer.Context) -> None:
    """Write shareable tables and a report, with small counts protected."""
    from cohortml.api import open_project

    folder = open_project(context.obj).release()
    print(f"Released to schema `release` and to {folder}\nReport: {folder / 'report.html'}")
