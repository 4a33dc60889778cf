"""Commands that make, compare and choose models."""

from typing import Annotated

import typer

from cohortml.flows.cli.launch import launch

app = typer.Typer()
registry = typer.Typer(help="List model versions, or choose the current one.", no_args_is_help=True)
app.add_typer(registry, name="models")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A phenotype or an outcome.")]


@app.command()
def train(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, all that are listed.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="M", help="Such as svm-svm.")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it the current model.")] = False,
) -> None:
    """Train, evaluate and register a model."""
    from cohortml.flows import modelling

    launch("train", modelling.train, context.obj, name=name, model=model, promote=promote)


@app.command()
def evaluate(
    context: typer.Context,
    name: Name,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="May be repeated. By default, all that need no download."),
    ] = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="For an outcome: search the hyper-parameter grid.")
    ] = False,
) -> None:
    """Compare models on the same folds. Registers nothing."""
    from cohortml.flows import modelling

    launch("evaluate", modelling.evaluate, context.obj, name=name, model=model, grid=grid)


@registry.command("list")
def list_models(context: typer.Context) -> None:
    """List every version."""
    from cohortml.config.project import Project
    from cohortml.flows.cli.tables import print_table
    from cohortml.flows.connections import registry_of

    project = Project.open(context.obj)
    models = registry_of(project)
    rows = [
        [
            *(
                version.name,
                version.version,
                "yes" if version == models.current(version.name) else "",
            ),
            *(version.model, version.created_at[:10], version.summary.get("labels")),
            version.summary.get("figure"),
            (version.folder / "card.md").relative_to(project.folder),
        ]
        for version in models.versions()
    ]
    if not rows:
        print("No models yet. `cohortml run` or `cohortml train` makes one from enough labels.")
        return
    print_table(
        ["name", "version", "current", "model", "trained", "labels", "held out", "card"], rows
    )


@registry.command()
def promote(context: typer.Context, name: Name, version: str) -> None:
    """Make a version current. Promoting an older one rolls back."""
    from cohortml.config.project import Project
    from cohortml.flows.connections import registry_of

    chosen = registry_of(Project.open(context.obj)).promote(name, version)
    print(f"{name} {chosen.version} ({chosen.model}) is current. The next run uses it.")
