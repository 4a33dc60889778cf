"""A run's report and its summary."""

from pathlib import Path

from cohortml.config.project import Project
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import registry_of, warehouse_of
from cohortml.report.findings import Findings
from cohortml.report.headline import summarise
from cohortml.report.page import render
from cohortml.report.results import read_results


@stage("Writing the report")
def write_report(project: Project) -> Path:
    """Render the last completed run as reports/RUN_ID.html, and as reports/latest.html."""
    tables = read_results(warehouse_of(project))
    page = render(project, tables, registry_of(project).versions())
    folder = project.folder / "reports"
    folder.mkdir(mode=0o700, exist_ok=True)
    path, draft = folder / f"{tables['runs'][0]['run_id']}.html", folder / ".draft"
    for target in (folder / "latest.html", path):
        draft.write_text(page, encoding="utf-8")
        draft.replace(target)
    return path


@stage("Summarising")
def headline(project: Project) -> str:
    """Each phenotype's counts and PPV as a Markdown table, without any small count."""
    return summary(project, project.settings.release.redact_up_to)


def summary(project: Project, redact_up_to: int) -> str:
    tables = read_results(warehouse_of(project), only=("case_counts", "ppv_report"))
    found = (Findings(project.phenotype(name), tables) for name in project.settings.phenotypes)
    return "\n\n".join(summarise(findings, redact_up_to) for findings in found)
