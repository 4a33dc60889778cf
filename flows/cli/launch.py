"""Starting a flow from the command line."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cohortml.runtime.errors import UnavailableError


def launch(flow: str, body: Callable[..., None], project: Path, **arguments: Any) -> None:
    """Run `body`: as the Prefect flow of that name when PREFECT_API_URL names a server.

    Otherwise it runs by itself. Prefect would start a temporary server, which takes longer than
    a small job does, to keep a record that `runs` has already.
    """
    if not os.environ.get("PREFECT_API_URL"):
        body(project, **arguments)
        return
    from prefect import get_client

    from cohortml.flows import deployments

    with get_client(sync_client=True) as client:
        if client.api_healthcheck() is not None:
            raise UnavailableError(
                "The Prefect server in PREFECT_API_URL does not answer. "
                "Start it, or unset the variable to run without it."
            )
    getattr(deployments, flow)(str(project.expanduser().resolve()), **arguments)
