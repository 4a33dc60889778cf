"""Recording a run that died before it could publish its own failure."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from cohortml.runtime.tracking import current_tracker
from cohortml.warehouse.connect import Result, Warehouse

_DIED = "The run was killed, or lost the warehouse, before it published."


class RunMarker:
    """Says that a flow's run has begun and is not yet in `runs`. Use with the flow's lock held."""

    def __init__(self, work: Path, flow: str) -> None:
        self._path, self._flow = work / f"{flow}.json", flow

    def post(self, run_id: str, started_at: datetime, warehouse: Warehouse) -> None:
        # A run may have been killed as it wrote its marker.
        with suppress(FileNotFoundError, ValueError):
            self._record(json.loads(self._path.read_text()), warehouse)
        flow_run = current_tracker().flow_run_id
        marker = {"run_id": run_id, "started_at": started_at.isoformat(), "flow_run": flow_run}
        self._path.write_text(json.dumps(marker))

    def withdraw(self) -> None:
        self._path.unlink()

    def _record(self, dead: dict[str, str], warehouse: Warehouse) -> None:
        tracker = current_tracker()
        # A flow run that is tried again keeps its id, and is alive.
        if dead["flow_run"] not in (None, tracker.flow_run_id):
            tracker.mark_crashed(dead["flow_run"], _DIED)
        known = "select 1 from runs where run_id = $1"
        if not (warehouse.has_results() and warehouse.query(known, [dead["run_id"]]).read_all()):
            started_at = datetime.fromisoformat(dead["started_at"])
            row = {"status": "failed", "started_at": started_at, "message": _DIED}
            warehouse.publish(dead["run_id"], self._flow, [Result.of("runs", [row])])
