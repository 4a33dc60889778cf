"""A sample of charts as one stream of tokens, in which each mention is a single token."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.scanning import finder_of, scan_notes
from cohortml.runtime.threads import in_threads
from cohortml.text.mentions.finder import Scan

# So that long charts cost no more memory than short ones. Notes with mentions are read first.
MOST_SENTENCES, MOST_WORDS = 200, 80
# A mention's token is its text between two MENTION marks, with _ for each space.
MENTION, EDGE, NUMBER = "\x01", "\x02", "\x03"
# A hyphen is no token, as in the mention finder. One digit can be part of a name (type 1).
_TOKEN = re.compile(r"\d[\d.,/]*\d|(\x01[^\x01]*\x01|[^\W_]+|[^\w\s'’-])")


def tokenise(text: str) -> list[str]:
    return [token or NUMBER for token in _TOKEN.findall(text.lower())]


@dataclass(frozen=True, repr=False)
class Corpus:
    # Indices into `vocabulary`, with two EDGE tokens around each sentence.
    tokens: np.ndarray
    vocabulary: list[str]
    # For each token, an index into `patient_ids`.
    charts: np.ndarray
    patient_ids: list[str]

    @classmethod
    def of(cls, concepts: tuple[Concept, ...], charts: Iterable[pa.RecordBatch]) -> Self:
        patient_ids: list[str] = []
        sentences: list[list[str]] = []
        finder_of(concepts)  # Before the threads, each of which would compile them.
        for ids, own in in_threads(partial(_sentences, concepts), charts):
            patient_ids += ids
            sentences += own
        tokens, lengths, vocabulary = _tokens(list(chain.from_iterable(sentences)))
        owners = np.repeat(np.arange(len(sentences), dtype=np.int32), list(map(len, sentences)))
        edges = np.repeat(np.append(0, np.cumsum(lengths)), 2)
        owners = np.repeat(np.append(np.int32(0), owners), np.append(2, lengths + 2))
        return cls(np.insert(tokens, edges, 0), vocabulary, owners, patient_ids)


def _sentences(
    concepts: tuple[Concept, ...], batch: pa.RecordBatch
) -> tuple[list[str], list[list[str]]]:
    """The charts' ids, and the sentences of each. One that is copied forward counts once."""
    charts = batch["notes"]
    owners, first = np.asarray(charts.value_parent_indices()), 0
    # Those of notes with mentions, and those of the others.
    parts: list[tuple[list[str], list[str]]] = [([], []) for _ in range(len(charts))]
    texts = pa.record_batch({"text": charts.flatten().field("text")})
    for notes, scan in scan_notes(concepts, [texts]):
        masked, with_mentions = _masked(scan), set(scan.mentions.note.tolist())
        bounds = np.searchsorted(scan.note, np.arange(len(notes) + 1)).tolist()
        for note, (start, stop) in enumerate(pairwise(bounds)):
            parts[owners[first + note]][note not in with_mentions].extend(masked[start:stop])
        first += len(notes)
    sentences = [list(dict.fromkeys(chain(*own)))[:MOST_SENTENCES] for own in parts]
    return batch["patient_id"].to_pylist(), sentences


def _masked(scan: Scan) -> list[str]:
    found = scan.mentions
    sentences: list[str] = scan.sentences(np.arange(len(scan.note))).to_pylist()
    spans = np.column_stack([found.sentence, scan.place, found.end - found.start])
    for number, place, length in spans[::-1].tolist():
        text = sentences[number]
        start = len(text.encode()[:place].decode())
        mention = "_".join(text[start : start + length].split())
        sentences[number] = MENTION.join([text[:start], mention, text[start + length :]])
    return sentences


def _tokens(sentences: list[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """All tokens, how many each sentence has, and the vocabulary, in which EDGE is the first."""
    numbers: dict[str, int] = defaultdict(count(1).__next__, {EDGE: 0})
    # No token holds a space, so each distinct run of other characters is split only once.
    runs = pc.ascii_split_whitespace(pa.array(sentences, pa.large_string()))
    coded = runs.flatten().dictionary_encode()
    split = [[numbers[token] for token in tokenise(run)] for run in coded.dictionary.to_pylist()]
    by_run = pa.array(split, pa.list_(pa.int32())).take(coded.indices)
    tokens, bounds = np.asarray(by_run.flatten()), np.asarray(by_run.offsets.take(runs.offsets))
    lengths = np.diff(bounds)
    places = np.arange(len(tokens), dtype=np.int32) - np.repeat(bounds[:-1], lengths)
    return tokens[places < MOST_WORDS], np.minimum(lengths, MOST_WORDS), list(numbers)
