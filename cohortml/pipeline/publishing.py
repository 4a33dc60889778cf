"""A run that publishes: all that it gathers reaches the warehouse together, or none of it."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

from cohortml import __version__
from cohortml.config.project import Project
from cohortml.outcomes.definition import load_outcome
from cohortml.pipeline.recovery import RunMarker
from cohortml.pipeline.stage import stage
from cohortml.pipeline.stores import warehouse_of
from cohortml.pipeline.workspace import Workspace, open_workspace
from cohortml.runtime.build import build_hash
from cohortml.runtime.progress import keeping_notes, say
from cohortml.runtime.redaction import redact
from cohortml.warehouse.connect import Result, Warehouse

# What a failed run still publishes, so that the user can see what to fix.
_DIAGNOSTICS = ("data_quality", "quarantine")


@dataclass(frozen=True)
class RunResult:
    """What a completed run says of itself. It holds nothing about any one patient."""

    # The key of this run's rows in `runs` and in the `_history` tables.
    run_id: str
    # The main results, as Markdown without any small count.
    summary: str = ""
    report: Path | None = None
    alarms: tuple[str, ...] = ()
    # What the run remarked on, as in `runs.message`.
    notes: tuple[str, ...] = ()


@dataclass
class Run:
    """What the functions that order the stages hold. No stage takes it."""

    run_id: str
    flow: str
    started_at: datetime
    as_of: date | None
    definition_hash: str
    workspace: Workspace
    warehouse: Warehouse
    data_through: date | None = None
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    once_published: list[Callable[[], None]] = field(default_factory=list)

    def add(self, results: Iterable[Result]) -> None:
        self.results += results

    @property
    def alarms(self) -> list[str]:
        raised = (result for result in self.results if result.table == "alarms")
        batches = (batch for result in raised for batch in result.batches())
        return [message for batch in batches for message in batch["message"].to_pylist()]

    def result(self, summary: str = "", report: Path | None = None) -> RunResult:
        return RunResult(self.run_id, summary, report, tuple(self.alarms), tuple(self.notes))


@contextmanager
def start_run(project: Project, flow: str, as_of: date | None = None) -> Iterator[Run]:
    started_at = _now()
    run_id = f"{started_at:%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
    definitions, warehouse = definition_hash(project), warehouse_of(project)
    with open_workspace(project, flow) as workspace:
        run = Run(run_id, flow, started_at, as_of, definitions, workspace, warehouse)
        marker = RunMarker(workspace.scratch.parent, flow)
        begin_run(marker, run_id, started_at, warehouse)
        try:
            with keeping_notes(run.notes):
                yield run
            results = [*run.results, _log_entry(project, run, None)]
            listed = project.settings.phenotypes + project.settings.outcomes
            publish(warehouse, run_id, flow, results, as_of is None, listed)
        except Exception as error:
            safe = redact(error)
            # If the warehouse is what failed, the first error is still the one to report, and
            # the marker stays for the next run to record.
            with suppress(Exception):
                results = [result for result in run.results if result.table in _DIAGNOSTICS]
                results.append(_log_entry(project, run, str(safe)))
                warehouse.publish(run_id, flow, results, current=as_of is None)
                marker.withdraw()
            raise safe from None
        marker.withdraw()
        for action in run.once_published:
            action()
    say(f"Published run_id {run_id}.")


@stage("Starting run {run_id}")
def begin_run(marker: RunMarker, run_id: str, started_at: datetime, warehouse: Warehouse) -> None:
    marker.post(run_id, started_at, warehouse)


@stage("Publishing")
def publish(
    warehouse: Warehouse,
    run_id: str,
    flow: str,
    results: list[Result],
    current: bool,
    listed: tuple[str, ...],
) -> None:
    warehouse.publish(run_id, flow, results, current=current, listed=listed)


def definition_hash(project: Project) -> str:
    """Also the moment at which a wrong definition is refused, before any slow work."""
    definitions = [project.phenotype(name).digest for name in project.settings.phenotypes]
    definitions += [
        load_outcome(name, project.folder).canonical for name in project.settings.outcomes
    ]
    return hashlib.sha256("".join(definitions).encode()).hexdigest()[:16]


def _log_entry(project: Project, run: Run, failure: str | None) -> Result:
    row = {
        "status": "failed" if failure else "completed",
        "started_at": run.started_at,
        "finished_at": _now(),
        "as_of": run.as_of,
        "data_through": run.data_through,
        "settings_hash": project.settings_hash,
        "definition_hash": run.definition_hash,
        "version": __version__,
        "build_hash": build_hash(),
        "message": failure or "\n".join(run.alarms + run.notes) or None,
    }
    return Result.of("runs", [row])


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
