"""Commands for chart review."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cohortml.flows.cli.tables import print_table
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.config.project import Project
    from cohortml.phenotypes.definition import Phenotype

app = typer.Typer()
review = typer.Typer(help="Draw charts for review; take the answers back.", no_args_is_help=True)
app.add_typer(review, name="review")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A phenotype.")]


@review.command()
def draw(
    context: typer.Context,
    name: Name,
    charts: Annotated[int, typer.Option("-n", min=1, metavar="N", help="Charts to read.")],
    targeted: Annotated[
        bool,
        typer.Option("--targeted", help="The charts that teach the model most. Gives no estimate."),
    ] = False,
    double: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The share to be read twice.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="S")] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what precision N would buy, and draw nothing.")
    ] = False,
) -> None:
    """Draw a probability sample, and write its worksheet and chart packet."""
    if dry_run and targeted:
        raise SettingsError("A targeted draw buys no precision: leave out --dry-run or --targeted.")
    from cohortml.config.project import Project
    from cohortml.pipeline.jobs import review as job

    project = Project.open(context.obj)
    if dry_run:
        job.plan(project, name, charts)
    else:
        job.draw(project, name, charts, targeted=targeted, double=double, seed=seed)


@review.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A worksheet, as .xlsx or CSV.")],
    reviewer: Annotated[str, typer.Option(metavar="WHO", help="For rows that name nobody.")] = "",
) -> None:
    """Take back a worksheet's answers, all of them or none."""
    from cohortml.config.project import Project
    from cohortml.review.importing import import_worksheet
    from cohortml.review.store import ReviewStore

    project = Project.open(context.obj)
    store = ReviewStore(project.state / "reviews")
    imported = import_worksheet(store, file, project.folder, reviewer)
    rows = imported.rows
    print(
        f"Answers: {rows['new']} new, {rows['corrected']} corrected, "
        f"{rows['known']} imported before. Blank rows: {rows['blank']}."
    )
    if rows["outdated"]:
        print(
            f"Not restored: {rows['outdated']}. This very file was imported before, and a later "
            "correction stands. To go back, add a comment to those rows and import it again."
        )
    for phenotype in imported.phenotypes.values():
        _print_status(project, phenotype)
    if rows["new"] or rows["corrected"]:
        print("`cohortml run` brings the counts up to date, and `cohortml train` the model.")


@review.command()
def status(context: typer.Context, name: Name) -> None:
    """Show each sample's progress, agreement, and the disagreements to adjudicate."""
    from cohortml.config.project import Project

    project = Project.open(context.obj)
    _print_status(project, project.phenotype(name))


@review.command()
def reprint(
    context: typer.Context, sample: Annotated[str, typer.Argument(metavar="SAMPLE")]
) -> None:
    """Write a sample's lost worksheets or chart packet again."""
    from cohortml.config.project import Project
    from cohortml.pipeline.jobs import review as job

    job.reprint(Project.open(context.obj), sample)


def _print_status(project: "Project", phenotype: "Phenotype") -> None:
    from cohortml.review.folder import ReviewFolder
    from cohortml.review.status import COLUMNS, Status
    from cohortml.review.store import ReviewStore

    status = Status.read(ReviewStore(project.state / "reviews"), phenotype.name)
    if not status.samples:
        print(f"Nothing has been drawn. Start with `cohortml review draw {phenotype.name} -n 200`.")
        return
    print_table(COLUMNS, status.samples)
    if status.agreement:
        charts, agreement, *coefficients = status.agreement
        kappa, alpha = ("undefined" if c is None else f"{c:.2f}" for c in coefficients)
        print(
            f"Charts read twice: {charts}. Agreement {agreement:.0%}, "
            f"Cohen's kappa {kappa}, Krippendorff's alpha {alpha}."
        )
    if status.disputed:
        print(f"Disagreements to adjudicate: {len(status.disputed)}.")
        for chart_id, chart in status.disputed.items():
            print(f"  {chart_id}: {' or '.join(answer.label for answer in chart.latest)}")
        path = ReviewFolder(project.folder).disagreements(phenotype, status.disputed)
        print(f"Fill in and import {path}")
