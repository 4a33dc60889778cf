"""One pass over the notes, which all folds, fold models and the evidence then share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.concepts import Concept, Specialists
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import BYTES_AT_A_TIME, finder_of
from cohortml.text.compiled import compiled
from cohortml.text.mentions.finder import Scan
from cohortml.text.mentions.status import NoteSection
from cohortml.text.tokens import Tokenizer, Tokens

# A mention counts for less if the classifier's confidence in it is lower than this.
SURE = 0.8
MENTION = pa.schema(
    {
        "concept": pa.int32(),
        "status": pa.uint8(),
        "context": pa.uint8(),
        "size": pa.uint8(),
        "is_acquired": pa.bool_(),
        "confidence": pa.float32(),
        "source": pa.uint8(),
        "in_conclusion": pa.bool_(),
        # Rises with time, within a chart.
        "note": pa.int32(),
        # The patient's, when the note was written. NaN if unknown.
        "age_days": pa.float32(),
        "note_id": pa.string(),
        "sentence": pa.string(),
        # How many bytes into the sentence the term starts.
        "place": pa.int32(),
    }
)


class Source(IntEnum):
    """From the most reliable to the least."""

    REPORT = 0
    SPECIALIST = 1
    GENERALIST = 2
    HISTORY = 3
    PROBLEM_LIST = 4


# The best that a section can be, whoever wrote the note.
_SECTION_SOURCE = np.full(len(NoteSection), Source.REPORT)
_SECTION_SOURCE[[NoteSection.HISTORY, NoteSection.INDICATION]] = Source.HISTORY
_SECTION_SOURCE[NoteSection.PROBLEM_LIST] = Source.PROBLEM_LIST


@dataclass(frozen=True, eq=False, repr=False)
class ChartText:
    """What charts say, each copied-forward sentence once."""

    # Chart i has the mentions from starts[i] up to stops[i], in the order of writing.
    all_mentions: pa.Table
    starts: Rows
    stops: Rows
    # The words of sentences with a mention, and of all others.
    near: Tokens
    far: Tokens

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Rows) -> Self:
        starts, stops = self.starts[rows], self.stops[rows]
        return type(self)(
            self.all_mentions, starts, stops, self.near.take(rows), self.far.take(rows)
        )

    @property
    def has_words(self) -> np.ndarray:
        return self.near.lengths + self.far.lengths > 0

    def mentions(self, *columns: str) -> list[np.ndarray]:
        """For each mention of these charts: its chart, its row in `all_mentions`, and `columns`."""
        sizes = self.stops - self.starts
        charts = np.repeat(np.arange(len(self)), sizes)
        rows = np.arange(len(charts)) + (self.stops - np.cumsum(sizes))[charts]
        return [charts, rows, *(self.all_mentions[name].to_numpy()[rows] for name in columns)]


def chart_text(phenotype: Phenotype, charts: Charts, needs_words: bool = True) -> ChartText:
    """Unless words are needed, or a model has read them already, `near` and `far` are empty."""
    definition = tuple(phenotype.concepts.values()), phenotype.specialists
    return charts.read(_read, *definition, needs_words or charts.has_read(_read, *definition, True))


def _read(
    batches: Iterable[pa.RecordBatch],
    concepts: tuple[Concept, ...],
    specialists: Specialists,
    with_words: bool,
) -> ChartText:
    found, sizes = [], [np.zeros(1, np.intp)]

    def documents() -> Iterator[pa.Array]:
        for part in (part for batch in batches for part in _parts(batch)):
            charts = part["notes"]
            notes = charts.flatten()
            owners = np.repeat(np.arange(len(charts)), charts.value_lengths())
            scan = finder_of(concepts).scan(notes.field("text"))
            mentions, chart = _distinct_mentions(
                scan, notes, owners, _ages(part, notes, owners), specialists
            )
            found.append(mentions)
            sizes.append(np.bincount(chart, minlength=len(charts)))
            yield (
                _near_and_far(scan, owners, len(charts))
                if with_words
                else pa.nulls(2 * len(charts), pa.string())
            )

    tokens = Tokenizer()(documents())
    bounds = np.cumsum(np.concatenate(sizes))
    near, far = tokens.take(slice(0, None, 2)), tokens.take(slice(1, None, 2))
    return ChartText(pa.Table.from_batches(found, MENTION), bounds[:-1], bounds[1:], near, far)


def _parts(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Runs of whole charts, small enough for a scan's arrays to stay in the processor's cache."""
    charts = batch["notes"]
    sizes = pc.binary_length(charts.flatten().field("text")).fill_null(0).to_numpy()
    first_notes = charts.offsets.to_numpy()[:-1] - charts.offsets[0].as_py()
    first_bytes = np.append(0, np.cumsum(sizes, dtype=np.int64))[first_notes]
    _, firsts = np.unique(first_bytes // BYTES_AT_A_TIME, return_index=True)
    return (batch[first:stop] for first, stop in pairwise([*firsts.tolist(), len(charts)]))


def _ages(charts: pa.RecordBatch, notes: pa.StructArray, owners: np.ndarray) -> np.ndarray:
    """In days. An undated note is taken to be of the index date."""
    since = pc.days_between(charts["index_date"].take(owners), notes.field("written_on"))
    ages = pc.add(charts["age_days"].take(owners), since.fill_null(0))
    return np.asarray(ages.to_numpy(zero_copy_only=False), np.float32)


def _sources(notes: pa.StructArray, specialists: Specialists) -> np.ndarray:
    def is_in(field: str, values: tuple[str, ...]) -> np.ndarray:
        return np.asarray(pc.is_in(notes.field(field), pa.array(values, pa.string())))

    return np.select(
        [
            is_in("note_type", ("problem_list",)),
            is_in("note_type", specialists.note_types),
            is_in("specialty", specialists.specialties),
        ],
        [Source.PROBLEM_LIST, Source.REPORT, Source.SPECIALIST],
        Source.GENERALIST,
    )


def _distinct_mentions(
    scan: Scan,
    notes: pa.StructArray,
    owners: np.ndarray,
    ages: np.ndarray,
    specialists: Specialists,
) -> tuple[pa.RecordBatch, np.ndarray]:
    """Rows of MENTION, and the chart of each."""
    found = scan.mentions
    chart = owners[found.note]
    source = np.maximum(_sources(notes, specialists)[found.note], _SECTION_SOURCE[found.section])

    # A copy belongs to its most reliable source, and dates from its first writing there. A report
    # is the exception: its repeated sentence is a new observation.
    when = np.where(source == Source.REPORT, -found.note, found.note)
    # Of a sentence's terms for one concept, a sure one is kept.
    order = np.lexsort((found.confidence < SURE, when, source, chart))
    what = (chart << 24 | found.concept << 8 | found.context).astype(np.uint64)
    kept = np.sort(order[_are_new(scan.fingerprint[found.sentence[order]], what[order])])
    columns = [
        found.concept[kept],
        found.status[kept],
        found.context[kept],
        found.size[kept],
        found.is_acquired[kept],
        found.confidence[kept],
        source[kept].astype(np.uint8),
        found.section[kept] == NoteSection.CONCLUSION,
        found.note[kept],
        ages[found.note[kept]],
        notes.field("note_id").take(found.note[kept]),
        scan.sentences(found.sentence[kept]),
        scan.place[kept],
    ]
    return pa.record_batch(columns, schema=MENTION), chart[kept]


def _near_and_far(scan: Scan, owners: np.ndarray, charts: int) -> pa.ListArray:
    """Two documents for each chart, each a list of distinct sentences."""
    document = 2 * owners[scan.note] + 1
    document[scan.mentions.sentence] = 2 * owners[scan.mentions.note]
    kept = np.flatnonzero(_are_new(scan.fingerprint, document.astype(np.uint64)))
    kept = kept[np.argsort(document[kept], kind="stable")]
    bounds = np.searchsorted(document[kept], np.arange(2 * charts + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(bounds, scan.sentences(kept))


@compiled
def _are_new(fingerprints: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Whether each fingerprint is the first of its value in its group."""
    seen = np.zeros(2 * len(groups) + 1, np.uint64)
    is_new = np.empty(len(groups), np.bool_)
    for at in range(len(groups)):
        key = (fingerprints[at] + groups[at]) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)
        slot = np.int64((key >> np.uint64(32)) * np.uint64(len(seen)) >> np.uint64(32))
        while seen[slot] != key and seen[slot] != 0:
            slot = (slot + 1) % len(seen)
        is_new[at] = seen[slot] != key
        seen[slot] = key
    return is_new
