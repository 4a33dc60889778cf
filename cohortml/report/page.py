"""Rendering the page. A release passes its own tables, and gets the same page."""

from collections.abc import Mapping, Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from cohortml.config.project import Project
from cohortml.disclosure.rounding import BASE, most_hidden
from cohortml.estimation import precision
from cohortml.phenotypes import criteria_words
from cohortml.registry.versions import Version
from cohortml.report import plots, wording
from cohortml.report.alarms import alarm_lines
from cohortml.report.curves import curve_plots
from cohortml.report.findings import Findings
from cohortml.report.outcomes import calibration_plots, monitoring_plots
from cohortml.report.rates import MEASURES
from cohortml.report.results import Tables, about, first, where
from cohortml.report.revisions import revision_rows
from cohortml.report.trends import code_changes, count_plots, rate_plots
from cohortml.report.uncoded import uncoded_bounds


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cohortml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"where": where, "first_row": first, "about": about}
    environment.globals |= {"words": wording, "frame": plots, "say": wording.Wording(gap="–")}
    return environment


def render(project: Project, tables: Tables, versions: Sequence[Version] = ()) -> str:
    run = tables["runs"][0]
    released = "redact_up_to" in run
    if not released:
        revisions = revision_rows(tables["case_counts"], tables.get("last_release", []))
        tables = tables | {"revisions": revisions}
    environment = templates()
    environment.globals |= {
        "project": project,
        "tables": tables,
        "run": run,
        "released": released,
        "alarms": alarm_lines(tables["alarms"]),
        "most_hidden": most_hidden(run["redact_up_to"]) if released else None,
        "rounded_to": BASE,
        "say": wording.Wording(gap="†" if released else "–"),
        "criteria": criteria_words,
        "uncoded_bounds": uncoded_bounds,
        "curve_plots": curve_plots,
        "count_plots": count_plots,
        "rate_plots": rate_plots,
        "allowance": precision,
        "calibration_plots": calibration_plots,
        "monitoring_plots": monitoring_plots,
        "code_changes": code_changes,
        "version_of": partial(_version, versions),
    }
    by = project.settings.stratifiers
    findings = [
        Findings(project.phenotype(name), tables, by) for name in project.settings.phenotypes
    ]
    return environment.get_template("page.html").render(findings=findings)


def render_pooled(releases: Mapping[str, Tables], tables: Tables) -> str:
    """`tables` are those pooled from the institutions' `releases`."""
    pooled = {row["phenotype"] for row in tables["pooled_counts"]}
    definitions = next(iter(releases.values()))["definitions"]
    return (
        templates()
        .get_template("pooled.html")
        .render(
            releases=releases,
            tables=tables,
            definitions=[row for row in definitions if row["phenotype"] in pooled],
            measures=MEASURES,
            alarm_lines=alarm_lines,
        )
    )


def _version(versions: Sequence[Version], found: Findings) -> Version | None:
    """The one that classified the cohort: another may be current, or the settings differ, now."""
    wanted = found.phenotype.name, found.model.get("model_version")
    return next((own for own in versions if (own.name, own.version) == wanted), None)
