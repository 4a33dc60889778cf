"""Inviting reviewers, and serving their page. None of this needs the source or Spark."""

from collections.abc import Callable

import pyarrow as pa

from cohortml.config.project import Project
from cohortml.pipeline.jobs.answers import open_store
from cohortml.review.chart_files import ChartFiles
from cohortml.review.page import access
from cohortml.review.page.address import Address, origin_of
from cohortml.runtime.progress import warn

# The store's property that says where the page was last served.
_ORIGIN = "origin"


def invite(project: Project, who: str, role: str, days: float, url: str | None) -> str:
    with open_store(project).transaction() as reviews:
        origin = origin_of(url) if url else reviews.get(_ORIGIN) or Address().origin
        return f"{origin}/join/{access.invite(reviews, who, role, days)}"


def revoke(project: Project, who: str) -> None:
    with open_store(project).transaction() as reviews:
        access.revoke(reviews, who)


def audit_trail(project: Project) -> pa.Table:
    names = ["opened_at", "reviewer", "chart", "patient_id", "reading"]
    with open_store(project).transaction() as reviews:
        patients = {c: p for sample in reviews.samples() for c, p in sample.charts().items()}
        rows = reviews.execute("SELECT opened_at, reviewer, chart, reading FROM openings")
        columns = [(at, who, chart, patients[chart], reading) for at, who, chart, reading in rows]
    return pa.table({name: [row[at] for row in columns] for at, name in enumerate(names)})


def serve(project: Project, address: Address, on_ready: Callable[[str], None]) -> None:
    from cohortml.review.page import server
    from cohortml.review.page.site import Site

    store, files, names = (
        open_store(project),
        ChartFiles(project.state),
        project.settings.phenotypes,
    )
    due = [chart for name in names for chart in store.read(name, frames=False).due]
    if missing := sum(chart not in files for chart in due):
        warn(f"{missing:,} drawn charts are not offered until `cohortml run` fetches their notes.")

    def remember(origin: str) -> None:
        with store.transaction() as reviews:
            reviews.set(_ORIGIN, origin)
        on_ready(origin)

    server.serve(Site(project.state, [project.phenotype(n) for n in names]), address, remember)
