"""Which labels a model learns from, and which of them stand for the target population."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.crossfit import FOLDS, patient_keys
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.runtime.errors import TooFewLabelsError

# Fewer patients than this cannot calibrate a model on their own.
_LEAST_TARGET = 20


def code_labels(candidates: pa.Table, reviewed: pa.Table, most: int) -> pa.Table:
    """A repeatable sample of the candidates whom codes label and no review has looked at.

    Only those with notes: with the label's codes hidden, the others are uninformative.
    """
    seen = reviewed.filter(pc.field("status") != "pending")["patient_id"].combine_chunks()
    coded = candidates.filter(
        pc.field("code_label").is_valid() & ~pc.field("patient_id").isin(seen)
    )
    coded = coded.filter(pc.field("note_count") > 0)
    order = np.argsort(patient_keys(coded["patient_id"].to_pylist(), salt="codes"))
    chosen = coded.take(np.sort(order[:most]))
    return pa.table({"patient_id": chosen["patient_id"], "label": chosen["code_label"]})


@dataclass(frozen=True)
class TrainingLabels:
    phenotype: Phenotype
    # patient_id, label, origin (`codes` too) and the design weight.
    rows: pa.Table

    @classmethod
    def of(
        cls,
        phenotype: Phenotype,
        settings: PhenotypeSettings,
        candidates: pa.Table,
        reviewed: pa.Table,
    ) -> Self:
        source = settings.labels or phenotype.labels.source
        rows = reviewed.filter(pc.field("label").is_valid())
        rows = rows.select(["patient_id", "label", "origin", "weight"])
        if source == "codes":
            rows = rows.slice(0, 0)
        if source != "review":
            coded = code_labels(candidates, reviewed, settings.max_code_labels)
            coded = coded.append_column("origin", pa.repeat("codes", len(coded)))
            coded = coded.append_column("weight", pa.repeat(0.0, len(coded)))
            rows = pa.concat_tables([rows, coded])
        return cls(phenotype, rows)

    @property
    def from_codes(self) -> pa.Table:
        return self.rows.filter(pc.field("origin") == "codes")

    def check_enough(self, least: int) -> None:
        counts = np.bincount(self._classes(self.rows), minlength=len(self.phenotype.classes))
        if counts.sum() < least or (counts >= FOLDS).sum() < 2:
            have = ", ".join(
                f"{n} {c}" for c, n in zip(self.phenotype.classes, counts, strict=True)
            )
            raise TooFewLabelsError(
                f"Too few labels to train {self.phenotype.name}: there are {have}. It takes "
                f"{least}, with at least {FOLDS} in each of two classes. Get them with "
                f"`cohortml review draw {self.phenotype.name} -n 200`, or supply a labels table."
            )

    def check_representative(self) -> None:
        """For a model that nobody asked for by name, and that would become current at once."""
        others = len(self.rows.filter(pc.field("origin") != "registry"))
        if others < _LEAST_TARGET:
            name = self.phenotype.name
            raise TooFewLabelsError(
                f"Nearly all labels of {name} are a registry's, whose patients are unlike other "
                f"candidates. Review some with `cohortml review draw {name} -n 200`, or insist "
                f"with `cohortml train {name}`."
            )

    def labels_of(self, patient_ids: pa.ChunkedArray) -> Labels:
        rows = self.rows.take(pc.index_in(patient_ids, self.rows["patient_id"]))
        # The best stand-in for the target population that is large enough.
        choices = (
            np.asarray(rows["weight"]),
            np.asarray(pc.not_equal(rows["origin"], "registry"), float),
        )
        large = (weights for weights in choices if np.count_nonzero(weights) >= _LEAST_TARGET)
        return Labels(self._classes(rows), next(large, np.ones(len(rows))))

    def _classes(self, rows: pa.Table) -> np.ndarray:
        return np.asarray(pc.index_in(rows["label"], pa.array(self.phenotype.classes)), np.intp)
