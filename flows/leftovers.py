"""Each flow's lock and scratch folder, and clearing up after a job that died."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout

from cohortml.flows.tracking import flow_run_id, mark_crashed
from cohortml.runtime.errors import UnavailableError
from cohortml.warehouse.connect import Result, Warehouse

_DIED = "The run was killed, or lost the warehouse, before it published."
# Long enough for another flow's job to finish clearing up after this one.
_WAIT_SECONDS = 2


def _lock(work: Path, flow: str) -> FileLock:
    # The system drops this lock with the process, so a killed run leaves none behind.
    return FileLock(work.with_name(f"{flow}.lock"))


@contextmanager
def scratch_folder(work: Path, flow: str) -> Iterator[None]:
    """`work / flow`, empty, for this job alone. Dead jobs' copies of patient data are deleted."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock(work, flow).acquire(timeout=_WAIT_SECONDS))
        except Timeout:
            raise UnavailableError(
                f"Another {flow} run is under way in this project. Try again when it has ended."
            ) from None
        shutil.rmtree(work / flow, ignore_errors=True)
        for other in work.glob("*/"):
            with suppress(Timeout), _lock(work, other.name).acquire(blocking=False):
                shutil.rmtree(other, ignore_errors=True)
        (work / flow).mkdir(parents=True)
        stack.callback(shutil.rmtree, work / flow, ignore_errors=True)
        yield


class Notice:
    """Says that a flow's run has begun and is not yet in `runs`. Use with the flow's lock held."""

    def __init__(self, work: Path, flow: str) -> None:
        self._path, self._flow = work / f"{flow}.json", flow

    def post(self, run_id: str, started_at: datetime, warehouse: Warehouse) -> None:
        # A job may have been killed as it wrote its notice.
        with suppress(FileNotFoundError, json.JSONDecodeError):
            self._record(json.loads(self._path.read_text()), warehouse)
        notice = {"run_id": run_id, "started_at": started_at.isoformat(), "flow_run": flow_run_id()}
        self._path.write_text(json.dumps(notice))

    def withdraw(self) -> None:
        self._path.unlink()

    def _record(self, dead: dict[str, str], warehouse: Warehouse) -> None:
        # A retry is part of the same flow run, which is still alive.
        if dead["flow_run"] != flow_run_id():
            mark_crashed(dead["flow_run"], _DIED)
        known = "select 1 from runs where run_id = $1"
        if not (warehouse.has_results() and warehouse.query(known, [dead["run_id"]]).read_all()):
            started_at = datetime.fromisoformat(dead["started_at"])
            row = pa.table({"status": ["failed"], "started_at": [started_at], "message": [_DIED]})
            warehouse.publish(dead["run_id"], self._flow, [Result("runs", "", row)])
