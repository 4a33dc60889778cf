"""Keeping what a process writes about patients inside the project, and for its owner alone."""

from pathlib import Path

from cohortml.runtime.home import stand_in_for_home
from cohortml.runtime.progress import warn
from cohortml.runtime.redaction import keep_faults_in

PRIVATE = ("state", "review", "reports")


def secure(project: Path) -> None:
    """Done whenever a project is opened, since a restore or a copy loses the folders' modes."""
    for folder in (project / name for name in PRIVATE):
        if folder.is_dir() and (mode := folder.stat().st_mode) & 0o077:
            try:
                folder.chmod(mode & 0o7700)
            except OSError:
                warn(f"Other accounts can read {folder}. Ask its owner to run `chmod 700` on it.")
    keep_faults_in(project / "state" / "faults")
    stand_in_for_home(project / "state")
