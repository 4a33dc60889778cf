"""Checking, before any label is used, that each review is still about the same person and chart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cohortml.review.comparison import ChartComparer, Review
from cohortml.review.earlier import Sighting
from cohortml.review.fingerprints import ChartRow, Fingerprint, Hashes
from cohortml.review.samples import SUPPLIED, Key, Tie

# These patients' charts. It leaves out a patient who is not in the source.
FetchCharts = Callable[[Sequence[str]], Iterable[ChartRow]]
# More reviews than both of these, lost in one run, are no ordinary deletions and merges.
FEW, SMALL_SHARE = 5, 0.05


@dataclass
class Checked:
    review: Review
    tie: Tie
    # Empty if nothing is known of whom the review is about.
    then: Fingerprint
    # None if the source has no such patient.
    now: Fingerprint | None = None
    gained_evidence: bool = False
    is_stranger: bool = False
    # All that is known is an index date shortly before this patient's birth.
    is_fetal: bool = False

    def start_afresh(self) -> None:
        self.tie, self.then, self.gained_evidence = Tie(self.tie.version), Fingerprint(), False


@dataclass
class Verification:
    """One run's check. Only reviews whose patient's records have changed are looked at."""

    comparer: ChartComparer
    reviews: Mapping[Key, Review]
    ties: Mapping[Key, Tie]
    stored: Callable[[Sequence[Key]], Mapping[Key, Fingerprint]]
    # They stand in for ties that were never made.
    sightings: Mapping[Key, Sighting]
    # False under --as-of, where a patient may be missing for not having come yet.
    whole_source: bool

    # What to store.
    results: dict[Key, tuple[Tie, Fingerprint]] = field(default_factory=dict)
    # What this check set aside, and what it outdated.
    lost: list[Key] = field(default_factory=list)
    outdated: list[Key] = field(default_factory=list)
    too_many_lost: bool = False

    def run(self, fetch: FetchCharts) -> None:
        checks = self._changed()
        self._read_charts(checks, fetch)
        self._follow_supplied_labels(checks)
        self._find_strangers(checks)
        gone = {k for k, c in checks.items() if c.is_stranger or (not c.now and self.whole_source)}
        self.lost = [k for k, check in checks.items() if k in gone and not check.tie.set_aside]
        self.too_many_lost = self._are_many(self.lost)
        merged = [] if self.too_many_lost else [checks[key].then for key in self.lost]
        merged += self._withdrawn_labels()
        for key, check in checks.items():
            self._conclude(key, check, key in gone, merged)

    def _known(self, keys: Sequence[Key]) -> dict[Key, Fingerprint]:
        sighted = {k: self.comparer.sighted(self.sightings[k]) for k in keys if k in self.sightings}
        return sighted | dict(self.stored([key for key in keys if key in self.ties]))

    def _changed(self) -> dict[Key, Checked]:
        due = {}
        for key, review in self.reviews.items():
            version, tie = self.comparer.version(key[1], review), self.ties.get(key)
            if tie is None or (tie.version != version if version else not tie.set_aside):
                due[key] = replace(tie or Tie(), version=version)
        known, checks = self._known(list(due)), {}
        for key, tie in due.items():
            check = checks[key] = Checked(self.reviews[key], tie, known.get(key, Fingerprint()))
            said = self.comparer.said(check.review)
            # A label that the source did not give before is about whoever has the id now.
            if any(check.then[kind] and check.then[kind] != said[kind] for kind in said):
                check.start_afresh()
        return checks

    def _read_charts(self, checks: Mapping[Key, Checked], fetch: FetchCharts) -> None:
        keys_of = defaultdict(list)
        for key in checks:
            keys_of[key[1]].append(key)
        for chart in fetch(list(keys_of)) if keys_of else ():
            keys = keys_of[chart["patient_id"]]
            # A registry's label is never outdated, nor is any by a part of the source, so the
            # chart's terms need not be found.
            is_review = self.whole_source and any(
                key[0] != SUPPLIED or checks[key].review.read for key in keys
            )
            now = (self.comparer.fingerprint if is_review else self.comparer.hasher.person)(chart)
            for key in keys:
                check = checks[key]
                check.now = Fingerprint(now | self.comparer.said(check.review))
                if key in self.sightings and key not in self.ties:
                    check.is_fetal = self.sightings[key].could_be_fetal(
                        chart["birth_date"], chart["sex"]
                    )
                if not (check.review.read and check.tie.version and self.whole_source):
                    continue
                check.gained_evidence = self._gained_evidence(key, check, chart, now)

    def _gained_evidence(self, key: Key, check: Checked, chart: ChartRow, now: Fingerprint) -> bool:
        if check.then["definition"]:
            return self.comparer.gained_evidence(chart, check.then, now, check.review)
        notes = self.sightings[key].notes if check.then and key in self.sightings else None
        return self.comparer.gained_evidence_since(chart, check.review, notes)

    def _follow_supplied_labels(self, checks: Mapping[Key, Checked]) -> None:
        """A `labels` table whose ids moved along with the extract's labels the right people."""
        doubtful = [
            (check, check.now)
            for key, check in checks.items()
            if key[0] == SUPPLIED and check.then and check.now
            if not check.then.is_surely_same_person(check.now)
        ]
        labelled: dict[tuple[Hashes, Hashes], list[Fingerprint]] = defaultdict(list)
        supplied = [key for key in {*self.ties, *self.sightings} if key[0] == SUPPLIED]
        for then in self._known(supplied if doubtful else []).values():
            labelled[then["labels"], then["index_date"]].append(then)
        for check, now in doubtful:
            if any(map(now.is_surely_same_person, labelled[now["labels"], now["index_date"]])):
                check.start_afresh()

    def _find_strangers(self, checks: Mapping[Key, Checked]) -> None:
        for check in checks.values():
            if check.now and not check.is_fetal:
                check.is_stranger = not check.then.is_same_person(check.now)
        moved = self._are_many(
            k for k, c in checks.items() if c.is_stranger and not c.tie.set_aside
        )
        for key, check in checks.items():
            is_new_label = key[0] == SUPPLIED and not check.then
            if check.now and (check.tie.set_aside or moved) and not is_new_label:
                check.is_stranger = not check.then.is_surely_same_person(check.now)

    def _are_many(self, keys: Iterable[Key]) -> bool:
        """Among this project's own reviews, or among the supplied labels."""
        lost = Counter(key[0] == SUPPLIED for key in keys)
        standing = Counter(
            key[0] == SUPPLIED for key in self.reviews if not self.ties.get(key, Tie()).set_aside
        )
        return any(
            count > max(FEW, SMALL_SHARE * standing[kind]) or count > max(2, standing[kind] / 2)
            for kind, count in lost.items()
        )

    def _withdrawn_labels(self) -> list[Fingerprint]:
        """Supplied labels that have just left the source, as one does when its id is merged."""
        keys = [key for key, tie in self.ties.items() if key not in self.reviews and tie.version]
        known = self._known(keys)
        self.results |= {key: (replace(self.ties[key], version=""), known[key]) for key in keys}
        return [] if self._are_many(keys) else list(known.values())

    def _conclude(self, key: Key, check: Checked, gone: bool, merged: list[Fingerprint]) -> None:
        tie, then, now = replace(check.tie, set_aside=gone), check.then, check.now
        if gone or not now:
            self.results[key] = tie, then
            return
        took_in = then and any(m.is_merged_into(now) and not m.is_merged_into(then) for m in merged)
        if check.review.read and not tie.outdated and (check.gained_evidence or took_in):
            tie = replace(tie, outdated=True)
            self.outdated.append(key)
        # An unread chart keeps the fingerprint of what its reviewer will be shown, and the source
        # may hold no notes of a patient who is no candidate.
        waits = key[0] != SUPPLIED and not check.review.read and then["definition"]
        # A note that is missing tonight is no news when it comes back.
        if missing := (then["notes"] | then["missing_notes"]) - now["notes"]:
            now = Fingerprint(now, missing_notes=missing)
        self.results[key] = tie, then if waits or (then and not tie.version) else now
