"""Terms' hits, in a file for each block of notes. After an edit, few notes are read again."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.diagnostics.indexed_notes import IndexedNotes, read_batch, write_batch
from cohortml.diagnostics.reading import Reading
from cohortml.diagnostics.word_index import COVERED, NOTE_BITS
from cohortml.phenotypes.scanning import runs_of
from cohortml.runtime.cache import link
from cohortml.runtime.threads import in_threads
from cohortml.text.mentions.finder import Scan

BYTES_AROUND = 90
HITS = pa.schema(
    {
        "note": pa.int64(),
        "term": pa.int32(),
        "status": pa.uint8(),
        # The character at which it starts, and how many bytes on each side an example quotes.
        "start": pa.int32(),
        "before": pa.uint8(),
        "after": pa.uint8(),
    }
)
_NOTHING = [pa.RecordBatch.from_pylist([], schema) for schema in (HITS, COVERED)]


def write_hits(reading: Reading, notes: IndexedNotes, folder: Path, earlier: Path | None) -> None:
    """Fills `folder` with `*.hits` and `*.covered`. `earlier` was filled from the same notes."""
    write_batch(reading.rules, folder / "rules")
    changed = reading.changed_since(read_batch(earlier / "rules") if earlier else None)

    def update(block: int) -> None:
        texts, names = notes.texts(block), [f"{block}.hits", f"{block}.covered"]
        hits, covered = (read_batch(earlier / name) for name in names) if earlier else _NOTHING
        stale = changed.among(notes.index(block), covered, len(texts))
        if earlier and not stale.any():
            for name in names:
                link(earlier / name, folder / name)
            return
        origin, rows = block << NOTE_BITS, np.flatnonzero(stale)
        all_hits = [hits.filter(~stale[np.asarray(hits["note"]) - origin])]
        all_covered = [covered.filter(~stale[np.asarray(covered["note"])])]
        for run in runs_of(pa.record_batch({"row": rows, "text": texts.take(rows)})):
            own, (scans, covered) = np.asarray(run["row"]), reading.scans(run["text"])
            all_hits += map(partial(_hits, origin + own), reading.ids, scans)
            all_covered.append(
                pa.record_batch([own[covered["note"]], covered["word"]], schema=COVERED)
            )
        for name, batches in zip(names, (all_hits, all_covered), strict=True):
            write_batch(pa.concat_batches(batches), folder / name)  # type: ignore[attr-defined]

    list(in_threads(update, notes.blocks))


def quotes(hits: Sequence[tuple[int, int, int, int]], notes: IndexedNotes) -> Iterator[str]:
    """For each note, start, before and after, in the order of the notes."""
    for block, own in groupby(hits, lambda hit: hit[0] >> NOTE_BITS):
        texts = notes.texts(block)
        for note, start, before, after in own:
            text = texts[note - (block << NOTE_BITS)].as_py()
            left = text[max(0, start - before) : start].encode()
            right = text[start : start + after].encode()
            yield (left[len(left) - before :] + right[:after]).decode(errors="ignore")


def _hits(notes: np.ndarray, terms: np.ndarray, scan: Scan) -> pa.RecordBatch:
    """Given the number of each of the scan's notes, and the id of each of its concepts."""
    found = scan.mentions
    own = np.flatnonzero(found.concept >= 0)
    lengths = np.asarray(pc.binary_length(scan.sentences(found.sentence[own])))
    sides = np.minimum([scan.place[own], lengths - scan.place[own]], BYTES_AROUND)
    columns = [notes[found.note[own]], terms[found.concept[own]], found.status[own]]
    return pa.record_batch([*columns, found.start[own], *sides], schema=HITS)
