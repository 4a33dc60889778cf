"""Mentions in a batch of notes: passes find words, sentences, terms, cues and then contexts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cohortml.text.mentions.classifier import revise, shipped_ensemble
from cohortml.text.mentions.cues import ITEM, shared_cues
from cohortml.text.mentions.items import cue_symbols, mark_terms
from cohortml.text.mentions.lexicon import Lexicon
from cohortml.text.mentions.reader import Parse, Readings, read_terms
from cohortml.text.mentions.sections import find_sections
from cohortml.text.mentions.sentences import LONGEST_SENTENCE, Sentences, split_sentences
from cohortml.text.mentions.status import STATUS, Context
from cohortml.text.mentions.table import Bytes, Hashes, Ints, look_up
from cohortml.text.mentions.terms import Terms
from cohortml.text.mentions.trie import UNKNOWN, Hits, match
from cohortml.text.mentions.words import Words, split_words, utf8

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
    # Values of Context, which is finer than the status, and of Size.
    context: Bytes
    size: Bytes
    # Whether a procedure or an injury is said to have caused it.
    is_acquired: Flags
    # The classifier's probability that the context is on the right side of one question: whether
    # the patient has, had or may have it.
    confidence: NDArray[np.float32]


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
        self.lexicon = Lexicon(concepts)
        meanings = self.lexicon.meanings
        self._concept = np.array([meaning.concept for meaning in meanings], np.int32)
        self._is_ambiguous = np.array([meaning.is_ambiguous for meaning in meanings])
        self._is_own_meaning = np.array([meaning.is_own_meaning for meaning in meanings])
        self._is_other_meaning = {
            index: np.array([index in meaning.other_meaning_of for meaning in meanings])
            for index, concept in enumerate(concepts)
            if concept.ambiguous
        }

    def find(self, texts: pa.StringArray) -> Mentions:
        return self.scan(texts).mentions

    def parse(self, texts: pa.StringArray) -> Parse:
        """All but the classifier's part."""
        data, bounds = utf8(texts)
        words = split_words(data, bounds)
        sentences = split_sentences(data, words, self.lexicon.habits)
        hits = match(self.lexicon.trie, look_up(self.lexicon.symbols, words.key), sentences)
        is_term = np.flatnonzero(self._concept.take(hits.entry) >= 0)
        terms = Hits(*(column[is_term] for column in hits))
        cues, read = _read(data, words, sentences, terms, self._concept[terms.entry])
        read.context[self._means_otherwise(hits, is_term, sentences)] = Context.OTHER_MEANING
        return Parse(data, bounds, words, sentences, terms, cues, read)

    def scan(self, texts: pa.StringArray) -> Scan:
        """Needs some 25 bytes of address space per byte of text: give it megabytes at a time."""
        return scan_of(self.parse(texts))

    def beside(self, parse: Parse) -> Parse:
        """This finder's plain terms, as if they were added to those of another's `parse`.

        Only the sentences that have one are read. The other's mentions there get concepts below 0.
        """
        data, bounds, words, sentences, theirs, _, read = parse
        symbols = look_up(self.lexicon.symbols, words.key)
        # As within one finder, the earlier phrase wins, and then the longer.
        (openers := symbols.copy())[theirs.later_words()] = UNKNOWN
        own = match(self.lexicon.trie, symbols, sentences, openers)
        wins = own.last > _reach(theirs, own.first)
        own = Hits(*(column[wins] for column in own))
        is_free = theirs.first >= _reach(own, theirs.first)
        stays = is_free & np.isin(theirs.sentence, own.sentence)
        order = np.append(own.first, theirs.first[stays]).argsort(kind="stable")
        terms = Hits(*(np.append(a, b[stays])[order] for a, b in zip(own, theirs, strict=True)))
        concept = np.append(self._concept[own.entry], ~read.concept[stays])[order]
        cues, read = _read(data, words, sentences, terms, concept)
        return Parse(data, bounds, words, sentences, terms, cues, read)

    def _means_otherwise(self, hits: Hits, terms: NDArray[np.intp], sentences: Sentences) -> Flags:
        entries = hits.entry[terms]
        otherwise = np.zeros(len(terms), bool)
        for concept, is_clue in self._is_other_meaning.items():
            doubtful = self._is_ambiguous[entries] & (self._concept[entries] == concept)
            other = _distances(hits, terms[doubtful], is_clue, sentences, BENEFIT_OF_DOUBT)
            own = _distances(hits, terms[doubtful], self._is_own_meaning, sentences, 1)
            otherwise[doubtful] = other < own
        return otherwise


def scan_of(parse: Parse) -> Scan:
    """The classifier has its say, which changes the parse's contexts."""
    data, bounds, words, sentences, terms, _, read = parse
    confidence = revise(parse, shipped_ensemble())
    _spread_to_abbreviations(words, terms, read.context)

    sentence = terms.sentence
    note = sentences.note[sentence]
    places = [bounds[note], words.start[terms.first], words.end[terms.last - 1]]
    origin, start, end = _in_characters(data, np.array(places))
    mentions = Mentions(
        note,
        read.concept,
        STATUS[read.context],
        read.section,
        start - origin,
        end - origin,
        sentence,
        read.context,
        read.size,
        read.is_acquired,
        confidence,
    )
    starts, ends = words.start[sentences.bounds[:-1]], words.end[sentences.bounds[1:] - 1]
    edges = np.append(np.column_stack([starts, ends]), bounds[-1])
    pieces = pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))
    place = places[1] - starts[sentence]
    return Scan(mentions, place, sentences.note, sentences.fingerprint, pieces)


def _read(
    data: Bytes, words: Words, sentences: Sentences, terms: Hits, concept: Ints
) -> tuple[Hits, Readings]:
    cues = shared_cues()
    symbols = cue_symbols(cues.symbols, words.key, sentences, terms)
    inherited = mark_terms(symbols, cues.kinds, terms)
    hits = match(cues.trie, symbols, sentences)
    is_term = hits.entry == 0
    hits.last[is_term] = terms.last
    section = find_sections(data, words, sentences, hits, cues.items)[is_term]
    context, size = np.empty((2, len(concept)), np.uint8)
    readings = Readings(concept, inherited, section, context, size, np.empty(len(concept), bool))
    # One edge opens a sentence and three close it, so that a rule can look two items ahead.
    room = np.zeros(LONGEST_SENTENCE + 4, ITEM)
    read_terms(data, words, sentences, hits, cues.items, room, readings)
    _spread_to_abbreviations(words, terms, context)
    return hits, readings


def _reach(hits: Hits, places: Ints) -> Ints:
    """Where the last hit that starts at or before each place ends."""
    return np.append(0, hits.last)[hits.first.searchsorted(places, "right")]


def _spread_to_abbreviations(words: Words, terms: Hits, context: Bytes) -> None:
    """In "atrial septal defect (ASD)", both terms are read alike."""
    at = np.flatnonzero(terms.first[1:] == terms.last[:-1] + 1) + 1
    at = at[
        (words.key[terms.first[at] - 1] == ord("("))
        & (words.key.take(terms.last[at], mode="clip") == ord(")"))
        & (terms.sentence[at] == terms.sentence[at - 1])
        & (np.maximum(context[at], context[at - 1]) != Context.OTHER_MEANING)
    ]
    context[at] = context[at - 1]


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
