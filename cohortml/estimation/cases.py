"""One phenotype's candidates and reviews, fitted once for all of its counts and rates."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from cohortml.estimation.classes import UNDECIDED_CLASS, Indices, class_indices, side_members
from cohortml.estimation.eras import coding_changes
from cohortml.estimation.intervals import Floats
from cohortml.estimation.recalibration import Covariates
from cohortml.estimation.small_area import CaseRisks, KnownCases
from cohortml.estimation.strata import filled
from cohortml.estimation.totals import Corrector, Review
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.stratifiers import STANDARD, Stratifiers

# A stratifier's rarer values share one random effect.
MOST_EFFECTS = 200
# Past this share of undecided charts and newcomers, no allowance for them can be trusted.
MOST_UNSPOKEN = 0.4
MISMATCH = (
    "Doubtful: the inclusion probabilities belong to a cohort of another size. If it has grown, "
    "give each label's reviewed_at, and draw another sample"
)
UNSPOKEN = (
    "Doubtful: too many of these patients could not have been drawn, or their charts are "
    "undecided. Only the worst-case bounds hold until more are reviewed"
)


class Cases:
    """`probabilities` and `review` have an entry for each row of `cohort`.

    `left_out` has the year of last contact of each patient who qualified only before the period.
    """

    def __init__(
        self,
        phenotype: Phenotype,
        cohort: pa.Table,
        probabilities: Floats,
        review: Review,
        by: Stratifiers = STANDARD,
        shifted_dates: bool = False,
        left_out: Sequence[int] = (),
    ) -> None:
        self.phenotype, self.cohort, self.by = phenotype, cohort, by
        self.shifted_dates, self.left_out = shifted_dates, np.sort(left_out)
        self.members = side_members(phenotype)
        self.direct = Corrector(probabilities, self.members, review)
        self.whole = self.direct.totals(np.arange(len(cohort)))
        self.has_sample = bool(review.weights.any())
        # The weights estimate the size of the frame, which is known.
        gap = abs(review.weights.sum() - review.in_frame.sum())
        self._weights_fit = gap <= 4 * np.sqrt(review.variance_weights.sum()) + 0.02 * len(cohort)
        # None without a reviewed probability sample.
        self.corrected: CaseRisks | None = None
        if self.whole and self.has_sample:
            arguments = self.members, self.direct.review, self.whole, self._covariates()
            self.corrected = CaseRisks(probabilities, *arguments)

    @cached_property
    def coded(self) -> KnownCases:
        return KnownCases(self.members[class_indices(self.phenotype, self.cohort["rule_label"])])

    def doubts(self, groups: sparse.csr_array) -> list[str | None]:
        """For each row of `groups`: why its corrected count cannot be trusted, if it cannot."""
        if self.corrected is None or not self._weights_fit:
            return [MISMATCH if self.corrected else None] * groups.shape[0]
        unspoken = self.corrected.unspoken
        # A recent year may hold newcomers alone, and lean on a sample of the years before it.
        thin = groups @ unspoken > MOST_UNSPOKEN * groups.sum(axis=1)
        return [UNSPOKEN if cell and unspoken.mean() > MOST_UNSPOKEN else None for cell in thin]

    def _covariates(self) -> Covariates:
        cohort = self.cohort
        years = np.asarray(pc.year(cohort["index_date"]).fill_null(0)) * (not self.shifted_dates)
        names = filled(cohort, (*self.by.of_accuracy, "rule_label"))
        others = [_numbered(cohort[name]) for name in names if name != "site"]
        others.append(np.asarray(cohort["note_count"]).clip(0, 1).astype(np.intp))
        distinct, years = np.unique(years, return_inverse=True)
        changes = coding_changes(self.phenotype)
        return Covariates(
            years,
            _numbered(cohort["site"]),
            [factor for factor in others if np.ptp(factor)],
            np.isin(distinct, [day.year + later for day in changes for later in (0, 1)]),
        )


def _numbered(column: pa.ChunkedArray) -> Indices:
    """From 0 for the commonest value."""
    encoded = column.cast(pa.string()).fill_null("unknown").combine_chunks().dictionary_encode()
    codes = np.asarray(encoded.indices, np.intp)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return ranks.clip(max=MOST_EFFECTS)[codes]


def align_review(phenotype: Phenotype, cohort: pa.Table, reviewed: pa.Table) -> Review:
    """Spread the reference labels over the rows of `cohort`, which has `in_frame`."""
    labels = reviewed.take(pc.index_in(cohort["patient_id"], reviewed["patient_id"]))
    weights, variance_weights = (
        np.asarray(labels[name].fill_null(0), np.float64) for name in ("weight", "variance_weight")
    )
    # Not the charts from a worksheet's unused end: those that were filled in may be the easy ones.
    targeted = pc.and_not(pc.equal(labels["origin"], "targeted"), labels["drawn"]).fill_null(False)
    usable = (weights > 0) | np.asarray(targeted, bool)
    classes = np.where(usable, class_indices(phenotype, labels["label"]), UNDECIDED_CLASS)
    return Review(classes, weights, variance_weights, np.asarray(cohort["in_frame"], bool))
