"""Starting a job from the command line."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cohortml.runtime.errors import SettingsError, UnavailableError

Refresh = Annotated[
    bool, typer.Option("--refresh", help="Read the source again, and not its kept copy.")
]


def launch(job: str, folder: Path, **arguments: Any) -> None:
    """Call the project's method of that name: as a flow run, when PREFECT_API_URL names a server.

    Otherwise it runs by itself. Prefect would start a temporary server, which takes longer than
    a small job does, to keep a record that `runs` has already.
    """
    from cohortml.api.project import open_project

    project = open_project(folder)
    if os.environ.get("PREFECT_API_URL"):
        result = _flow(job)(str(project.folder), **arguments)
    else:
        result = getattr(project, job)(**arguments)
    report = result.report and f"Report: {result.report}"
    summary = result.summary
    if job == "run" and result.report and sys.stdout.isatty():
        # The owner's own terminal may show small counts. Logs and Prefect may not.
        summary = project.summary()
    for part in filter(None, [summary, *(f"Alarm: {a}" for a in result.alarms), report]):
        print(f"\n{part}")


def _flow(job: str) -> Any:
    from httpx import HTTPStatusError
    from prefect import get_client

    from cohortml.flows.deployments import FLOWS

    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise UnavailableError(
                "The Prefect server in PREFECT_API_URL does not answer. "
                "Start it, or unset the variable to run without it."
            )
        try:
            client.hello().raise_for_status()
        except HTTPStatusError:
            raise SettingsError(
                "The Prefect server in PREFECT_API_URL refused the login. Set "
                "PREFECT_API_AUTH_STRING: for `cohortml serve`, it is in state/prefect-login."
            ) from None
    return FLOWS[job]
