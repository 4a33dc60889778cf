"""Keeping what a process writes about patients inside the project, and for its owner alone."""

import os
from pathlib import Path

from cohortml.runtime.home import stand_in_for_home
from cohortml.runtime.progress import warn
from cohortml.runtime.redaction import keep_faults_in

# The last is a link into `state`, until a copy that follows links makes it a file.
PRIVATE = ("state", "review", "reports", "warehouse.duckdb")


def secure(project: Path) -> None:
    """Done whenever a project is opened, since a restore or a copy loses the folders' modes."""
    for path in (project / name for name in PRIVATE):
        # Unlike Path.exists, this is false for a link into a folder that is closed to us.
        if os.access(path, os.F_OK) and (mode := path.stat().st_mode) & 0o077:
            try:
                path.chmod(mode & 0o7700)
            except OSError:
                warn(f"Other accounts can read {path}. Ask its owner to run `chmod go=` on it.")
    keep_faults_in(project / "state" / "faults")
    stand_in_for_home(project / "state")
