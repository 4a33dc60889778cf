"""What each job does to a phenotype's reviews: verify them, and ask again for what is void."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import PENDING
from cohortml.review.chart_files import ChartFiles
from cohortml.review.comparison import ChartComparer, Review, own_reviews, supplied_reviews
from cohortml.review.earlier import Sighting, sightings_of_samples, sightings_of_supplied
from cohortml.review.fingerprints import Fingerprint, Hasher
from cohortml.review.folder import ReviewFolder
from cohortml.review.labels import ReferenceLabels, reference_labels
from cohortml.review.ledger import Ledger
from cohortml.review.lost import (
    give_up_samples,
    lost_answers,
    lost_samples,
    published_samples,
    require_samples,
)
from cohortml.review.samples import SUPPLIED, Key, Sample, Tie, follow_up_sample
from cohortml.review.store import ReviewStore
from cohortml.review.supplied import supplied_rows
from cohortml.review.verification import FetchCharts, Verification
from cohortml.runtime.errors import DataError
from cohortml.runtime.progress import warn
from cohortml.warehouse.base import Warehouse


@dataclass
class Upkeep:
    project_dir: Path
    phenotype: Phenotype
    candidates: pa.Table
    fetch: FetchCharts

    def __post_init__(self) -> None:
        self.store = ReviewStore(self.project_dir / "state/reviews")
        self._files = ChartFiles(self.project_dir / "state")

    def reference_labels(
        self, supplied: pa.Table, warehouse: Warehouse, *, accept_changes: bool, as_of: bool
    ) -> ReferenceLabels:
        """An --as-of job sees part of the source, so it checks all it can and stores nothing."""

        def labels(ledger: Ledger) -> ReferenceLabels:
            found = reference_labels(self.phenotype, supplied, ledger, self.candidates)
            return found._replace(accepted_changes=tuple(accepted))

        accepted = self._require_store(supplied, warehouse, accept_changes and not as_of)
        ledger = self.store.read(self.phenotype.name)
        if not (ledger.samples or len(supplied)):
            return labels(ledger)
        check = self._verify(supplied, ledger, warehouse, as_of)
        accepted += self._report(check, accept_changes)
        if as_of:
            aside = dict.fromkeys(check.lost, Tie(set_aside=True))
            return labels(replace(ledger, ties={**ledger.ties, **aside}))
        with self.store.transaction() as reviews:
            for key, (tie, fingerprint) in check.results.items():
                reviews.set_tie(self.phenotype.name, key, tie, fingerprint)
            # With the answers that were verified, and none that has come since.
            ledger = replace(ledger, ties=reviews.ties(self.phenotype.name))
        reference = labels(ledger)
        self._ask_again(reference)
        self.keep_charts()
        return reference

    def add_sample(self, sample: Sample) -> None:
        """Store the sample, tied to the charts that its reviewers will be shown."""
        comparer, ties = self._comparer(), {}
        chart_ids = {patient: chart for chart, patient in sample.charts().items()}
        rows = self.fetch(list(chart_ids)) if chart_ids else ()
        for row in rows:
            tie = Tie(comparer.version(row["patient_id"], Review(read=False)))
            ties[sample.sample_id, row["patient_id"]] = tie, comparer.fingerprint(row)
        with self.store.transaction() as reviews:
            if sample.sample_id in {other.sample_id for other in reviews.samples()}:
                return  # Another job has just asked for the same charts.
            reviews.add_sample(sample)
            for key, (tie, fingerprint) in ties.items():
                reviews.set_tie(sample.phenotype, key, tie, fingerprint)
        for row in rows:
            self._files.write(chart_ids[row["patient_id"]], row)

    def keep_charts(self) -> None:
        """Have a file for every chart that may be opened, and for no other."""
        ledger = self.store.read(self.phenotype.name, frames=False)
        self._files.remove(
            chart for chart, key in ledger.drawn.items() if not ledger.tie(key).holds
        )
        missing = defaultdict(list)
        for chart, key in ledger.drawn.items():
            if ledger.tie(key).holds and chart not in self._files:
                missing[key[1]].append(chart)
        for row in self.fetch(list(missing)) if missing else ():
            for chart in missing[row["patient_id"]]:
                self._files.write(chart, row)

    def _require_store(self, supplied: pa.Table, warehouse: Warehouse, accept: bool) -> list[str]:
        published = published_samples(warehouse, self.phenotype.name)
        # The source's labels may come from another project's samples.
        if foreign := published & set(supplied["sample_id"].to_pylist()):
            give_up_samples(self.store, foreign - set(lost_samples(self.project_dir)))
        if accept and (lost := lost_samples(self.project_dir, published)):
            give_up_samples(self.store, lost)
            return [f"The reviews of {', '.join(lost)} are lost, and the run went on without them."]
        require_samples(self.project_dir, published)
        if not (count := lost_answers(self.store, warehouse, self.phenotype.name)):
            return []
        if accept:
            return [f"Reviewers' answers are lost, and the run went on without them: {count:,}."]
        raise DataError(
            f"{self.store.path} is an older copy: it lacks {count:,} of the answers that the last "
            "run used. Restore that file from your latest backup, or import their worksheets "
            "again. If they are lost for good, `cohortml run --accept-changes` goes on."
        )

    def _comparer(self) -> ChartComparer:
        with self.store.transaction() as reviews:
            hasher = Hasher(str(reviews.get("salt")))
        return ChartComparer(self.phenotype, hasher, self.candidates)

    def _verify(
        self, supplied: pa.Table, ledger: Ledger, warehouse: Warehouse, as_of: bool
    ) -> Verification:
        name, comparer = self.phenotype.name, self._comparer()
        reviews = own_reviews(ledger)
        untied = {key[0] for key in reviews if key not in ledger.ties}
        sightings: dict[Key, Sighting] = sightings_of_samples(
            [s for s in ledger.samples if s.sample_id in untied],
            warehouse,
            self.project_dir / "review",
        )
        tied = {patient for sample_id, patient in ledger.ties if sample_id == SUPPLIED}
        if len(supplied) and not tied:
            sightings |= sightings_of_supplied(name, warehouse)
        watched = {*comparer.places, *tied, *(patient for _, patient in sightings)}
        reviews |= supplied_reviews(supplied_rows(supplied, watched, ledger))

        def stored(keys: Sequence[Key]) -> dict[Key, Fingerprint]:
            with self.store.transaction() as store:
                return {key: store.fingerprint(name, key) for key in keys}

        check = Verification(comparer, reviews, ledger.ties, stored, sightings, not as_of)
        check.run(self.fetch)
        return check

    def _report(self, check: Verification, accept: bool) -> list[str]:
        """It stops the job, or gives back the change that was accepted, if many are lost."""
        name = self.phenotype.name
        # A chart that was put up for a new reading has several reviews.
        gone, reviewed = ({patient for _, patient in keys} for keys in (check.lost, check.reviews))
        lost = (
            f"{name}: {len(gone):,} of {len(reviewed):,} reviewed patient ids are gone, "
            "or now belong to other people."
        )
        if check.too_many_lost and not accept:
            raise DataError(
                f"{lost} Export the ids as they were. If they cannot be restored, "
                "`cohortml run --accept-changes` sets those reviews aside."
            )
        if check.lost and not check.too_many_lost:
            warn(f"{lost} Their reviews are set aside.")
        if check.outdated:
            warn(f"{name}: reviews outdated by new evidence or a merge: {len(check.outdated):,}.")
        return [f"{lost} Their reviews are set aside."] * check.too_many_lost

    def _ask_again(self, reference: ReferenceLabels) -> None:
        ledger = self.store.read(self.phenotype.name, frames=False)
        asked = {patient for _, patient in ledger.asked.values()}
        patients = [
            row["patient_id"]
            for row in reference.labels.to_pylist()
            if row["status"] == PENDING and row["patient_id"] not in asked
            if row["outdated"] or row["drawn"]
        ]
        if patients:
            # In their samples' random order, so that a half-finished follow-up can be used.
            order = {key[1]: at for at, key in enumerate(ledger.drawn.values())}
            patients.sort(key=lambda p: (order.get(p, -1), hashlib.sha256(p.encode()).digest()))
            sample = follow_up_sample(self.phenotype.name, len(ledger.samples) + 1, patients)
            self.add_sample(sample)
            ReviewFolder(self.project_dir, self.phenotype).sample(sample)
            warn(
                f"{self.phenotype.name}: charts put up for a new reading as {sample.sample_id}: "
                f"{len(patients):,}. They are in the review page, and in review/{sample.sample_id}."
            )
