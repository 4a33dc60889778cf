"""From all that reviewers have said about a chart to one verdict."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from cohortml.phenotypes.definition import UNDECIDED

FIRST, SECOND, FINAL = READINGS = ("first", "second", "final")
DECIDED, DISPUTED, PENDING = "decided", "disputed", "pending"
STATUSES = (DECIDED, *UNDECIDED, DISPUTED, PENDING)


def reviewer_key(name: str) -> str:
    """A reviewer's name without case, spaces or punctuation; empty if there is none."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return "".join(sign for sign in name if unicodedata.category(sign)[0] in "LMN")


@dataclass(frozen=True)
class Answer:
    patient_id: str
    # A class, or one of UNDECIDED.
    label: str
    sample_id: str | None
    # A `final` reading adjudicates a disagreement.
    reading: str
    reviewer: str = ""
    comment: str = ""
    # The abstraction fields that were filled in.
    fields: dict[str, str] = field(default_factory=dict)
    seconds: float | None = field(default=None, compare=False)
    # UTC. The store sets it.
    reviewed_at: datetime | None = field(default=None, compare=False)

    @property
    def key(self) -> tuple[str, str]:
        return self.sample_id or "", self.patient_id

    @cached_property
    def who(self) -> str:
        return reviewer_key(self.reviewer)

    def replaces(self, earlier: "Answer") -> bool:
        """A reviewer's own correction. A name that is added later makes no second reviewer."""
        repeated = self.label == earlier.label and not (self.who and earlier.who)
        same = self.who == earlier.who or repeated or self.reading == FINAL
        return self.reading == earlier.reading and same


@dataclass
class Chart:
    """A patient's answers: each reviewer's latest, and what that reviewer said first."""

    latest: list[Answer] = field(default_factory=list)
    original: list[Answer] = field(default_factory=list)

    def replaced_by(self, answer: Answer) -> Answer | None:
        # Of several that it could replace, the one under the very same name.
        named_first = sorted(self.latest, key=lambda earlier: earlier.who != answer.who)
        return next(filter(answer.replaces, named_first), None)

    def holds(self, answer: Answer) -> bool:
        return any(answer.replaces(a) and answer.label == a.label for a in self.latest)

    def needs_name(self, answer: Answer) -> bool:
        """Whether it might be a correction, and might be another reviewer's opinion."""
        read = any(earlier.reading == answer.reading for earlier in self.latest)
        return read and not answer.who and not self.holds(answer)

    def add(self, answer: Answer) -> None:
        if earlier := self.replaced_by(answer):
            self.latest[self.latest.index(earlier)] = answer
        else:
            self.latest.append(answer)
            self.original.append(answer)

    @property
    def verdict(self) -> str:
        """A class, or a status other than DECIDED."""
        final = [answer for answer in self.latest if answer.reading == FINAL]
        labels = {answer.label for answer in final or self.latest}
        if len(labels) > 1:
            # One reviewer's failure to find the chart does not contradict another who read it.
            labels.discard("unavailable")
        return labels.pop() if len(labels) == 1 else DISPUTED

    @property
    def independent_labels(self) -> list[str]:
        """What agreement is measured on: answers from before any discussion or correction."""
        named = {answer.reading for answer in self.latest if answer.who}
        readings = [
            first
            for first, latest in zip(self.original, self.latest, strict=True)
            if first.reading != FINAL and first.label != "unavailable"
            # An unnamed answer is kept beside a named one only where they differ.
            if latest.who or latest.reading not in named
        ]
        readings.sort(key=lambda answer: (answer.reading, answer.who))
        return [answer.label for answer in readings]


def by_patient(answers: Iterable[Answer]) -> dict[str, Chart]:
    charts: dict[str, Chart] = {}
    for answer in answers:
        charts.setdefault(answer.patient_id, Chart()).add(answer)
    return charts
