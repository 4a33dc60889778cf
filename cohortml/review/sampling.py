"""Drawing charts for review."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices, class_indices
from cohortml.estimation.intervals import Floats, Mask
from cohortml.estimation.precision import predicted_margins
from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import PENDING
from cohortml.review.frame import FEWEST_LABELS, Frame, claimed_errors, expected_errors
from cohortml.review.labels import ReferenceLabels
from cohortml.review.samples import MEMBERS, Sample, name_sample
from cohortml.runtime.errors import SettingsError


class Sampler:
    """`cohort` has patient_id, site and note_count, and `probabilities` a row for each of its.

    With `within`, the frame is those patients alone, and the sample says nothing of the others.
    """

    def __init__(
        self,
        phenotype: Phenotype,
        cohort: pa.Table,
        probabilities: Floats,
        reference: ReferenceLabels,
        within: Mask | None = None,
    ) -> None:
        found = pc.index_in(cohort["patient_id"], reference.labels["patient_id"])
        labels = reference.labels.take(found)
        classes = class_indices(phenotype, labels["label"])
        weights = np.asarray(labels["weight"].fill_null(0))
        errors = expected_errors(probabilities, classes, weights)
        undecided = classes == UNDECIDED_CLASS
        read = weights * np.asarray(pc.not_equal(labels["status"], PENDING).fill_null(False))
        self._undecided_share = float(read @ undecided / read.sum()) if read.any() else None

        rows = np.arange(len(cohort)) if within is None else np.flatnonzero(within)
        cohort, labels = cohort.take(rows), labels.take(rows)
        self._phenotype, self._cohort, self._probabilities = phenotype, cohort, probabilities[rows]
        # Until labels show how good the model is, only the forecast takes it at its word.
        is_unchecked = (~undecided).sum() < FEWEST_LABELS
        self._claimed = claimed_errors(self._probabilities) if is_unchecked else None
        self._asked_before = np.asarray(found.is_valid())[rows]
        self.frame = Frame(
            errors=errors[rows],
            predicted=np.array(phenotype.classes)[self._probabilities.argmax(axis=1)],
            has_notes=np.asarray(cohort["note_count"]) > 0,
            sites=np.unique(cohort["site"].fill_null("").to_numpy(), return_inverse=True)[1],
            earlier=np.asarray(labels["drawn"].fill_null(False)),
            used=weights[rows] > 0,
            labelled=~undecided[rows],
            in_frame=reference.in_frame[rows],
        )

    def __len__(self) -> int:
        return len(self._cohort)

    def margins(self, charts: int) -> dict[str, float]:
        """How far each class's interval to quote should reach with this many more charts."""
        frame = self.frame if self._claimed is None else replace(self.frame, errors=self._claimed)
        return self._margins(frame, charts)

    def worst_margin(self, charts: int) -> float | None:
        """With a useless model. None unless `margins` has to take the model at its word."""
        return None if self._claimed is None else max(self._margins(self.frame, charts).values())

    def _margins(self, frame: Frame, charts: int) -> dict[str, float]:
        sampling = frame.margins(self.frame.allocate(charts))
        margins = predicted_margins(sampling, len(self), self._undecided_share)
        return dict(zip(self._phenotype.classes, margins.tolist(), strict=True))

    def draw(self, charts: int, *, targeted: bool, double: float, seed: int, number: int) -> Sample:
        """The phenotype's `number`th draw. A share `double` of its charts is read twice."""
        rng = np.random.default_rng([seed, number])
        size = self._cohort.num_rows
        names, chance = np.full(size, None), np.zeros(size)
        if (self._asked_before if targeted else self.frame.earlier).all():
            raise SettingsError(
                f"No {self._phenotype.name} candidate is left to draw. "
                "`cohortml review status` shows what is still to be read."
            )
        if targeted:
            drawn = rng.permutation(self._most_instructive(rng)[:charts])
        else:
            strata = self.frame.allocate(charts)
            chance, drawn = self.frame.draw(strata, rng)
            for stratum in strata:
                names[stratum.rows] = stratum.name
        position, readings = np.zeros((2, size), int)
        position[drawn] = np.arange(len(drawn)) + 1
        asked = drawn[~self.frame.labelled[drawn]]
        readings[asked] = 1
        readings[rng.choice(asked, math.ceil(round(double * len(asked), 6)), replace=False)] = 2
        members = pa.table(
            [
                self._cohort["patient_id"],
                pa.array(names, pa.string()),
                pa.array(chance, mask=chance == 0),
                pa.array(position, mask=position == 0),
                pa.array(readings, mask=position == 0),
            ],
            schema=MEMBERS,
        )
        return Sample(
            name_sample(
                self._phenotype.name, number, members["patient_id"].take(drawn).to_pylist()
            ),
            self._phenotype.name,
            "targeted" if targeted else "random",
            seed,
            members.take(drawn) if targeted else members,
        )

    def _most_instructive(self, rng: np.random.Generator) -> Indices:
        """The closest calls first, spread over sites and classes. A chart without notes is last."""
        rows = rng.permutation(np.flatnonzero(~self._asked_before))
        ranked = np.sort(self._probabilities[rows], axis=1)
        worth: Floats = 1.01 - (ranked[:, -1] - ranked[:, -2])
        kinds = np.char.add(self.frame.predicted[rows], self.frame.sites[rows].astype(str))
        for kind in np.unique(kinds):
            alike = np.flatnonzero(kinds == kind)
            best_first = alike[np.argsort(-worth[alike], kind="stable")]
            worth[best_first] /= np.sqrt(np.arange(len(alike)) + 1)
        return rows[np.lexsort((-worth, ~self.frame.has_notes[rows]))]
