"""Showing how a definition meets the source. It trains no model and publishes no cohort."""

from dataclasses import replace

from cohortml.config.project import Project
from cohortml.pipeline.publishing import RunResult, start_run


def diagnose(project: Project, name: str) -> RunResult:
    """The definition need not be listed yet, so that a draft can be tried."""
    phenotype = project.phenotype(name)
    listed = tuple(dict.fromkeys([*project.settings.phenotypes, name]))
    with start_run(_with_settings(project, phenotypes=listed), "diagnose") as run:
        run.workspace.start_spark()
        from cohortml.pipeline.candidates import find_candidates
        from cohortml.pipeline.diagnostics import diagnose_definition, diagnostic_tables, write_page
        from cohortml.pipeline.extraction import read_extract
        from cohortml.pipeline.labels import with_labels

        alone = _with_settings(project, phenotypes=(name,), outcomes=())
        extract = read_extract(alone, run.workspace)
        run.data_through = extract.data_through
        candidates = find_candidates(phenotype, extract.records, run.workspace.scratch)
        # Not current, so that a draft changes nothing among the stored reviews.
        found = diagnose_definition(with_labels(project, candidates, is_current=False))
        run.add(diagnostic_tables(found))
    page = write_page(found, run.notes, project.folder / "reports")
    return run.result(found.summary(project.settings.release.redact_up_to), page)


def _with_settings(project: Project, **changes: tuple[str, ...]) -> Project:
    return replace(project, settings=project.settings.model_copy(update=changes))
