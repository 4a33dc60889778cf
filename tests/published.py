"""A run's aggregate tables for a made-up cohort, by the product's own estimators but without Spark."""

from collections import defaultdict
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.config.project import Project
from cohortml.disclosure.release import protect
from cohortml.disclosure.rounding import Rounding
from cohortml.estimation.classes import class_indices
from cohortml.estimation.comparison import Scored
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.pipeline.accuracy import accuracy_tables
from cohortml.pipeline.stores import warehouse_of
from cohortml.warehouse.connect import Result
from cohortml.warehouse.schema import declared_tables
from tests.cohorts import CHD, estimates, gather, labels_of, make_cohort

SITES = {"east": 0.5, "west": 0.3, "north": 0.16, "island": 0.04}


def make_patients(size, seed=0, sampled=0.4, sites=SITES, model=True, **options):
    """Candidates, of whom those with `sampled` true are a simple random sample."""
    rng = np.random.default_rng([seed, 1])
    cohort = make_cohort(size, seed, **options)
    columns = {
        "site": rng.choice(list(sites), size, p=list(sites.values())),
        "rule_label": rng.choice(["asd", "no_chd"], size, p=[0.85, 0.15]),
        "sampled": rng.random(size) < sampled,
    }
    if not model:
        columns["model_label"] = columns["rule_label"]
        columns["probabilities"] = (
            np.equal.outer(columns["rule_label"], CHD.classes).astype(float).tolist()
        )
    cohort = with_values(cohort, **columns)
    return with_values(
        cohort, label=pc.if_else(cohort["sampled"], cohort["truth"], cohort["model_label"])
    )


def with_values(table, **columns):
    return pa.table({name: table[name] for name in table.column_names} | columns)


def results_of(
    patients,
    model=True,
    denominators=(),
    run_id="run-1",
    inclusion=None,
    reference="review",
    **options,
):
    """Every declared table, as lists of rows. `inclusion` has each patient's chance of being drawn."""
    staged = defaultdict(list)
    rows = np.flatnonzero(patients["sampled"])
    labels = labels_of(patients, rows)
    if inclusion is not None:
        labels = [
            label | {"inclusion_probability": inclusion[row]}
            for label, row in zip(labels, rows, strict=True)
        ]
    gathered = gather(patients, Path("no-reviews-here"), labels)
    staged |= estimates(patients, gathered, denominators, **options)

    charts, folds = patients.take(rows), np.arange(len(rows)) % 5
    reviewed = with_values(
        charts, **{name: gathered.labels[name] for name in gathered.labels.column_names}
    )
    rule = class_indices(CHD, charts["rule_label"])
    models = [Scored("codes", None, not model, rule, np.eye(3)[rule], folds)]
    if model:
        called = class_indices(CHD, charts["model_label"])
        models.append(Scored("default", "v1", True, called, probability_matrix(CHD, charts), folds))
    for result in accuracy_tables(CHD, reviewed, models, reference):
        staged[result.table] += result.rows.to_pylist()

    steps = {"Patients in the source": 4 * len(patients) + 3, "Candidates": len(patients)}
    staged["attrition"] = [
        {"phenotype": CHD.name, "step_number": number, "step": step, "patients": count}
        for number, (step, count) in enumerate(steps.items(), 1)
    ]
    staged["runs"] = [
        {
            "status": "completed",
            "finished_at": datetime.now(),
            "data_through": date(2019, 12, 31),
            "version": "1",
            "definition_hash": "0",
        }
    ]
    return {
        name: [
            {"run_id": run_id} | dict.fromkeys(table.arrow_schema.names) | row
            for row in staged[name]
        ]
        for name, table in declared_tables().items()
    }


def make_project(folder, settings=""):
    (folder / "cohortml.toml").write_text(f'{settings}\n[source]\nlocation = "source"\n')
    return Project.open(folder)


def publish(project, tables):
    results = [
        Result(name, "", pa.Table.from_pylist(rows, declared_tables()[name].arrow_schema))
        for name, rows in tables.items()
    ]
    warehouse_of(project).publish(tables["runs"][0]["run_id"], "surveillance", results)


def release_of(tables, seed=0, redact_up_to=10):
    protected = protect(tables, [CHD.name], Rounding(redact_up_to, str(seed).encode()))
    return {name: table.to_pylist() for name, table in protected.items()}
