"""The `demo` command."""

from pathlib import Path

from cohortml.api.project import init_project
from cohortml.config.project import SETTINGS_FILE
from cohortml.flows.cli.launch import launch
from cohortml.phenotypes.definition import phenotype_files
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.progress import step
from cohortml.simulation.hospital import simulate

_EXTRACT = "simulated"


def run_demo(folder: Path) -> None:
    """On a folder that holds the demo already, this runs it again."""
    if not (folder / SETTINGS_FILE).exists():
        with step("Simulating a health system"):
            simulate(folder / _EXTRACT)
        init_project(
            folder,
            folder / _EXTRACT,
            phenotypes=list(phenotype_files()),
            outcomes=["mortality"],
            source_name="Simulated health system",
        )
    elif not (folder / _EXTRACT / "truth").is_dir():
        raise SettingsError(f"{folder} holds a project that is not the demo. Name a new folder.")
    launch("run", folder)
    print(
        "\nEvery patient and figure here is simulated. Next:\n"
        f'  cohortml -C {folder} query "select phenotype, label, count(*) from cohort group by all"'
    )
