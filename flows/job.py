"""One run of a flow: its lock, scratch folder and Spark session, and what it will publish."""

import hashlib
import secrets
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from cohortml import __version__
from cohortml.config.project import Project
from cohortml.flows.connections import registry_of, warehouse_of
from cohortml.flows.leftovers import Notice, scratch_folder
from cohortml.flows.tracking import emit_alarm, run_step
from cohortml.outcomes.definition import load_outcome
from cohortml.runtime.progress import say
from cohortml.runtime.redaction import redact
from cohortml.warehouse.connect import Result

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SMALL_BYTES = 150_000_000
# What a failed run still publishes, so that the user can see what to mend.
_DIAGNOSTICS = ("data_quality", "quarantine")


class Job:
    def __init__(self, project: Project, flow: str, as_of: date | None) -> None:
        self.project, self.flow, self.as_of = project, flow, as_of
        self.started_at = _now()
        self.run_id = f"{self.started_at:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
        # Emptied when the job ends, and by the next job if this one is killed.
        self.scratch = project.state / "work" / flow
        self.warehouse = warehouse_of(project)
        self.registry = registry_of(project)
        self.data_through: date | None = None
        self.notes: list[str] = []
        self.alarms: list[str] = []
        self._definition_hash = _definition_hash(project)
        self._results: list[Result] = []
        self._session: Future[SparkSession] | None = None
        self._owns_session = False

    def start_spark(self) -> Future["SparkSession"]:
        """Begin starting Spark, which takes seconds that other work can use."""
        if self._session is None:
            from cohortml.engine.session import running_session, start_spark

            self._owns_session = running_session() is None
            settings, spill = self.project.settings.spark, self.scratch / "spark"
            self._session = ThreadPoolExecutor(1).submit(
                start_spark, settings, spill, _is_small(self.project)
            )
        return self._session

    @property
    def spark(self) -> "SparkSession":
        return self.start_spark().result()

    def stage(
        self, table: str, rows: pa.Table | list[dict[str, Any]] | Path, subject: str = ""
    ) -> None:
        """Add rows to what replaces this flow's rows of `table` about `subject`."""
        if isinstance(rows, list):
            names = dict.fromkeys(name for row in rows for name in row)
            rows = pa.table({name: [row.get(name) for row in rows] for name in names})
        self._results.append(Result(table, subject, rows))

    def note(self, message: str) -> None:
        """Tell the user now, and keep it in `runs`."""
        say(message)
        self.notes.append(message)

    def alarm(self, message: str) -> None:
        if message not in self.alarms:
            self.alarms.append(message)

    def _stop_spark(self) -> None:
        if self._session and self._owns_session and not self._session.exception():
            with suppress(Exception):  # A JVM that has died needs no stopping.
                self.spark.stop()

    def _publish(self, failure: str | None) -> None:
        settings = self.project.settings
        self.stage(
            "runs",
            [
                {
                    "status": "failed" if failure else "completed",
                    "started_at": self.started_at,
                    "finished_at": _now(),
                    "as_of": self.as_of,
                    "data_through": self.data_through,
                    "settings_hash": self.project.settings_hash,
                    "definition_hash": self._definition_hash,
                    "version": __version__,
                    "message": failure or "\n".join(self.alarms + self.notes) or None,
                }
            ],
        )
        *results, run = self._results
        if failure:
            results = [result for result in results if result.table in _DIAGNOSTICS]
        self.warehouse.publish(
            self.run_id,
            self.flow,
            [*(result for result in results if result.table != "runs"), run],
            current=self.as_of is None,
            listed=None if failure else settings.phenotypes + settings.outcomes,
        )


@contextmanager
def start_job(
    project: Project, flow: str, as_of: date | None = None, *, publishes: bool = True
) -> Iterator[Job]:
    """All that the job stages is published when the block ends, or none of it."""
    job = Job(project, flow, as_of)
    work = job.scratch.parent
    with scratch_folder(work, flow), ExitStack() as stack:
        stack.callback(job._stop_spark)
        if publishes:
            stack.enter_context(_published(job, Notice(work, flow)))
        yield job
    for message in job.alarms:
        emit_alarm(job.run_id, message)


@contextmanager
def _published(job: Job, notice: Notice) -> Iterator[None]:
    notice.post(job.run_id, job.started_at, job.warehouse)
    try:
        yield
        run_step("Publishing", lambda: job._publish(None))
    except Exception as error:
        # If the warehouse is what failed, the first error is still the one to report, and the
        # notice stays for the next run to record.
        with suppress(Exception):
            job._publish(str(redact(error)))
            notice.withdraw()
        raise
    notice.withdraw()


def _definition_hash(project: Project) -> str:
    """Also the moment at which a wrong definition is refused, before any slow work."""
    definitions = [project.phenotype(name).digest for name in project.settings.phenotypes]
    definitions += [
        load_outcome(name, project.folder).canonical for name in project.settings.outcomes
    ]
    return hashlib.sha256("".join(definitions).encode()).hexdigest()[:16]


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


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
