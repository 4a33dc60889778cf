"""Terms' hits, in a file for each block of notes. After an edit, few notes are read again."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.diagnostics.indexed_notes import IndexedNotes, read_batch, write_batch
from cohortml.diagnostics.reading import Reading
from cohortml.diagnostics.word_index import NOTE_BITS
from cohortml.phenotypes.scanning import runs_of
from cohortml.runtime.cache import link
from cohortml.runtime.threads import in_threads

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
_NO_HITS = pa.RecordBatch.from_pylist([], HITS)


def write_hits(reading: Reading, notes: IndexedNotes, folder: Path, earlier: Path | None) -> None:
    """Fills `folder` with `*.hits`. `earlier` was filled from the same notes."""
    write_batch(reading.rules, folder / "rules")
    changed = reading.changed_since(read_batch(earlier / "rules") if earlier else None)

    def update(block: int) -> None:
        name, origin, stale = f"{block}.hits", block << NOTE_BITS, notes.found(block, changed)
        if earlier and not stale.any():
            link(earlier / name, folder / name)
            return
        kept = read_batch(earlier / name) if earlier else _NO_HITS
        kept = kept.filter(~stale[np.asarray(kept["note"]) - origin])
        rows = np.flatnonzero(stale)
        unread = pa.record_batch({"note": origin + rows, "text": notes.texts(block).take(rows)})
        write_batch(pa.concat_batches([kept, *_scanned(reading, unread)]), folder / name)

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


def _scanned(reading: Reading, notes: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    for run in runs_of(notes):
        for ids, scan in reading.scans(run["text"]):
            found = scan.mentions
            own = np.flatnonzero(found.concept >= 0)
            lengths = np.asarray(pc.binary_length(scan.sentences(found.sentence[own])))
            sides = np.minimum([scan.place[own], lengths - scan.place[own]], BYTES_AROUND)
            columns = [run["note"].take(found.note[own]), ids[found.concept[own]]]
            yield pa.record_batch([*columns, found.status[own], found.start[own], *sides], HITS)
