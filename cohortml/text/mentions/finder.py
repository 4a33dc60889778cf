"""Mentions in a batch of notes.

Compiled passes find the sentences, terms and cues. Python then judges each distinct pattern of
terms and cues once, whatever other words the sentence has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cohortml.text.compiled import compiled
from cohortml.text.mentions.lexicon import Lexicon, Role
from cohortml.text.mentions.scope import END, FARTHEST_REACH, Item, statuses
from cohortml.text.mentions.sections import ENTRY, NO_HEADER, RECALLS, find_sections
from cohortml.text.mentions.status import Status
from cohortml.text.mentions.terms import Terms
from cohortml.text.mentions.trie import Hits, look_up, match
from cohortml.text.mentions.words import (
    Bytes,
    Hashes,
    Ints,
    Sentences,
    split_sentences,
    split_words,
    utf8,
)

Flags = NDArray[np.bool_]
# A clue in another sentence is never as near as one in the term's own, and from there a clue to
# the other meaning must be this many times nearer than a clue to the concept's.
OUTSIDE_SENTENCE, BENEFIT_OF_DOUBT = 1_000, 3


@dataclass(frozen=True)
class Mentions:
    """One entry per mention, in the order of the text."""

    note: Ints
    # Indices into the finder's concepts, and values of Status and NoteSection.
    concept: Ints
    status: Bytes
    section: Bytes
    # The term is `text[start:end]`, in characters.
    start: Ints
    end: Ints
    # Indices into the scan's sentences.
    sentence: Ints


@dataclass(frozen=True)
class Scan:
    mentions: Mentions
    # How many bytes into its sentence each mention starts.
    place: Ints
    # One entry per sentence of the notes.
    note: Ints
    fingerprint: Hashes
    # Each sentence, then what lies between it and the next: views of the notes, not copies.
    _pieces: pa.StringArray

    def sentences(self, indices: NDArray[np.integer]) -> pa.StringArray:
        return self._pieces.take(2 * indices)


class MentionFinder:
    def __init__(self, concepts: Sequence[Terms]) -> None:
        self._lexicon = Lexicon(concepts)
        roles = self._lexicon.roles
        self._concept = np.array([-1 if r.concept is None else r.concept for r in roles], np.int32)
        self._header = np.array([_header_code(role) for role in roles], np.int32)
        # Item 0 is any phrase that does nothing to scope.
        self._items = list(dict.fromkeys([Role(), *(role.in_scope() for role in roles)]))
        self._item = np.array([self._items.index(role.in_scope()) for role in roles], np.int32)
        self._is_ambiguous = np.array([role.is_ambiguous for role in roles])
        self._is_own_meaning = np.array([role.is_own_meaning for role in roles])
        self._is_other_meaning = {
            index: np.array([index in role.other_meaning_of for role in roles])
            for index, concept in enumerate(concepts)
            if concept.ambiguous
        }
        self._judged = lru_cache(maxsize=200_000)(self._judge)

    def find(self, texts: pa.StringArray) -> Mentions:
        return self.scan(texts).mentions

    def scan(self, texts: pa.StringArray) -> Scan:
        """Needs some 25 bytes of address space per byte of text: give it megabytes at a time."""
        data, bounds = utf8(texts)
        words = split_words(data, bounds)
        symbols = look_up(self._lexicon.symbols, words.key)
        sentences = split_sentences(data, words, self._lexicon.habits.take(symbols))
        hits = match(self._lexicon.trie, symbols, sentences)
        sections = find_sections(words, sentences, hits, self._header.take(hits.entry))
        terms = np.flatnonzero(self._concept.take(hits.entry) >= 0)

        codes, ends = _patterns(hits, terms, sections, self._item, sentences)
        packed, cuts = codes.tobytes(), (ends * codes.itemsize).tolist()
        patterns = map(packed.__getitem__, map(slice, [0, *cuts], cuts))
        status = np.frombuffer(bytearray().join(map(self._judged, patterns)), np.uint8)
        status[self._means_otherwise(hits, terms, sentences)] = Status.OTHER_MEANING

        sentence = hits.sentence[terms]
        note = sentences.note[sentence]
        places = [bounds[note], words.start[hits.first[terms]], words.end[hits.last[terms] - 1]]
        origin, start, end = _in_characters(data, np.array(places))
        concept = self._concept[hits.entry[terms]]
        mentions = Mentions(
            note, concept, status, sections[terms], start - origin, end - origin, sentence
        )
        starts, ends = words.start[sentences.bounds[:-1]], words.end[sentences.bounds[1:] - 1]
        edges = np.append(np.column_stack([starts, ends]), bounds[-1])
        pieces = pa.StringArray.from_buffers(len(edges) - 1, *map(pa.py_buffer, (edges, data)))
        place = places[1] - starts[sentence]
        return Scan(mentions, place, sentences.note, sentences.fingerprint, pieces)

    def _judge(self, pattern: bytes) -> bytes:
        *codes, last = memoryview(pattern).cast("i")
        items = [Item(self._items[code >> 8], code & 15) for code in codes]
        items.append(Item(END, last))
        return bytes(statuses(items, [code >> 4 & 15 for code in codes]))

    def _means_otherwise(self, hits: Hits, terms: NDArray[np.intp], sentences: Sentences) -> Flags:
        entries = hits.entry[terms]
        otherwise = np.zeros(len(terms), bool)
        for concept, is_clue in self._is_other_meaning.items():
            doubtful = self._is_ambiguous[entries] & (self._concept[entries] == concept)
            other = _distances(hits, terms[doubtful], is_clue, sentences, BENEFIT_OF_DOUBT)
            own = _distances(hits, terms[doubtful], self._is_own_meaning, sentences, 1)
            otherwise[doubtful] = other < own
        return otherwise


def _header_code(role: Role) -> int:
    if role.header is not None:
        return role.header
    if "recalls" in role.kinds:
        return RECALLS
    return ENTRY if role.concept is not None or role.before == Status.SOMEONE_ELSE else NO_HEADER


def _in_characters(data: Bytes, places: Ints) -> Ints:
    continuation_bytes = np.flatnonzero(data.view(np.int8) < -64)
    return places - np.searchsorted(continuation_bytes, places).astype(np.int32)


def _distances(
    hits: Hits, terms: NDArray[np.intp], is_clue: Flags, sentences: Sentences, outside_factor: int
) -> NDArray[np.float64]:
    """From each term to the nearest clue in its note, in words."""
    clues = np.flatnonzero(is_clue.take(hits.entry))
    if not len(clues):
        return np.full(len(terms), np.inf)
    following = np.searchsorted(clues, terms)
    nearest = clues.take([following - 1, following], mode="clip")
    words = np.abs(hits.first[nearest] - hits.first[terms]).astype(np.float64)
    here, there = hits.sentence[terms], hits.sentence[nearest]
    words = np.where(here == there, words, OUTSIDE_SENTENCE + outside_factor * words)
    return np.where(sentences.note[here] == sentences.note[there], words, np.inf).min(axis=0)


@compiled
def _patterns(
    hits: Hits, terms: NDArray[np.intp], sections: Bytes, items: Ints, sentences: Sentences
) -> tuple[Ints, Ints]:
    """For each sentence with a term: kind, section and gap of each item, then the last gap."""
    codes, ends = np.empty(len(sections) + len(terms), np.int32), np.empty(len(terms), np.int32)
    size = count = hit = 0
    for term in terms:
        if term < hit:
            continue
        hit, sentence = term, hits.sentence[term]
        while hit and hits.sentence[hit - 1] == sentence:
            hit -= 1
        word = sentences.bounds[sentence]
        while hit < len(sections) and hits.sentence[hit] == sentence:
            item = items[hits.entry[hit]]
            if item:
                gap = min(hits.first[hit] - word, FARTHEST_REACH + 1)
                codes[size] = item << 8 | sections[hit] << 4 | gap
                size += 1
                word = hits.last[hit]
            hit += 1
        codes[size] = min(sentences.bounds[sentence + 1] - word, 1)
        size += 1
        ends[count] = size
        count += 1
    return codes[:size], ends[:count]
