"""A chart as a reviewer sees it: its distinct passages first, and its notes behind them.

Nothing here looks at a mention's status or at the class that a concept points to, which would
betray the model's answer.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import pyarrow as pa

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.evidence import is_specialists
from cohortml.review.passages import Excerpt, Span, excerpts, split_at
from cohortml.text.mentions.finder import MentionFinder

# The digest shows this share of a chart's words, within these limits. The rest is folded away.
SHARE, FEWEST_WORDS, MOST_WORDS = 0.02, 500, 2000
# The most passages that are listed when folded, or for a search.
MOST_LISTED = 300
_BESIDE = 25


@dataclass(frozen=True)
class Note:
    # Its place in the chart, from 1.
    number: int
    note_id: str
    written_on: str | None
    kind: str
    is_specialists: bool
    text: str
    terms: Sequence[Span]

    @cached_property
    def words(self) -> int:
        return len(self.text.split())

    def marked(self, spans: Sequence[Span] | None = None) -> Iterable[tuple[int | None, str]]:
        """Its text in pieces. A term, or one of `spans`, comes with the place where it starts."""
        at = 0
        for index, piece in enumerate(split_at(self.text, self.terms if spans is None else spans)):
            yield at if index % 2 else None, piece
            at += len(piece)

    def hits(self, query: str) -> list[Span]:
        """Case, and the spaces and line breaks between words, do not matter."""
        words = r"\s+".join(map(re.escape, query.split()))
        return [found.span() for found in re.finditer(words, self.text, re.I)] if words else []


@dataclass
class Passage:
    """A sentence where it first stands, and how often it stands in the chart."""

    note: Note
    excerpt: Excerpt
    last_written_on: str | None
    copies: int = 1

    @property
    def words(self) -> int:
        return len(f"{self.excerpt.heading} {''.join(self.excerpt.pieces)}".split())


class ChartView:
    def __init__(self, phenotype: Phenotype, finder: MentionFinder, chart: Mapping[str, Any]):
        self.patient_id, self.site = chart["patient_id"], chart["site"]
        self.index_date, self.age_days = chart["index_date"], chart["age_days"]
        found = finder.find(pa.array([note["text"] for note in chart["notes"]], pa.string()))
        terms: list[list[Span]] = [[] for _ in chart["notes"]]
        for at, start, end in zip(
            found.note.tolist(), found.start.tolist(), found.end.tolist(), strict=True
        ):
            terms[at].append((start, end))
        rows = sorted(
            zip(chart["notes"], terms, strict=True),
            key=lambda row: (
                str(row[0]["written_on"] or ""),
                not is_specialists(phenotype, row[0]),
            ),
        )
        self.notes = [
            Note(
                number,
                note["note_id"],
                note["written_on"] and str(note["written_on"]),
                _kind(note),
                is_specialists(phenotype, note),
                note["text"],
                spans,
            )
            for number, (note, spans) in enumerate(rows, start=1)
        ]
        self.words = sum(note.words for note in self.notes)
        passages = _distinct((note, note.terms) for note in self.notes)
        self.digest, folded = _within_budget(passages, self.words)
        self.folded, self.unlisted = folded[-MOST_LISTED:], max(len(folded) - MOST_LISTED, 0)

    def search(self, query: str) -> list[Passage]:
        """At most one more than MOST_LISTED."""
        return _distinct(((note, note.hits(query)) for note in self.notes), MOST_LISTED + 1)


def _kind(note: Mapping[str, Any]) -> str:
    known = [v for v in (note["note_type"], note["specialty"]) if v not in (None, "unknown")]
    return (
        ", ".join(dict.fromkeys(known))
        .replace("history_physical", "history and physical")
        .replace("_", " ")
    )


def _distinct(notes: Iterable[tuple[Note, Sequence[Span]]], most: int = -1) -> list[Passage]:
    """In time order. A specialist's words are never hidden as a copy of someone else's."""
    passages: dict[tuple[str, ...], Passage] = {}
    for note, spans in notes:
        for excerpt in excerpts(note.text, spans, note.terms):
            text = " ".join(re.findall(r"\w+|[?+<>]", "".join(excerpt.pieces).casefold()))
            key = excerpt.heading.casefold(), text
            own = (*key, "specialist") if note.is_specialists else key
            if first := passages.get(own) or passages.get((*key, "specialist")):
                first.copies, first.last_written_on = first.copies + 1, note.written_on
            elif len(passages) == most:
                return list(passages.values())
            else:
                passages[own] = Passage(note, excerpt, note.written_on)
    return list(passages.values())


def _within_budget(passages: list[Passage], words: int) -> tuple[list[Passage], list[Passage]]:
    """Those to show and those to fold. Specialists' are kept first, and then the latest."""
    repeats = set(_rephrased(passages))
    ranked = sorted(
        (at for at in range(len(passages)) if at not in repeats),
        key=lambda at: (not passages[at].note.is_specialists, -at),
    )
    budget = min(max(SHARE * words, FEWEST_WORDS), MOST_WORDS)
    totals = accumulate(passages[at].words for at in ranked)
    shown = {at for at, total in zip(ranked, totals, strict=True) if total <= budget}
    return (
        [passage for at, passage in enumerate(passages) if at in shown],
        [passage for at, passage in enumerate(passages) if at not in shown],
    )


def _rephrased(passages: list[Passage]) -> Iterable[int]:
    """Generalists' passages that put no new word around terms that were copied forward."""
    around: dict[str, set[str]] = {}
    for at, passage in enumerate(passages):
        before, *terms, after = passage.excerpt.pieces
        words = set(
            re.findall(r"[^\W\d]+|\?", f"{passage.excerpt.heading} {before} {after}".lower())
        )
        # A number beside a term may be its size. One further off is an age or a date.
        words.update(re.findall(r"\d+", f"{before[-_BESIDE:]} {after[:_BESIDE]}"))
        known = around.setdefault("".join(terms).lower(), set())
        if words and words <= known and not passage.note.is_specialists:
            yield at
        known |= words
