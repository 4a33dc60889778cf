"""Monitoring an outcome's current model as labels mature, and its alarms."""

from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame

from cohortml.engine.queries import run_sql
from cohortml.outcomes.data.encounters import VIEWS
from cohortml.outcomes.evaluation.monitoring import Cell, monitoring_rows, standing_alarms
from cohortml.pipeline.outcomes.stays import Stays
from cohortml.pipeline.stage import stage
from cohortml.registry.versions import Version
from cohortml.runtime.errors import TooFewLabelsError
from cohortml.runtime.progress import note
from cohortml.warehouse.connect import Result

# Until most stays of its day have ended, those that have are the short ones.
DAYS_FOR_STAYS_TO_END = 30


@stage("{version.name}: monitoring performance")
def monitor_outcome(stays: Stays, version: Version, risks: DataFrame) -> list[Result]:
    name, ensembles = version.name, version.state()["model"]["blends"]
    try:
        labels = stays.labels()
    except TooFewLabelsError as error:
        note(f"Not monitored: {error}")
        return monitoring_results(name, version.version, [])
    has_calendar = not stays.records.shifted_dates
    waits = has_calendar and stays.outcome.label.event == "death_in_hospital"
    values: dict[str, Any] = {
        "has_calendar": has_calendar,
        "data_through": stays.data_through,
        "days_to_mature": DAYS_FOR_STAYS_TO_END if waits else None,
        "trained_on": datetime.fromisoformat(version.created_at).date(),
        **{view: ensembles[view]["threshold"] if view in ensembles else None for view in VIEWS},
    }
    sums = run_sql(
        "outcomes/monitoring", values, risks=risks, eligible=stays.eligible, labels=labels
    )
    cells = [Cell(**row) for row in sums.toArrow().to_pylist()]
    return monitoring_results(name, version.version, cells)


def monitoring_results(name: str, version: str, cells: list[Cell]) -> list[Result]:
    rows = sorted(monitoring_rows(cells), key=lambda r: (r["view_name"], r["period"], r["site"]))
    alarms = []
    for row in standing_alarms(rows):
        site = None if row["site"] == "all" else row["site"]
        place = f"{row['view_name']} view at {site or 'all sites'} in {row['period']}"
        alarms.append({"site": site, "message": f"{name}, {place}: {row['detail']}."})
    return [
        Result.of("outcome_monitoring", rows, name, outcome=name, model_version=version),
        Result.of("alarms", alarms, kind="decay", name=name),
    ]
