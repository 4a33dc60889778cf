"""Finding mentions in batches of notes that belong to no chart."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.definition import Phenotype
from cohortml.text.mentions.finder import MentionFinder, Scan

BYTES_AT_A_TIME = 1 << 20


@lru_cache(maxsize=16)
def finder_of(concepts: tuple[Concept, ...]) -> MentionFinder:
    """Shared, since compiling the terms takes longer than reading a few hundred charts."""
    return MentionFinder(concepts)


def scan_notes(
    concepts: tuple[Concept, ...], batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, Scan]]:
    """Runs of notes, each with the scan of its `text`."""
    finder = finder_of(concepts)
    for notes in chain.from_iterable(map(runs_of, batches)):
        yield notes, finder.scan(notes["text"].cast(pa.string()))


def runs_of(notes: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Runs of notes whose `text` fits the processor's cache."""
    ends = np.cumsum(pc.binary_length(notes["text"]).fill_null(0).to_numpy(), dtype=np.int64)
    _, firsts = np.unique(ends // BYTES_AT_A_TIME, return_index=True)
    return (notes[first:stop] for first, stop in pairwise([*firsts.tolist(), len(notes)]))


def term_concepts(phenotype: Phenotype) -> dict[tuple[str, str], Concept]:
    """Each term as a concept of its own, by its concept's name and its pattern."""
    split = {}
    for name, concept in phenotype.concepts.items():
        for term in concept.terms:
            alone = {"terms": (term,), "ambiguous": (), "other_meaning": ()}
            split[name, term] = concept.model_copy(update=alone)
        for term in concept.ambiguous:
            split[name, term] = concept.model_copy(update={"terms": (), "ambiguous": (term,)})
    return split
