"""The `serve` command."""

import os
import secrets
import shlex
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

# Flow runs inherit this variable, and refuse any other project.
SERVED_PROJECT = "COHORTML_SERVED_PROJECT"
_LOGIN = "PREFECT_API_AUTH_STRING"
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 180


def serve(project: Path, port: int) -> None:
    opened, exports = Project.open(project), []
    os.environ[SERVED_PROJECT] = str(opened.folder)
    with ExitStack() as stack:
        # Prefect reads its settings when it is first imported.
        if not os.environ.get("PREFECT_API_URL"):
            if not os.environ.get(_LOGIN):
                file = opened.state / "prefect-login"
                os.environ[_LOGIN] = _login(file)
                # Not the login itself: a service's output is kept in a log that others read.
                exports.append(f'{_LOGIN}="$(cat {shlex.quote(str(file))})"')
            home = Path(os.environ.get("PREFECT_HOME") or opened.state / "prefect")
            server = own_server(home, port, os.environ[_LOGIN])
            os.environ["PREFECT_API_URL"] = stack.enter_context(server)
        _serve_deployments(opened, [f"PREFECT_API_URL={os.environ['PREFECT_API_URL']}", *exports])


def _login(file: Path) -> str:
    """Made once, so that scripts and browsers can keep it."""
    file.touch(mode=0o600)
    if ":" not in file.read_text():
        file.write_text(f"cohortml:{secrets.token_urlsafe(24)}\n")
    return file.read_text().strip()


def _serve_deployments(project: Project, exports: list[str]) -> None:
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
        raise SettingsError(f"[schedule] in cohortml.toml is wrong: {error}") from None
    say(
        "Serving. To start a run now, in another terminal:\n"
        + "".join(f"  export {export}\n" for export in exports)
        + "  prefect deployment run surveillance/scheduled --watch"
    )
    # A restart must not leave the schedules paused.
    prefect.serve(*served, pause_on_shutdown=False, print_starting_message=False, limit=1)


@contextmanager
def own_server(home: Path, port: int, login: str) -> Iterator[str]:
    """A Prefect server for those on this machine who have the login. Gives its API's URL."""
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError:
        raise UnavailableError(
            f"Port {port} is taken. Choose another with --port, or set PREFECT_API_URL to use a "
            "server that is running."
        ) from None
    url = f"http://{_LOOPBACK}:{port}/api"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", _LOOPBACK]
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": url,
        "PREFECT_SERVER_API_AUTH_STRING": login,
    }
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--port", str(port)],
            env=os.environ | settings,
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
