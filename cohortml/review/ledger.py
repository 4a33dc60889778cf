"""One phenotype's reviews as they stand: which answers count, and which readings are due."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cohortml.phenotypes.definition import UNDECIDED
from cohortml.review.answers import DISPUTED, FINAL, FIRST, SECOND, Answer, Chart, by_patient
from cohortml.review.samples import Key, Sample, Tie

# The share of a sample that gets a second reading whatever its answers. It keeps the second
# reviewer from knowing that the first differed from the model, and agreement is measured on it.
SPOT_CHECKS = 0.1


@dataclass(frozen=True)
class Ledger:
    samples: Sequence[Sample] = ()
    # Every answer ever given, oldest first.
    answers: Sequence[Answer] = ()
    ties: Mapping[Key, Tie] = field(default_factory=dict)
    # The charts of every batch of second readings, with the agreeing ones that were mixed in.
    batched: frozenset[str] = frozenset()

    def tie(self, key: Key) -> Tie:
        return self.ties.get(key) or Tie()

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """By patient, the answers that are neither outdated nor set aside."""
        return by_patient(answer for answer in self.answers if self.tie(answer.key).holds)

    @cached_property
    def drawn(self) -> dict[str, Key]:
        """Every chart that was ever asked for, by its id, in the samples' random order."""
        return {
            chart: (sample.sample_id, patient)
            for sample in self.samples
            for chart, patient in sample.charts().items()
        }

    @cached_property
    def asked(self) -> dict[str, Key]:
        """Those of `drawn` that stand. A patient who was drawn twice has the later id."""
        latest = {key[1]: chart for chart, key in self.drawn.items() if self.tie(key).holds}
        return {chart: key for chart, key in self.drawn.items() if latest.get(key[1]) == chart}

    @cached_property
    def due(self) -> dict[str, str]:
        """The reading that each chart of `asked` waits for next, if any."""
        readings = {chart: self._next_reading(chart) for chart in self.asked}
        return {chart: reading for chart, reading in readings.items() if reading}

    def waiting_for(self, reading: str) -> dict[str, Key]:
        return {chart: self.asked[chart] for chart, due in self.due.items() if due == reading}

    @cached_property
    def doubled(self) -> set[Key]:
        """The charts that a draw's `--double` chose."""
        return {(s.sample_id, p) for s in self.samples for p in s.charts(readings=2).values()}

    def independent_labels(self, charts: Mapping[str, Chart]) -> Iterable[list[str]]:
        """Less the charts that were read again for differing from the model, and so disagree.

        Outdated readings count beside the standing `charts`, since both were of the same notes.
        """
        chosen = {
            answer.key
            for answer in self.answers
            if answer.reading == SECOND
            and self.tie(answer.key).prediction
            and not (answer.key in self.doubled or answer.key in self._spot_checks)
        }
        outdated = defaultdict[Key, Chart](Chart)
        for answer in self.answers:
            if self.tie(answer.key).outdated and not self.tie(answer.key).set_aside:
                outdated[answer.key].add(answer)
        return (
            chart.independent_labels
            for chart in (*charts.values(), *outdated.values())
            if chosen.isdisjoint(answer.key for answer in chart.original)
        )

    def _next_reading(self, chart_id: str) -> str | None:
        key = self.asked[chart_id]
        chart = self.charts.get(key[1])
        if chart is None:
            return FIRST
        if chart.verdict == DISPUTED:
            return FINAL
        (answer, *others), prediction = chart.latest, self.tie(key).prediction
        if others or answer.reading == FINAL:
            return None
        if answer.reading == SECOND:
            return FIRST
        if prediction and answer.label != "unavailable":
            differs = answer.label not in (prediction, *UNDECIDED)
            if differs or key in self._spot_checks or chart_id in self.batched:
                return SECOND
        return SECOND if key in self.doubled else None

    @cached_property
    def _spot_checks(self) -> set[Key]:
        chosen: set[Key] = set()
        for sample in self.samples:
            keys = [(sample.sample_id, patient) for patient in sample.charts().values()]
            keys.sort(key=lambda key: hashlib.sha256(" ".join(key).encode()).digest())
            chosen.update(keys[: math.ceil(SPOT_CHECKS * len(keys))])
        return chosen
