"""Where a run works: its lock, its scratch folder and its Spark session."""

import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from cohortml.config.project import Project
from cohortml.runtime.errors import UnavailableError
from cohortml.runtime.tracking import current_tracker

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SMALL_BYTES = 150_000_000
# Long enough for another flow's run to finish clearing up after this one.
_WAIT_SECONDS = 2


class Workspace:
    def __init__(self, project: Project, scratch: Path) -> None:
        # Emptied when the run ends, and by the next run if this one is killed.
        self.scratch = scratch
        self._project = project
        self._session: Future[SparkSession] | None = None
        self._owns_session = False

    @property
    def is_local(self) -> bool:
        """Whether Spark's executors are this machine's own cores."""
        return self._project.settings.spark.is_local

    def start_spark(self) -> Future["SparkSession"]:
        """Begin starting Spark, which takes seconds that other work can use."""
        if self._session is None:
            from cohortml.engine.session import running_session, start_spark

            self._owns_session = running_session() is None
            settings, spill = self._project.settings.spark, self.scratch / "spark"
            self._session = ThreadPoolExecutor(1).submit(
                start_spark, settings, spill, _is_small(self._project)
            )
        return self._session

    @property
    def spark(self) -> "SparkSession":
        return self.start_spark().result()

    def empty_folder(self, name: str) -> Path:
        """A place for a stage's files, cleared of what an earlier attempt left."""
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def stop_spark(self) -> None:
        if self._session and self._owns_session and not self._session.exception():
            with suppress(Exception):  # A JVM that has died needs no stopping.
                self.spark.stop()


@contextmanager
def open_workspace(project: Project, flow: str) -> Iterator[Workspace]:
    """A workspace for this run alone. Dead runs' copies of patient data are deleted."""
    work = project.state / "work"
    with ExitStack() as stack:
        # Tracked like a stage, so that a deployment waits its turn.
        current_tracker().run_stage(
            "lock_project", "Locking the project", lambda: _acquire(stack, work, flow)
        )
        shutil.rmtree(work / flow, ignore_errors=True)
        for other in work.glob("*/"):
            with suppress(Timeout), _lock(work, other.name).acquire(blocking=False):
                shutil.rmtree(other, ignore_errors=True)
        (work / flow).mkdir(parents=True)
        stack.callback(shutil.rmtree, work / flow, ignore_errors=True)
        workspace = Workspace(project, work / flow)
        stack.callback(workspace.stop_spark)
        yield workspace


def _acquire(stack: ExitStack, work: Path, flow: str) -> None:
    try:
        stack.enter_context(_lock(work, flow).acquire(timeout=_WAIT_SECONDS))
    except Timeout:
        raise UnavailableError(
            f"Another {flow} run is under way in this project. Try again when it has ended."
        ) from None


def _lock(work: Path, flow: str) -> FileLock:
    # The system drops this lock with the process, so a killed run leaves none behind.
    return FileLock(work.with_name(f"{flow}.lock"))


def _is_small(project: Project) -> bool:
    source = project.settings.source
    if source.kind != "folder":
        return False
    size = 0
    for file in (project.folder / Path(source.location).expanduser()).rglob("*"):
        packed = file.suffix.lower() in (".gz", ".parquet", ".xlsx")
        size += file.stat().st_size * (8 if packed else 1) if file.is_file() else 0
        if size > _SMALL_BYTES:
            return False
    return True
