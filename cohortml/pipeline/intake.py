"""Reading the source for a run, which publishes what validation found."""

from cohortml.config.project import Project
from cohortml.pipeline.continuity import ACCEPTED, accepted_alarms, compare_source
from cohortml.pipeline.extraction import Extract, Validation, quality_tables, read_extract
from cohortml.pipeline.publishing import Run
from cohortml.warehouse.connect import Result


def take_in(project: Project, run: Run, accept_changes: bool = False) -> Extract:
    is_main = run.flow == "surveillance"

    def record(validation: Validation) -> None:
        if validation.failed or is_main:
            run.add(quality_tables(validation, run.workspace.scratch / "quarantine"))
        else:
            # The main job's rows would otherwise stand twice.
            run.add(Result.of(table, []) for table in ("data_quality", "quarantine"))

    extract = read_extract(project, run.workspace, run.as_of, record)
    run.data_through = extract.data_through
    profile, losses = compare_source(extract, project.state, run.warehouse, accept_changes, is_main)
    if is_main:
        run.add([accepted_alarms(losses)])
    if is_main and run.as_of is None:
        run.once_published.append(lambda: profile.save(project.state / ACCEPTED))
    return extract
