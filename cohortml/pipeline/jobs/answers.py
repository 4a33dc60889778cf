"""Taking answers back, and saying what is left to read. None of this needs the source or Spark."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cohortml.config.project import Project
from cohortml.pipeline.stores import warehouse_of
from cohortml.review.folder import ReviewFolder
from cohortml.review.lost import published_samples, require_samples
from cohortml.review.planning import Forecast
from cohortml.review.second_readings import second_reading_batches
from cohortml.review.status import Status
from cohortml.review.store import ReviewStore

if TYPE_CHECKING:
    from cohortml.review.importing import Imported


@dataclass(frozen=True)
class Progress:
    status: Status
    # The worksheets of what waits: second readings, and disagreements to adjudicate.
    second_readings: list[Path]
    disagreements: Path | None
    # The charts to draw for candidates who joined since the last draw, as of the last run.
    top_up: int


def open_store(project: Project) -> ReviewStore:
    """The project's store, unless it has lost reviews."""
    store = ReviewStore(project.state / "reviews")
    # Only then is the warehouse asked, so that reviewing goes on while it is away.
    published = () if store.path.exists() else published_samples(warehouse_of(project))
    require_samples(project.folder, published)
    return store


def import_answers(project: Project, file: Path, reviewer: str) -> "Imported":
    from cohortml.review.importing import import_worksheet

    return import_worksheet(open_store(project), file, project.folder, reviewer)


def progress(project: Project, name: str) -> Progress:
    """It writes the worksheets that it names."""
    folder, store = ReviewFolder(project.folder, project.phenotype(name)), open_store(project)
    status = Status.of(store.read(name, frames=False))
    if not status.samples:
        return Progress(status, [], None, 0)
    with store.transaction() as reviews:
        batches, forecast = second_reading_batches(reviews, name), Forecast.read(reviews, name)
    return Progress(
        status,
        [folder.second_readings(batch, charts) for batch, charts in batches.items()],
        folder.disagreements(status.disputed) if status.disputed else None,
        forecast.top_up if forecast else 0,
    )
