"""Showing how a definition meets the source. It trains no model and publishes no cohort."""

from dataclasses import replace

from cohortml.config.project import Project
from cohortml.pipeline.publishing import RunResult, start_run


def diagnose(project: Project, name: str, refresh: bool) -> RunResult:
    """The definition need not be listed yet, so that a draft can be tried."""
    phenotype = project.phenotype(name)
    listed = tuple(dict.fromkeys([*project.settings.phenotypes, name]))
    project = replace(project, settings=project.settings.model_copy(update={"phenotypes": listed}))
    with start_run(project, "diagnose") as run:
        from cohortml.pipeline.candidates import find_candidates
        from cohortml.pipeline.diagnostics import diagnose_definition, diagnostic_tables, write_page
        from cohortml.pipeline.extraction import read_extract
        from cohortml.pipeline.labels import with_labels

        extract = read_extract(project, run.workspace, freshness="new" if refresh else "recent")
        run.data_through = extract.data_through
        candidates = find_candidates(phenotype, extract, project.settings.stratifiers)
        # Not current, so that a draft changes nothing among the stored reviews.
        found = diagnose_definition(with_labels(project, candidates, is_current=False))
        run.add(diagnostic_tables(found))
    page = write_page(found, run.notes, project.folder / "reports")
    return run.result(found.summary(project.settings.release.redact_up_to), page)
