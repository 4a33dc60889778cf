"""Making a new project."""

import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from cohortml.config import defaults
from cohortml.config.project import SETTINGS_FILE, Project, Settings
from cohortml.config.strict import parse_toml, suggestion
from cohortml.outcomes.definition import load_outcome
from cohortml.phenotypes.definition import load_phenotype
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.sources.settings import SHIPPED_LAYOUTS


def create_project(
    folder: Path,
    source: str,
    layout: str = "native",
    warehouse: str | None = None,
    phenotypes: Sequence[str] = defaults.PHENOTYPES,
    outcomes: Sequence[str] = (),
    source_name: str | None = None,
) -> Project:
    """Write a commented cohortml.toml. Paths are taken from the current folder, as typed."""
    folder = folder.expanduser().resolve()
    if (folder / SETTINGS_FILE).exists():
        raise SettingsError(
            f"{folder / SETTINGS_FILE} exists already. Edit it, or name another folder."
        )
    if folder.is_file():
        raise SettingsError(f"{folder} is a file. Name a folder for the project.")
    for name in phenotypes:
        load_phenotype(name, folder)
    for name in outcomes:
        load_outcome(name, folder)
    if layout not in SHIPPED_LAYOUTS:
        if not Path(layout).expanduser().is_dir():
            hint = suggestion(layout, SHIPPED_LAYOUTS)
            raise SettingsError(f"'{layout}' is no shipped layout and no folder of SELECTs: {hint}")
        layout = _seen_from(folder, layout)

    environment = jinja2.Environment(autoescape=False)
    # JSON's strings and lists are TOML's too.
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = environment.from_string(Path(__file__).with_name("project.toml.jinja").read_text())
    choices = {
        "source_name": source_name,
        "layout": layout,
        "warehouse": warehouse,
        "phenotypes": list(dict.fromkeys(phenotypes)),
        "outcomes": list(dict.fromkeys(outcomes)),
    }
    if (
        parse_toml(template.render(choices, source=source), Settings, "The call").source.kind
        == "folder"
    ):
        if not Path(source).expanduser().is_dir():
            raise UnavailableError(
                f"The source {source} is not a folder. Name the one that holds the tables."
            )
        source = _seen_from(folder, source)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SETTINGS_FILE).write_text(template.render(choices, source=source), encoding="utf-8")
    # A project's settings belong in version control, and its patients' data does not.
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("/state/\n/review/\n/reports/\n/warehouse.duckdb*\n")
    return Project.open(folder)


def _seen_from(project: Path, typed: str) -> str:
    """Relative if it is inside the project, which can then be moved as a whole."""
    path = Path(typed).expanduser().resolve()
    return f"./{path.relative_to(project)}" if path.is_relative_to(project) else str(path)
