"""Commands for the review page."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cohortml.review.page.address import HOST, PORT

app = typer.Typer()

Who = Annotated[str, typer.Argument(metavar="WHO", help="The reviewer's name, as in worksheets.")]
Url = Annotated[
    str | None, typer.Option(metavar="https://NAME", help="The address that reviewers open.")
]
File = Annotated[Path | None, typer.Option(metavar="FILE", help="For TLS, in PEM format.")]


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N")] = PORT,
    host: Annotated[str, typer.Option(help="Any but loopback needs TLS or a proxy.")] = HOST,
    url: Url = None,
    certificate: File = None,
    key: File = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy in front serves --url over TLS.")
    ] = False,
) -> None:
    """Serve the review page, until it is interrupted."""
    from cohortml.api.project import open_project

    def announce(origin: str) -> None:
        print(f"The review page is at {origin}", flush=True)
        print("`cohortml review invite WHO` prints a reviewer's link. Ctrl+C stops.", flush=True)

    project = open_project(context.obj)
    project.serve_review(port, host, url, certificate, key, behind_proxy, announce)


@app.command()
def invite(
    context: typer.Context,
    who: Who,
    role: Annotated[
        str,
        typer.Option(help="reviewer, adjudicator (also disputes) or coordinator (also progress)."),
    ] = "reviewer",
    days: Annotated[float, typer.Option(metavar="N", help="How long the link works.")] = 30,
    url: Url = None,
) -> None:
    """Print a reviewer's private link to the review page. It replaces their earlier one."""
    from cohortml.api.project import open_project

    print(open_project(context.obj).invite_reviewer(who, role, days, url))


@app.command()
def revoke(context: typer.Context, who: Who) -> None:
    """End a reviewer's link at once. Their answers stay."""
    from cohortml.api.project import open_project

    open_project(context.obj).revoke_reviewer(who)
    print(f"The link of {who} no longer works.")


@app.command()
def audit(context: typer.Context) -> None:
    """Print, as CSV, who opened which chart in the review page, and when."""
    import pyarrow as pa

    from cohortml.api.project import open_project
    from cohortml.report.spreadsheet import write_csv

    write_csv(pa.Table.from_pandas(open_project(context.obj).review_audit()), sys.stdout)
