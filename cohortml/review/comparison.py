"""Comparing a chart as it is now with the fingerprint of the chart that was reviewed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pyarrow as pa

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.earlier import Sighting
from cohortml.review.evidence import EvidenceReader
from cohortml.review.fingerprints import ChartRow, Fingerprint, Hasher
from cohortml.review.ledger import Ledger
from cohortml.review.samples import SUPPLIED, Key
from cohortml.review.supplied import Row
from cohortml.runtime.build import build_hash

_VERSION = ("records_hash", "age_days", "sex", "index_date")


@dataclass(frozen=True)
class Review:
    """A chart that was asked for, or a patient's rows in the source's `labels` table."""

    # Whether there is a reading that new evidence could outdate. A registry's label is none.
    read: bool
    read_on: date | None = None
    # What a supplied label says, and when it was given.
    labels: frozenset[str] = frozenset()
    times: frozenset[str] = frozenset()
    # The answer that stands: a class, or why there is none.
    verdict: str | None = None


def own_reviews(ledger: Ledger) -> dict[Key, Review]:
    answered = {answer.key for answer in ledger.answers}
    drawn_on = {s.sample_id: s.drawn_at and s.drawn_at.date() for s in ledger.samples}
    verdicts = {patient: chart.verdict for patient, chart in ledger.charts.items()}
    return {
        key: Review(key in answered, drawn_on[key[0]], verdict=verdicts.get(key[1]))
        for key in ledger.drawn.values()
    }


def supplied_reviews(rows: Sequence[Row]) -> dict[Key, Review]:
    by_patient = defaultdict(list)
    for row in rows:
        by_patient[row["patient_id"]].append(row)
    reviews = {}
    for patient, own in by_patient.items():
        times = [row["reviewed_at"] for row in own]
        reviews[SUPPLIED, patient] = Review(
            read=any(row["origin"] != "registry" for row in own),
            read_on=max(times).date() if all(times) else None,
            labels=frozenset(row["label"] for row in own),
            times=frozenset(str(time) for time in times if time),
            verdict=own[-1]["label"],
        )
    return reviews


class ChartComparer:
    def __init__(self, phenotype: Phenotype, hasher: Hasher, candidates: pa.Table) -> None:
        self.phenotype, self.hasher = phenotype, hasher
        # New software, like a new definition, can read the same records differently.
        self._digest = f"{phenotype.digest} {build_hash()}"
        self._candidates = candidates.select(["rule_label", *_VERSION])
        self.places = {p: at for at, p in enumerate(candidates["patient_id"].to_pylist())}

    @cached_property
    def _reader(self) -> EvidenceReader:
        return EvidenceReader(self.phenotype)

    def _candidate(self, patient: str) -> dict[str, object]:
        at = self.places.get(patient)
        return {} if at is None else self._candidates.slice(at, 1).to_pylist()[0]

    def version(self, patient: str, review: Review) -> str:
        """Empty for a patient who is no candidate, and so has no hash of their records."""
        facts = self._candidate(patient)
        said = review.read, sorted(review.labels), sorted(review.times)
        return f"{self.hasher.one((self._digest, facts, said)):x}" if facts else ""

    def fingerprint(self, chart: ChartRow) -> Fingerprint:
        rule = self._candidate(chart["patient_id"]).get("rule_label")
        evidence = self.hasher.fingerprint(
            findings=self._reader.findings(chart["notes"]), rule=[rule], definition=[self._digest]
        )
        return Fingerprint(self.hasher.person(chart) | evidence)

    def said(self, review: Review) -> Fingerprint:
        return self.hasher.fingerprint(labels=review.labels, times=review.times)

    def sighted(self, sighting: Sighting) -> Fingerprint:
        days, sex, labels = [sighting.index_date], [sighting.sex], [sighting.label]
        return self.hasher.fingerprint(coded_days=days, index_date=days, sex=sex, labels=labels)

    def gained_evidence(
        self, chart: ChartRow, then: Fingerprint, now: Fingerprint, review: Review
    ) -> bool:
        is_read_alike = then["definition"] == now["definition"]
        if is_read_alike and then["rule"] and now["rule"] and then["rule"] != now["rule"]:
            return True
        known = then["notes"] | then["missing_notes"]
        hashes = [self.hasher.one(note["text"]) for note in chart["notes"]]
        unknown = list(dict.fromkeys(one for one in hashes if one not in known))
        # For each note that has gone, one of the earliest unknown ones may be its new form.
        added = set(unknown[len(then["notes"] - now["notes"]) :])
        seen = [one not in added for one in hashes]
        # An amended note is news too, if the stored findings can show that it says more.
        news = self._news(chart, [one in known for one in hashes] if is_read_alike else seen)
        return bool(news - then["findings"]) or self._is_overruled(chart, seen, review)

    def gained_evidence_since(self, chart: ChartRow, review: Review, notes: int | None) -> bool:
        """For a review that was never tied: all that is known is its date, or how many notes."""
        day = review.read_on
        # A chart that was read before it began shows that the source's dates are shifted.
        if day is None or (chart["index_date"] or day) > day:
            day = date.max
        seen = [
            (note["written_on"] or day) <= day and (notes is None or at < notes)
            for at, note in enumerate(chart["notes"])
        ]
        return bool(self._news(chart, seen)) or self._is_overruled(chart, seen, review)

    def _is_overruled(self, chart: ChartRow, seen: Sequence[bool], review: Review) -> bool:
        new = [note for note, was in zip(chart["notes"], seen, strict=True) if not was]
        return bool(new) and self._reader.overrules(new, review.verdict)

    def _news(self, chart: ChartRow, seen: Sequence[bool]) -> frozenset[int]:
        """Today's finder reads the old notes too, so that a change of software is no news."""
        if all(seen):
            return frozenset()
        old, new = (
            self._reader.findings(
                [n for n, s in zip(chart["notes"], seen, strict=True) if s == was]
            )
            for was in (True, False)
        )
        return frozenset(map(self.hasher.one, new - old))
