"""Finding mentions in batches of notes that belong to no chart."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.concepts import Concept
from cohortml.text.mentions.finder import MentionFinder, Scan

BYTES_AT_A_TIME = 1 << 20


def scan_notes(
    concepts: tuple[Concept, ...], batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, Scan]]:
    """Runs of notes that fit the processor's cache, each with the scan of its `text`."""
    finder = MentionFinder(concepts)
    for batch in batches:
        ends = np.cumsum(pc.binary_length(batch["text"]).fill_null(0).to_numpy(), dtype=np.int64)
        _, firsts = np.unique(ends // BYTES_AT_A_TIME, return_index=True)
        for first, stop in pairwise([*firsts.tolist(), len(batch)]):
            notes = batch[first:stop]
            yield notes, finder.scan(notes["text"].cast(pa.string()))
