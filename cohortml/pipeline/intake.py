"""Reading the source for a run, which publishes what validation found."""

from cohortml.config.project import Project
from cohortml.pipeline.extraction import Extract, Validation, quality_tables, read_extract
from cohortml.pipeline.publishing import Run
from cohortml.warehouse.connect import Result


def take_in(project: Project, run: Run) -> Extract:
    def record(validation: Validation) -> None:
        if validation.failed or run.flow == "surveillance":
            run.add(quality_tables(validation, run.workspace.scratch / "quarantine"))
        else:
            # The main job's rows would otherwise stand twice.
            run.add(Result.of(table, []) for table in ("data_quality", "quarantine"))

    extract = read_extract(project, run.workspace, run.as_of, record)
    run.data_through = extract.data_through
    return extract
