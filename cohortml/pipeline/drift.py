"""A phenotype's drift, and its alarms."""

from collections.abc import Iterable

import pyarrow as pa

from cohortml.drift.baseline import Baseline
from cohortml.drift.monitor import drift_rows
from cohortml.drift.volume import VOLUME_SIGNALS
from cohortml.engine.queries import run_sql
from cohortml.phenotypes.definition import Phenotype
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.stage import stage
from cohortml.warehouse.connect import Result


@stage("Counting records by site and day")
def count_daily_records(extract: Extract) -> pa.Table | None:
    """None for dates that were shifted patient by patient, which follow no calendar."""
    if extract.summary.shifted_dates:
        return None
    return extract.table(
        "daily", lambda r: run_sql("drift/daily", encounters=r.encounters, notes=r.note_index)
    )


@stage("{phenotype.name}: monitoring drift")
def monitor_drift(
    phenotype: Phenotype, daily: pa.Table | None, baseline: Baseline | None, cohort: pa.Table
) -> Result:
    rows = drift_rows(phenotype, daily, baseline, cohort) if daily else []
    return Result.of("drift", rows, phenotype.name)


def drift_alarms(results: Iterable[Result]) -> Result:
    batches = (batch for result in results if result.table == "drift" for batch in result.batches())
    alarms = {}
    for row in (row for batch in batches for row in batch.to_pylist() if row["alarm"]):
        # A site's volume is the same news for every phenotype.
        name = None if row["signal"] in VOLUME_SIGNALS else row["name"]
        message = f"{f'{name}, ' if name else ''}{row['signal']} at {row['site']}: {row['detail']}."
        alarms[message] = {"name": name, "site": row["site"], "message": message}
    return Result.of("alarms", list(alarms.values()), kind="drift")
