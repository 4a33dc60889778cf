"""Commands that make, compare and choose models."""

from pathlib import Path
from typing import Annotated

import typer

from cohortml.flows.cli.launch import Refresh, launch

app = typer.Typer()
registry = typer.Typer(help="List, choose, export or import model versions.", no_args_is_help=True)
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
    refresh: Refresh = False,
) -> None:
    """Train, evaluate and register a model."""
    launch("train", context.obj, name=name, model=model, promote=promote, refresh=refresh)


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
    refresh: Refresh = False,
) -> None:
    """Compare models on the same folds. Registers nothing."""
    launch("evaluate", context.obj, name=name, model=model, grid=grid, refresh=refresh)


@registry.command("list")
def list_models(context: typer.Context) -> None:
    """List every version."""
    from cohortml.api.project import open_project
    from cohortml.flows.cli.tables import print_table

    models = open_project(context.obj).models()
    if models.empty:
        print("No models yet. `cohortml run` or `cohortml train` makes one from enough labels.")
        return
    models["current"] = models["current"].map({True: "yes", False: ""})
    print_table(list(models), models.to_numpy(object, na_value=None).tolist())


@registry.command()
def promote(context: typer.Context, name: Name, version: str) -> None:
    """Make a version current. Promoting an older one rolls back."""
    from cohortml.api.project import open_project

    chosen = open_project(context.obj).promote(name, version)
    print(f"{name} {chosen.version} ({chosen.model}) is current. The next run uses it.")


@registry.command("export")
def export_model(context: typer.Context, name: Name, version: str, file: Path) -> None:
    """Write a model for another institution, without patients' rows or rare wording."""
    from cohortml.api.project import open_project

    print(f"Wrote {open_project(context.obj).export_model(name, version, file)}")


@registry.command("import")
def import_model(context: typer.Context, file: Path) -> None:
    """Register a model that another institution exported."""
    from cohortml.api.project import open_project

    new = open_project(context.obj).import_model(file)
    print(f"Imported as {new.name} {new.version}.")
    if new.version != "v1":
        print(f"To use it: cohortml models promote {new.name} {new.version}")
