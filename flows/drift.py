"""Staging a phenotype's drift, and raising its alarms."""

from functools import lru_cache

import pyarrow as pa
from pyspark.sql import DataFrame

from cohortml.drift.baseline import Baseline
from cohortml.drift.monitor import drift_rows
from cohortml.drift.volume import VOLUME_SIGNALS
from cohortml.engine.queries import run_sql
from cohortml.flows.job import Job
from cohortml.phenotypes.definition import Phenotype
from cohortml.quality.validated import Records


def stage_drift(
    job: Job, records: Records, phenotype: Phenotype, baseline: Baseline | None, cohort: pa.Table
) -> None:
    daily = daily_records(records)
    rows = drift_rows(phenotype, daily, baseline, cohort) if daily else []
    job.stage("drift", rows, phenotype.name)
    for row in rows:
        if row["alarm"]:
            # A site's volume is the same news for every phenotype.
            about = "" if row["signal"] in VOLUME_SIGNALS else f"{row['name']}, "
            job.alarm(f"{about}{row['signal']} at {row['site']}: {row['detail']}.")


def daily_records(records: Records) -> pa.Table | None:
    """None for dates that were shifted patient by patient, which follow no calendar."""
    return None if records.shifted_dates else _daily(records.encounters, records.note_index)


@lru_cache(maxsize=1)
def _daily(encounters: DataFrame, notes: DataFrame) -> pa.Table:
    """Counted once for all of a run's phenotypes."""
    return run_sql("drift/daily", encounters=encounters, notes=notes).toArrow()
