"""What a killed job leaves behind, and how the flow's next job clears it up."""

import json
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from cohortml.flows.tracking import flow_run_id, mark_crashed
from cohortml.warehouse.connect import Result, Warehouse

_NOTICE = "under-way.json"
_KILLED = "The run was killed before it published."


def leave_notice(scratch: Path, run_id: str, started_at: datetime) -> None:
    notice = {"run_id": run_id, "started_at": started_at.isoformat(), "flow_run": flow_run_id()}
    (scratch / _NOTICE).write_text(json.dumps(notice))


def sweep(scratch: Path, flow: str, warehouse: Warehouse) -> None:
    """Call with the flow's lock held: a notice can then only be a dead job's."""
    notice = None
    # A job may have been killed as it wrote its notice.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        notice = json.loads((scratch / _NOTICE).read_text())
    # The working copies go first: they hold patient data, and may be what filled the disk.
    shutil.rmtree(scratch, ignore_errors=True)
    if notice is None:
        return
    mark_crashed(notice["flow_run"], _KILLED)
    recorded = "select 1 from runs where run_id = $1"
    if not (warehouse.has_results() and warehouse.query(recorded, [notice["run_id"]]).read_all()):
        started_at = datetime.fromisoformat(notice["started_at"])
        row = pa.table({"status": ["failed"], "started_at": [started_at], "message": [_KILLED]})
        warehouse.publish(notice["run_id"], flow, [Result("runs", "", row)])
