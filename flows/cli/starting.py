"""Commands that make a project or its data."""

from pathlib import Path
from typing import Annotated

import typer

from cohortml.config.defaults import PHENOTYPES

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@app.command()
def demo(folder: Folder) -> None:
    """Simulate a health system, make a project on it, and run everything."""
    from cohortml.flows.demo import run_demo

    run_demo(folder)


@app.command()
def simulate(
    folder: Folder,
    patients: Annotated[int, typer.Option(min=1, metavar="N")] = 3000,
    seed: Annotated[int, typer.Option(metavar="S")] = 0,
) -> None:
    """Write a simulated extract in the native layout, with its truth."""
    from cohortml.simulation.hospital import simulate

    simulate(folder, patients=patients, seed=seed)
    print(
        f"Wrote {patients:,} simulated patients to {folder}, and their truth to {folder / 'truth'}."
    )


@app.command()
def init(
    folder: Folder,
    source: Annotated[
        str, typer.Option(metavar="PATH_OR_URL", help="A folder of tables, or a database.")
    ],
    layout: Annotated[
        str, typer.Option(metavar="L", help="native, omop, mimic3, mimic4, fhir, or a folder.")
    ] = "native",
    warehouse: Annotated[
        str | None, typer.Option(metavar="URL", help="PostgreSQL, in place of the embedded one.")
    ] = None,
    phenotype: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"May be repeated.  [default: {PHENOTYPES[0]}]"),
    ] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="May be repeated.")
    ] = None,
) -> None:
    """Make a project: a folder with a commented cohortml.toml."""
    from cohortml.api.project import init_project
    from cohortml.config.project import SETTINGS_FILE

    init_project(folder, source, layout, warehouse, phenotype or PHENOTYPES, outcome or [])
    print(f"Wrote {folder / SETTINGS_FILE}. Next: cohortml -C {folder} run")
