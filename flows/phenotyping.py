"""Classifying one phenotype's candidates, and staging all that follows from it."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from cohortml.drift.baseline import Baseline
from cohortml.engine.queries import materialise
from cohortml.engine.scoring import Scoring, remember, score_changed
from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored
from cohortml.estimation.observed import ALWAYS, observed_time
from cohortml.flows.accuracy import choose_reference, stage_beside_rule
from cohortml.flows.drift import daily_records, stage_drift
from cohortml.flows.estimates import stage_counts
from cohortml.flows.study import Study, with_columns
from cohortml.flows.tracking import run_step
from cohortml.phenotypes import cohort
from cohortml.phenotypes.candidates import chart_rows
from cohortml.phenotypes.scorer import SCORE, ChartScorer
from cohortml.phenotypes.trained import left_to_rule
from cohortml.registry.state import State
from cohortml.registry.versions import Version
from cohortml.runtime.errors import SettingsError, TooFewLabelsError
from cohortml.runtime.progress import say


def classify(study: Study) -> None:
    job, name = study.job, study.phenotype.name
    version = _current_model(study)
    state = version.state() if version else None
    scored = run_step(
        f"{name}: classifying {len(study.candidates):,} candidates",
        lambda: _score(study, version, state),
    )

    def estimate() -> None:
        _stage_cohort(study, scored, version)
        _stage_accuracy(study, scored, version, bool(state and state["hides_codes"]))
        records = study.records
        denominators = records.denominators.toArrow()
        daily, observed = daily_records(records), ALWAYS
        if daily and job.data_through:
            observed = observed_time(study.phenotype, daily, job.data_through)
        shifted = records.shifted_dates
        stage_counts(job, study.phenotype, scored, study.gathered, denominators, shifted, observed)
        baseline = Baseline.from_state(state["baseline"]) if state else None
        stage_drift(job, records, study.phenotype, baseline, scored)

    run_step(f"{name}: estimating accuracy, counts and drift", estimate)


def _current_model(study: Study) -> Version | None:
    job, phenotype, name = study.job, study.phenotype, study.phenotype.name
    version = job.registry.current(name)
    if version is None:
        try:
            study.teaching.check_enough(study.settings.min_labels)
            study.teaching.check_representative()
        except TooFewLabelsError as error:
            validated = pc.sum(study.gathered.labels["weight"]).as_py()
            caveat = "" if validated else ", and is unvalidated"
            job.note(f"{name}: the cohort follows the code-only rule{caveat}. {error}")
            return None
        if job.as_of is not None:
            job.note(f"{name}: no model yet, and an --as-of run trains none: using the code rule.")
            return None
        from cohortml.flows.training import Trial

        return Trial(study).register(study.settings.model)[0]
    trained_under = type(phenotype).model_validate(version.definition())
    if trained_under.classes != phenotype.classes:
        raise SettingsError(
            f"The classes of {name} have changed since {version.version} was trained. "
            f"Run `cohortml train {name} --promote`."
        )
    if trained_under != phenotype:
        job.note(
            f"{name}: {version.version} was trained under an earlier definition, and reads notes "
            f"by it. `cohortml train {name} --promote` brings it up to date."
        )
    return version


def _score(study: Study, version: Version | None, state: State | None) -> pa.Table:
    """The candidates, with their scores, `reviewed_label`, `label`, `in_frame`, `modelled`."""
    job, name = study.job, study.phenotype.name
    reviewed = study.gathered.labels.select(["patient_id", "label"])
    reviewed = reviewed.rename_columns({"label": "reviewed_label"})
    frame = study.frame.join(study.in_spark(reviewed), "patient_id", "left").select(
        "patient_id",
        "index_date",
        "site",
        "age_days",
        "rule_label",
        "reviewed_label",
        "records_hash",
    )
    model = version and f"{version.version} {version.created_at}"
    scorer = partial(ChartScorer, study.phenotype, state)
    folder, memory = study.folder / "scores", job.project.state / "scores" / name
    scores = score_changed(
        frame,
        lambda changed: chart_rows(frame.join(changed, "patient_id", "semi"), study.records),
        Scoring("patient_id", scorer, SCORE, f"{study.phenotype.digest} {model}"),
        folder,
        memory,
    )
    evidence = scores.select(F.lit(name).alias("phenotype"), "patient_id", F.inline("evidence"))
    materialise(evidence, study.folder / "evidence")
    job.stage("cohort_evidence", study.folder / "evidence", name)

    narrow = pq.read_table(folder, columns=[c for c in scores.columns if c != "evidence"])
    if unchanged := len(narrow) - (pc.sum(narrow["fresh"]).as_py() or 0):
        say(f"{name}: {unchanged:,} unchanged charts kept their scores.")
    if job.as_of is None:
        remember(folder, memory)
    scored = with_columns(with_columns(study.candidates, narrow), reviewed)
    label = pc.coalesce(scored["reviewed_label"], scored["model_label"])
    in_frame = pa.array(study.gathered.in_frame, pa.bool_())
    scored = scored.append_column("label", label).append_column("in_frame", in_frame)
    by_rule = left_to_rule(state["hides_codes"], scored["note_count"]) if state else True
    return scored.append_column("modelled", pa.array(~np.full(len(scored), by_rule)))


def _stage_cohort(study: Study, scored: pa.Table, version: Version | None) -> None:
    job, phenotype, name = study.job, study.phenotype, study.phenotype.name
    rows = cohort.cohort_rows(phenotype, scored, version.version if version else None)
    job.stage("cohort", rows, name)
    modelled = scored.filter(scored["modelled"])
    job.stage("cohort_probabilities", cohort.probability_rows(phenotype, modelled), name)
    attrition = cohort.attrition_rows(phenotype, *study.records.patient_counts, study.coded)
    job.stage("attrition", attrition, name)
    if job.as_of is None:
        before = rows.slice(0, 0)
        if job.warehouse.has_results():
            query = f"select {', '.join(cohort.COMPARED)} from cohort where phenotype = $1"
            before = job.warehouse.query(query, [name]).read_all()
        job.stage("cohort_changes", changes := cohort.change_rows(phenotype, before, rows), name)
        if share := cohort.share_lost(before, changes):
            job.alarm(
                f"{name}: {share:.0%} of the last run's candidates are gone. Check that the "
                "extract is whole and that its ids are unchanged."
            )


def _stage_accuracy(
    study: Study, scored: pa.Table, version: Version | None, hides_codes: bool
) -> None:
    reference, models = choose_reference(study, hides_codes), []
    if version:
        rows = with_columns(reference.rows, scored)
        classes = class_indices(study.phenotype, rows["model_label"])
        probabilities = cohort.probability_matrix(study.phenotype, rows)
        folds = np.asarray(rows["fold"], np.intp)
        models.append(Scored(version.model, version.version, True, classes, probabilities, folds))
    stage_beside_rule(study, reference, models, rule_is_current=version is None)
