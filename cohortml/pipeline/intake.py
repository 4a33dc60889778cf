"""Reading the source for a run, which publishes what validation found."""

from cohortml.config.project import Project
from cohortml.pipeline.continuity import ACCEPTED, accepted_alarms, compare_source
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.extraction import Freshness, read_extract
from cohortml.pipeline.publishing import Run
from cohortml.warehouse.connect import Result


def take_in(
    project: Project, run: Run, freshness: Freshness, accept_changes: bool = False
) -> Extract:
    is_main = run.flow == "surveillance"

    def record(tables: list[Result], failed: bool) -> None:
        # The main job's rows would otherwise stand twice.
        run.add(tables if failed or is_main else [Result.of(each.table, []) for each in tables])

    extract = read_extract(project, run.workspace, run.as_of, record, freshness)
    profile, losses = compare_source(extract, project.state, run.warehouse, accept_changes, is_main)
    run.data_through = extract.data_through
    if is_main:
        run.add([accepted_alarms(losses)])
    if is_main and run.as_of is None:
        run.once_published.append(lambda: profile.save(project.state / ACCEPTED))
    return extract
