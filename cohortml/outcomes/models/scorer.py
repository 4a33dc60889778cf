"""Risks for a batch of encounters: the part of `run` that executors do."""

import numpy as np
import pyarrow as pa

from cohortml.outcomes.data.encounters import TEST_FOLD, VIEWS, Encounters
from cohortml.outcomes.models.explanation import risk_factors
from cohortml.outcomes.models.model import OutcomeModel
from cohortml.registry.state import State

SCORE = pa.schema(
    [
        *((view, pa.float64()) for view in VIEWS),
        *((f"{view}_factors", pa.string()) for view in VIEWS),
        ("unseen_codes", pa.int32()),
        ("in_training", pa.bool_()),
        ("in_test_fold", pa.bool_()),
    ]
)


class EncounterScorer:
    def __init__(self, state: State, max_words: int) -> None:
        self._model, self._max_words = OutcomeModel.from_state(state), max_words
        self._known = set(self._model.codes)

    def __call__(self, batch: pa.RecordBatch) -> pa.Table:
        encounters = Encounters.read(pa.Table.from_batches([batch]), self._max_words)
        risks, absent = self._model.risks(encounters), np.full(len(encounters), np.nan)
        factors = risk_factors(self._model, encounters)
        columns = [
            *(pa.array(risks.get(view, absent), from_pandas=True) for view in VIEWS),
            *(factors.get(view, [None] * len(encounters)) for view in VIEWS),
            encounters.count_codes(set(encounters.code_names) - self._known),
            np.isin(encounters.keys, self._model.labelled),
            encounters.folds == TEST_FOLD,
        ]
        return pa.table(columns, schema=SCORE)
