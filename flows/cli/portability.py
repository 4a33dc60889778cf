"""`cohortml portability`."""

from typing import Annotated

import typer

from cohortml.flows.cli.launch import Refresh, launch
from cohortml.portability.settings import MODELS, Design

app = typer.Typer()


@app.command()
def portability(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A phenotype.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help=f"May be repeated. By default, {' and '.join(MODELS)}."),
    ] = None,
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help="May be repeated. By default, all with enough labels."),
    ] = None,
    train_per_class: Annotated[
        int, typer.Option(metavar="N", help="Training patients of each class.")
    ] = Design.train_per_class,
    test_per_class: Annotated[
        int, typer.Option(metavar="N", help="Test patients of each class at each site.")
    ] = Design.test_per_class,
    notes: Annotated[
        bool, typer.Option("--notes", help="Read one office-visit note, not the whole chart.")
    ] = False,
    min_visits: Annotated[
        int, typer.Option(metavar="N", help="With --notes: the office visits a patient needs.")
    ] = Design.min_visits,
    refresh: Refresh = False,
) -> None:
    """Train at some sites and test at the others."""
    launch(
        "portability",
        context.obj,
        name=name,
        model=model,
        site=site,
        train_per_class=train_per_class,
        test_per_class=test_per_class,
        notes=notes,
        min_visits=min_visits,
        refresh=refresh,
    )
