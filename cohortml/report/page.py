"""Rendering the page. A release passes its own tables, and gets the same page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cohortml.config.project import Project
from cohortml.disclosure.rounding import BASE, most_hidden
from cohortml.phenotypes import criteria_words
from cohortml.registry.versions import Version
from cohortml.report import plots, wording
from cohortml.report.alarms import alarm_lines
from cohortml.report.curves import curve_plots
from cohortml.report.findings import Findings
from cohortml.report.results import Tables, about, first, where
from cohortml.report.trends import code_changes, trend_plots


def render(project: Project, tables: Tables, versions: Sequence[Version] = ()) -> str:
    run = tables["runs"][0]
    released = "redact_up_to" in run
    environment = Environment(
        loader=PackageLoader("cohortml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"where": where, "first_row": first, "about": about}
    environment.globals |= {
        "project": project,
        "tables": tables,
        "run": run,
        "released": released,
        "alarms": alarm_lines(tables["alarms"]),
        "most_hidden": most_hidden(run["redact_up_to"]) if released else None,
        "rounded_to": BASE,
        "say": wording.Wording(gap="†" if released else "–"),
        "words": wording,
        "criteria": criteria_words,
        "frame": plots,
        "curve_plots": curve_plots,
        "trend_plots": trend_plots,
        "code_changes": code_changes,
        "operating_point": partial(_operating_point, versions),
    }
    findings = [Findings(project.phenotype(name), tables) for name in project.settings.phenotypes]
    return environment.get_template("page.html").render(findings=findings)


def _operating_point(versions: Sequence[Version], found: Findings) -> Any:
    """That of the version which classified the cohort: the settings may have changed since."""
    for version in versions:
        if (version.name, version.version) == (found.phenotype.name, found.model["model_version"]):
            return version.state()["settings"]["operating_point"]
    return None
