"""The `serve` command."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx

from cohortml.config.project import Project
from cohortml.runtime.errors import SettingsError, UnavailableError
from cohortml.runtime.progress import say, step

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 180


def serve(project: Path, port: int) -> None:
    opened = Project.open(project)
    with ExitStack() as stack:
        if not os.environ.get("PREFECT_API_URL"):
            home = Path(os.environ.get("PREFECT_HOME") or opened.state / "prefect")
            # Prefect reads its settings when it is first imported.
            os.environ["PREFECT_API_URL"] = stack.enter_context(own_server(home, port))
        _serve_deployments(opened)


def _serve_deployments(project: Project) -> None:
    import prefect
    from prefect.deployments.runner import EntrypointType
    from prefect.schedules import Cron

    from cohortml.flows import deployments

    schedule = project.settings.schedule
    wanted: list[tuple[Any, str, str]] = [
        (deployments.surveillance, "scheduled", schedule.run),
        (deployments.train, "scheduled", schedule.train),
        (deployments.evaluate, "on-demand", ""),
        (deployments.portability, "on-demand", ""),
    ]
    try:
        served = [
            flow.to_deployment(
                name,
                schedule=Cron(cron, timezone=schedule.timezone) if cron else None,
                parameters={"project": str(project.folder)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            for flow, name, cron in wanted
        ]
    except ValueError as error:
        raise SettingsError(f"[schedule] in cohortml.toml needs mending: {error}") from None
    say(
        "Serving. To start a run now, in another terminal:\n"
        f"  export PREFECT_API_URL={os.environ['PREFECT_API_URL']}\n"
        "  prefect deployment run surveillance/scheduled --watch"
    )
    # A restart must not leave the schedules paused.
    prefect.serve(*served, pause_on_shutdown=False, print_starting_message=False, limit=1)


@contextmanager
def own_server(home: Path, port: int) -> Iterator[str]:
    """A Prefect server that only this machine can reach. Gives its API's URL."""
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError:
        raise UnavailableError(
            f"Port {port} is taken. Choose another with --port, or set PREFECT_API_URL to use a "
            "server that is running."
        ) from None
    url = f"http://{_LOOPBACK}:{port}/api"
    home.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", _LOOPBACK]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--port", str(port)],
            env=os.environ | {"PREFECT_HOME": str(home), "PREFECT_API_URL": url},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        with step(f"Starting a Prefect server on http://{_LOOPBACK}:{port}"):
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise UnavailableError(f"The Prefect server did not start: see {log.name}.")
                time.sleep(0.25)
        yield url
    finally:
        server.terminate()
        server.wait()


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
