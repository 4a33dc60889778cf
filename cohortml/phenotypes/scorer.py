"""What an executor does with a batch of charts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.drift.observation import OBSERVATION
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.evidence import find_evidence
from cohortml.phenotypes.default.label_free import beyond_concepts, predict_label_free
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.trained import TrainedModel, left_to_rule, or_rule
from cohortml.registry.state import State

_EVIDENCE = pa.struct(
    {"rank": pa.int32()}
    | dict.fromkeys(
        ("note_id", "passage", "concept", "status", "system", "code", "direction"), pa.string()
    )
)
SCORE = pa.schema(
    {
        "model_label": pa.string(),
        "probabilities": pa.list_(pa.float64()),
        # False where the code-only rule decided.
        "modelled": pa.bool_(),
        "fold": pa.int32(),
        "observation": pa.struct(OBSERVATION),
        "evidence": pa.list_(_EVIDENCE),
    }
)


class ChartScorer:
    """Takes charts with `rule_label` and `reviewed_label`.

    Without a trained model the concepts decide if `by_notes`, and otherwise the rule.
    """

    def __init__(self, phenotype: Phenotype, state: State | None, by_notes: bool) -> None:
        self._phenotype, self._by_notes = phenotype, by_notes
        self._model = None if state is None else TrainedModel.from_state(state)

    def __call__(self, batch: pa.RecordBatch) -> pa.Table:
        charts, names = Charts.from_arrow(batch), pa.array(self._phenotype.classes)
        classes = np.asarray(pc.index_in(batch["rule_label"], names), np.intp)
        folds, observation = np.full(len(batch), -1), pa.nulls(len(batch))
        if self._model is not None:
            charts = self._model.visible(charts)
            by_rule = left_to_rule(self._model.hides_codes, charts.patients["note_count"])
            prediction = self._model.crossfit.predict(charts)
            folds = self._model.crossfit.folds_of(batch["patient_id"].to_pylist())
            observation = self._model.baseline.observe(charts).to_struct_array().combine_chunks()
        else:
            # The evidence needs the same reading of the notes, so this costs little.
            prediction = predict_label_free(self._phenotype, charts)
            by_rule = beyond_concepts(self._phenotype, prediction.classes, classes)
            by_rule |= np.equal(charts.patients["note_count"], 0) | (not self._by_notes)
        prediction = or_rule(prediction, by_rule, classes)
        classes, probabilities = prediction.classes, prediction.probabilities
        labels = pc.coalesce(pc.index_in(batch["reviewed_label"], names), pa.array(classes, "i4"))
        evidence = find_evidence(self._phenotype, charts, np.asarray(labels, np.intp))
        return pa.table(
            {
                "model_label": names.take(classes),
                "probabilities": pa.FixedSizeListArray.from_arrays(
                    probabilities.ravel(), len(names)
                ),
                "modelled": ~by_rule,
                "fold": folds,
                "observation": observation,
                "evidence": _by_patient(evidence, batch["patient_id"]),
            }
        )


def _by_patient(evidence: pa.Table, patient_ids: pa.Array) -> pa.Array:
    owners = np.asarray(pc.index_in(evidence["patient_id"], patient_ids), np.intp)
    ordered = evidence.take(np.argsort(owners, kind="stable")).select(_EVIDENCE.names)
    offsets = np.r_[0, np.bincount(owners, minlength=len(patient_ids)).cumsum()]
    rows = ordered.cast(pa.schema(_EVIDENCE)).to_struct_array().combine_chunks()
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), rows)
