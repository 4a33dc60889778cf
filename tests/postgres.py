"""A real, throw-away PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from cohortml.databases.postgres import connect
from tests.commands import free_port

# With characters that a URL gives a meaning to.
PASSWORD = "s3cret-MARKER/@&= %?"


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("PostgreSQL is not installed (Debian: postgresql)")
    return Path(found[-1]).parent


class Server:
    password = PASSWORD

    def __init__(self, folder):
        self._programs, self._folder = _programs(), folder
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
            shutil.chown(folder / "password", self._user)
        self.port = free_port()
        self._run("initdb", "-Ucohortml", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "-N")

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, "-D", "data", *arguments],
            cwd=self._folder,
            user=self._user,
            env={**os.environ, "LC_ALL": "C"},
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database, user="cohortml"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def connect(self, url):
        with connect(url, PASSWORD, "the test server") as connection:
            yield connection

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with self.connect(self.url("postgres")) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="cohortml-postgres-") as folder:
        server = Server(Path(folder))
        server.start()
        yield server
        server.crash()
