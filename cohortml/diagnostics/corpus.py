"""A sample of charts as one stream of tokens, in which each mention is a single token."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import pyarrow as pa

from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.scanning import scan_notes
from cohortml.text.mentions.finder import Scan

# So that long charts cost no more memory than short ones. Notes with mentions are read first.
MOST_SENTENCES, MOST_WORDS = 200, 80
# A mention's token is its text between two MENTION marks.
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
        """A sentence that is copied forward counts once in its chart."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        edge = [numbers[EDGE]] * 2
        patient_ids: list[str] = []

        def notes() -> Iterator[pa.RecordBatch]:
            for batch in charts:
                for patient_id, own in zip(batch["patient_id"], batch["notes"], strict=True):
                    patient_ids.append(patient_id.as_py())
                    yield pa.record_batch({"text": own.values.field("text")})

        # A long chart is scanned in several parts.
        sentences: dict[int, list[str]] = defaultdict(list)
        for _, scan in scan_notes(concepts, notes()):
            own = sentences[len(patient_ids) - 1]
            own[:] = list(dict.fromkeys([*own, *_masked(scan)]))[:MOST_SENTENCES]
        streams = [
            np.array(
                [numbers[t] for s in own for t in (*tokenise(s)[:MOST_WORDS], EDGE, EDGE)], "i"
            )
            for own in sentences.values()
        ]
        owners = np.repeat([0, *sentences], [len(edge), *map(len, streams)])
        return cls(np.concatenate([edge, *streams]), list(numbers), owners, patient_ids)


def _masked(scan: Scan) -> list[str]:
    found = scan.mentions
    sentences = scan.sentences(np.arange(len(scan.note))).to_pylist()
    spans = zip(found.sentence, scan.place, found.end - found.start, strict=True)
    for number, place, length in reversed(list(spans)):
        text = sentences[number]
        start = len(text.encode()[:place].decode())
        sentences[number] = MENTION.join(
            [text[:start], text[start:][:length], text[start + length :]]
        )
    is_other_note = ~np.isin(scan.note, found.note)
    return [sentences[number] for number in np.argsort(is_other_note, kind="stable")]
