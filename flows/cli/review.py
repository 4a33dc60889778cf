"""Commands for chart review."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cohortml.flows.cli import review_page
from cohortml.flows.cli.launch import Refresh
from cohortml.flows.cli.tables import print_table
from cohortml.runtime.errors import SettingsError

if TYPE_CHECKING:
    from cohortml.pipeline.jobs.answers import Progress
    from cohortml.pipeline.jobs.review import Plan

app = typer.Typer()
review = typer.Typer(help="Draw charts for review; take the answers back.", no_args_is_help=True)
app.add_typer(review, name="review")
review.add_typer(review_page.app)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A phenotype.")]


@review.command()
def draw(
    context: typer.Context,
    name: Name,
    charts: Annotated[int, typer.Option("-n", min=1, metavar="N", help="Charts to read.")],
    targeted: Annotated[
        bool,
        typer.Option("--targeted", help="The model's closest calls. Gives no estimate."),
    ] = False,
    double: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The share to be read twice.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="S")] = 0,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE", help="Draw within a subgroup or year. May be repeated."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what precision N would buy, and draw nothing.")
    ] = False,
    refresh: Refresh = False,
) -> None:
    """Draw a probability sample, and write its worksheet and chart packet."""
    if dry_run and targeted:
        raise SettingsError("A targeted draw buys no precision: leave out --dry-run or --targeted.")
    from cohortml.api.project import open_project

    project = open_project(context.obj)
    if dry_run:
        _print_precision(project.plan_review(name, charts, where or (), refresh), bool(where))
        print("Nothing was drawn.")
        return
    drawn = project.draw_review(name, charts, where or (), targeted, double, seed, refresh)
    print(
        f"Sample {drawn.sample_id}: {drawn.charts:,} charts to read, "
        f"of {drawn.candidates:,} candidates."
    )
    if drawn.charts < charts:
        print("That is all that were left.")
    if drawn.labelled:
        print(f"It also drew {drawn.labelled:,} that have a label already.")
    if targeted:
        print("A targeted sample trains the model, and gives no PPV or count.")
    else:
        _print_precision(drawn, bool(where))
    print(*drawn.files, sep="\n")


@review.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A worksheet, as .xlsx or CSV.")],
    reviewer: Annotated[str, typer.Option(metavar="WHO", help="For rows that name nobody.")] = "",
) -> None:
    """Take back a worksheet's answers, all of them or none."""
    from cohortml.api.project import open_project

    project = open_project(context.obj)
    imported = project.import_reviews(file, reviewer)
    rows = imported.rows
    print(
        f"Answers: {rows['new']} new, {rows['corrected']} corrected, "
        f"{rows['known']} imported before. Blank rows: {rows['blank']}."
    )
    if rows["superseded"]:
        print(
            f"Not restored: {rows['superseded']}. This very file was imported before, and a later "
            "correction stands. To go back, add a comment to those rows and import it again."
        )
    if imported.void:
        print(f"Kept but not counted, as their charts are outdated or set aside: {imported.void}.")
    for column in imported.unknown_columns:
        print(
            f"Unknown column '{column}'. Its cells are kept with the answers. List it under "
            "[abstraction] in the definition to have them in the warehouse's `reviews`."
        )
    for name in imported.phenotypes:
        _print_progress(name, project.review_status(name))
    if rows["new"] or rows["corrected"]:
        print("`cohortml run` brings the counts up to date, and `cohortml train` the model.")


@review.command()
def status(context: typer.Context, name: Name) -> None:
    """Show progress and agreement, and write worksheets for second readings and adjudication."""
    from cohortml.api.project import open_project

    _print_progress(name, open_project(context.obj).review_status(name))


@review.command()
def reprint(
    context: typer.Context, sample: Annotated[str, typer.Argument(metavar="SAMPLE")]
) -> None:
    """Write a sample's lost worksheets or chart packet again."""
    from cohortml.api.project import open_project

    print(*open_project(context.obj).reprint_review(sample), sep="\n")


def _print_precision(plan: "Plan", in_subgroup: bool) -> None:
    whose = "the subgroup's counts" if in_subgroup else "each count"
    print(f"Expected 95% margin of {whose}, allowing for undecided charts:")
    for size, margins in plan.margins.items():
        shown = (f"{name} ±{m:,.0f} ({m / plan.candidates:.1%})" for name, m in margins.items())
        worst = plan.at_worst[size]
        risk = f"; up to ±{worst:,.0f} if the unchecked model is poor" if worst else ""
        print(f"  {size:,} charts: {', '.join(shown)}{risk}")


def _print_progress(name: str, progress: "Progress") -> None:
    from cohortml.review.status import COLUMNS

    status = progress.status
    if not status.samples:
        print(f"Nothing has been drawn. Start with `cohortml review draw {name} -n 200`.")
        return
    print_table(COLUMNS, status.samples)
    if status.agreement:
        charts, agreement, *coefficients = status.agreement
        kappa, alpha = ("undefined" if c is None else f"{c:.2f}" for c in coefficients)
        print(
            f"Charts read twice at random: {charts}. Agreement {agreement:.0%}, "
            f"Cohen's kappa {kappa}, Krippendorff's alpha {alpha}."
        )
    for path in progress.second_readings:
        print(f"Second readings, for someone other than the first reviewer: {path}")
    if progress.disagreements:
        print(f"Disagreements to adjudicate: {len(status.disputed)}.")
        for chart_id, chart in status.disputed.items():
            print(f"  {chart_id}: {' or '.join(answer.label for answer in chart.latest)}")
        print(f"Fill in and import {progress.disagreements}")
    if progress.top_up:
        print(
            "A top-up is due for candidates whom no sample could have drawn: "
            f"cohortml review draw {name} -n {progress.top_up}"
        )
