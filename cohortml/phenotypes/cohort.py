"""The published tables of one phenotype's candidates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.definition import Phenotype

_AS_THEY_ARE = (
    *("patient_id", "label", "model_label", "rule_label", "isolated", "note_count"),
    *("index_date", "site", "age_group", "sex", "race", "ethnicity", "review_outdated"),
    *("found_by", "birth_date", "death_date", "last_seen"),
)
COMPARED = ("patient_id", "label", "basis", "model_version", "definition_hash")


def probability_matrix(phenotype: Phenotype, scored: pa.Table) -> np.ndarray:
    return np.asarray(pc.list_flatten(scored["probabilities"])).reshape(-1, len(phenotype.classes))


def cohort_rows(
    phenotype: Phenotype, scored: pa.Table, version: str | None, attributes: tuple[str, ...] = ()
) -> pa.Table:
    size, modelled = len(scored), np.asarray(scored["modelled"], bool)
    classes = np.asarray(pc.index_in(scored["model_label"], pa.array(phenotype.classes)), np.intp)
    probability = probability_matrix(phenotype, scored)[np.arange(size), classes]
    unreviewed = pc.if_else(modelled, "model" if version else "notes", "codes")
    return pa.table(
        {name: scored[name] for name in _AS_THEY_ARE + attributes}
        | {
            "phenotype": pa.repeat(phenotype.name, size),
            "basis": pc.if_else(scored["reviewed_label"].is_valid(), "review", unreviewed),
            "probability": pa.array(probability, mask=~modelled),
            "model_version": pa.repeat(pa.scalar(version, pa.string()), size),
            "definition_hash": pa.repeat(phenotype.digest, size),
        }
    )


def probability_rows(phenotype: Phenotype, scored: pa.Table) -> pa.Table:
    patients, classes = np.indices((len(scored), len(phenotype.classes))).reshape(2, -1)
    return pa.table(
        {
            "phenotype": pa.repeat(phenotype.name, len(patients)),
            "patient_id": scored["patient_id"].take(patients),
            "label": pa.array(phenotype.classes).take(classes),
            "probability": probability_matrix(phenotype, scored).ravel(),
        }
    )


def change_rows(phenotype: Phenotype, before: pa.Table, now: pa.Table, upgraded: bool) -> pa.Table:
    """Who entered, left or changed class, and the first of the possible causes that applies.

    `upgraded` says that another build of cohortml made `before`.
    """
    now = now.select(COMPARED)
    before = before.select(COMPARED).cast(now.schema)
    redefined = len(before) > 0 and before["definition_hash"][0].as_py() != phenotype.digest
    # The setting `model` has moved the cohort between the code-only rule and the concepts.
    by_notes = {"notes" in rows["basis"].unique().to_pylist() for rows in (before, now)}
    switched = len(by_notes) > 1 and not (upgraded or redefined)
    both = now.join(before, "patient_id", join_type="full outer", right_suffix="_before")

    def differs(column: str) -> pa.ChunkedArray:
        return pc.not_equal(both[column].fill_null(""), both[f"{column}_before"].fill_null(""))

    both = both.filter(differs("label"))
    stayed = np.asarray(pc.and_(both["label"].is_valid(), both["label_before"].is_valid()))
    reviewed = [np.asarray(both[c].fill_null("")) == "review" for c in ("basis", "basis_before")]
    retrained = np.asarray(differs("model_version")) | switched
    # A model reads notes by the definition that it was trained under, whatever today's says.
    by_rule = np.asarray(both["basis"].fill_null("")) != "model"
    causes = {
        "review": stayed & (reviewed[0] | reviewed[1]),
        "model": stayed & retrained,
        "definition": redefined & (by_rule | ~stayed | (not upgraded)),
        "software": stayed & upgraded,
    }
    cause = np.select(list(causes.values()), list(causes), "records")
    return pa.table(
        {
            "phenotype": pa.repeat(phenotype.name, len(both)),
            "patient_id": both["patient_id"],
            "previous_label": both["label_before"],
            "label": both["label"],
            "cause": pa.array(cause, pa.string()),
        }
    )
