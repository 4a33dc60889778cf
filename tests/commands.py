"""Running the installed commands as a user would."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

BIN = Path(sys.executable).parent


def command(program, *arguments, env=None, cwd=None, bin=BIN, input=None):
    return subprocess.run(
        [str(bin / program), *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        input=input,
        timeout=900,
    )


def run_deployment(name, env, *options):
    """Returns when the flow run has ended."""
    watch = "--watch", "--watch-interval", "1"
    return command("prefect", "deployment", "run", name, *options, *watch, env=env)


def prefect_api(env):
    login = tuple(env["PREFECT_API_AUTH_STRING"].split(":"))
    return httpx.Client(base_url=env["PREFECT_API_URL"], auth=login, timeout=60)


def eventually(condition, seconds=900):
    """What `condition` gives once that is true. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.2)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(folder):
    """`cohortml serve` on a project, and the environment in which commands reach its server."""
    port = free_port()
    env = {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    with (folder / "serve.log").open("w") as log:
        server = subprocess.Popen(
            [BIN / "cohortml", "-C", folder, "serve", "--port", str(port)],
            env=os.environ | env,
            stdout=log,
            stderr=log,
        )
    url = f"http://127.0.0.1:{port}/api"
    try:
        for _ in range(600):
            assert server.poll() is None, (folder / "serve.log").read_text()
            with suppress(httpx.TransportError, FileNotFoundError):
                login = (folder / "state" / "prefect-login").read_text().strip()
                env |= {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": login}
                if login and prefect_api(env).post("/deployments/count").json() == 4:
                    break
            time.sleep(0.5)
        yield env
    finally:
        family = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        server.wait(60)
        assert psutil.wait_procs(family, timeout=30)[1] == []
