"""Stopping when the source has lost what the last accepted run saw."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.continuity.accepted import Accepted, Profile
from cohortml.continuity.cohorts import cohort_losses, cohort_profile, fewer_candidates
from cohortml.continuity.losses import ROWS, Loss, is_gross
from cohortml.continuity.passages import lost_passages
from cohortml.continuity.profile import profile_of
from cohortml.databases.sql import read_sql
from cohortml.pipeline.candidates import Candidates
from cohortml.pipeline.extract import Extract
from cohortml.pipeline.stage import stage
from cohortml.quality.findings import Finding
from cohortml.quality.validated import Records
from cohortml.records.schema import TABLES
from cohortml.report.results import last_run, read_rows
from cohortml.review.store import ReviewStore
from cohortml.runtime.errors import DataError
from cohortml.warehouse.connect import Result, Warehouse

ACCEPTED = "accepted-source.zip"
_MOST_LINES = 12


@stage("Comparing the source with the last accepted run")
def compare_source(
    extract: Extract, state: Path, warehouse: Warehouse, accept: bool = False, counts: bool = False
) -> tuple[Accepted, list[Loss]]:
    """What to keep if the run is published, and the losses that `accept` let through.

    `counts` says that the job will publish corrected counts.
    """
    profile = Profile(_counts_of(extract), extract.summary.filters)
    accepted = Accepted.load(state / ACCEPTED)
    if accepted.marks:
        losses = accepted.losses(profile)
    else:
        losses = _losses_of_totals(extract.summary.findings, extract.summary.filters, warehouse)
    if not accepted.can_judge("notes", profile) and warehouse.has_results():
        quoted = warehouse.query(read_sql("continuity/passages")).read_all()
        losses += lost_passages(quoted, extract.whole)
    let_through = _stop_unless(accept, _unexcused(losses, profile, state, counts))
    return accepted.after(profile, {loss.name for loss in losses}), let_through


def _counts_of(extract: Extract) -> dict[str, pd.DataFrame]:
    def build(folder: Path) -> None:
        for table, counts in profile_of(extract.whole).items():
            counts.to_parquet(folder / table)

    folder = extract.derived("profile", build)
    return {table: pd.read_parquet(folder / table) for table in TABLES}


def foreseen_losses(records: Records, filters: dict[str, str], state: Path) -> list[str]:
    """For `check`, which asks no warehouse: the lines of the error that a run would give."""
    if not (accepted := Accepted.load(state / ACCEPTED)).marks:
        return []
    profile = Profile(profile_of(records), filters)
    losses = _unexcused(accepted.losses(profile), profile, state, True)
    return _lines(losses) if losses else []


def _unexcused(losses: list[Loss], profile: Profile, state: Path, counts: bool) -> list[Loss]:
    """A supplied sample may give way, as a whole, to the project's own review."""
    if profile.counts["labels"].empty and (
        not counts or ReviewStore(state / "reviews").replaces_supplied_labels()
    ):
        return [loss for loss in losses if loss.name != "labels"]
    return losses


@stage("{candidates.phenotype.name}: comparing the candidates with the last run's")
def compare_candidates(
    candidates: Candidates, state: Path, warehouse: Warehouse, accept: bool
) -> tuple[Callable[[], None], list[Loss]]:
    """What to do if the run is published, and the losses that `accept` let through."""
    phenotype = candidates.phenotype
    path = state / f"accepted-candidates-{phenotype.name}.zip"
    accepted = Accepted.load(path)
    profile = cohort_profile(phenotype.name, phenotype.digest, candidates.rows)
    losses = _losses_since_last_run(candidates, warehouse) or fewer_candidates(accepted, profile)
    kept = accepted.after(profile, {loss.name for loss in losses})
    return partial(kept.save, path), _stop_unless(accept, losses)


def _losses_since_last_run(candidates: Candidates, warehouse: Warehouse) -> list[Loss]:
    phenotype = candidates.phenotype
    query = "select patient_id, site, note_count, definition_hash from cohort where phenotype = $1"
    before = warehouse.has_results() and warehouse.query(query, [phenotype.name]).read_all()
    if not before:
        return []
    if before["definition_hash"][0].as_py() != phenotype.digest:
        # Those who have left the cohort but not the source may have left by the new definition.
        left = ~pc.field("patient_id").isin(candidates.rows["patient_id"].combine_chunks())
        gone = pc.field("patient_id").isin(before.filter(left)["patient_id"].combine_chunks())
        patients = candidates.extract.folder / "checked" / "patients"
        known = pq.read_table(patients, columns=["patient_id"], filters=gone & pc.field("kept"))
        explained = known["patient_id"].combine_chunks()
        before = before.filter(~pc.field("patient_id").isin(explained))
    return cohort_losses(phenotype.name, before, candidates.rows)


def accepted_alarms(losses: Sequence[Loss]) -> Result:
    rows = [
        {"name": loss.name, "site": loss.site, "message": f"{loss}, which was accepted."}
        for loss in losses
    ]
    return Result.of("alarms", rows, kind="accepted_change")


def _losses_of_totals(
    findings: Sequence[Finding], filters: dict[str, str], warehouse: Warehouse
) -> list[Loss]:
    """Without a profile, as after an upgrade, the warehouse still knows each table's size."""
    if not (run := last_run(warehouse)):
        return []
    rows = read_rows(
        warehouse, read_sql("report/of_run").format(table="data_quality"), run["run_id"]
    )
    before = {r["table_name"]: r["rows_checked"] for r in rows if r["rule"] == "bad_row_share"}
    now = {f.table_name: f.rows_checked for f in findings if f.rule == "bad_row_share"}
    return [
        Loss(name, ROWS, size, now.get(name, 0))
        for name, size in before.items()
        if name not in filters and is_gross(size, now.get(name, 0))
    ]


def _stop_unless(accept: bool, losses: list[Loss]) -> list[Loss]:
    if accept or not losses:
        return losses
    raise DataError("\n".join(_lines(losses)))


def _lines(losses: list[Loss]) -> list[str]:
    more = len(losses) - _MOST_LINES
    return [
        "The source has lost records since the last accepted run; the last results stay.",
        *(f"  {loss}" for loss in losses[:_MOST_LINES]),
        *[f"  and {more:,} more"] * (more > 0),
        "Check that the extract is whole and that its ids are unchanged. If the change is meant, "
        "start `cohortml run --accept-changes` once.",
    ]
