"""A sentence as a row of items: its terms, cues and function words, between two edges."""

import numpy as np

from cohortml.text.compiled import rule, with_rules
from cohortml.text.mentions.cues import IN_TERM, TERM, Kind
from cohortml.text.mentions.sentences import Sentences, has_colon
from cohortml.text.mentions.table import Hashes, Ints, Table, slot
from cohortml.text.mentions.trie import Hits

# An array of ITEM.
Items = np.ndarray

LONGEST_HEADER = 6
EDGE = Kind.EDGE | Kind.STOP
LINK = Kind.COMMA | Kind.JOINT
SIZES = Kind.TRIVIAL | Kind.SMALL | Kind.LARGE
PREPOSITIONS = Kind.PREPOSITION | Kind.PLACE | Kind.OF
# What ends a noun phrase.
BREAK = Kind.STOP | LINK | Kind.SEPARATOR | Kind.OPEN | Kind.CLOSE


@with_rules
def cue_symbols(table: Table, keys: Hashes, sentences: Sentences, terms: Hits) -> Ints:
    """Symbols for the words that can matter: around a term, or in a header of its note."""
    known, values = table
    symbols, term = np.zeros(len(keys), np.int32), 0
    for sentence in range(len(sentences.note)):
        while term < len(terms.sentence) and terms.sentence[term] < sentence:
            term += 1
        if term == len(terms.sentence):
            break
        if sentences.note[terms.sentence[term]] == sentences.note[sentence]:
            first, stop = sentences.bounds[sentence], sentences.bounds[sentence + 1]
            if terms.sentence[term] != sentence and not has_colon(keys, first, stop):
                stop = min(stop, first + LONGEST_HEADER)
            for at in range(first, stop):
                symbols[at] = values[slot(known, keys[at])]
    return symbols


@with_rules
def mark_terms(symbols: Ints, kinds: np.ndarray, terms: Hits) -> np.ndarray:
    """Hides terms from the cues, and returns what their own words say of size, cause and health."""
    inherited = np.zeros(len(terms.first), np.int64)
    for term in range(len(inherited)):
        for at in range(terms.first[term], terms.last[term]):
            inherited[term] |= kinds[symbols[at]] & (SIZES | Kind.ACQUIRED | Kind.REASSURES)
            symbols[at] = IN_TERM
        symbols[terms.first[term]] = TERM
    return inherited


@rule
def close_sentence(items: Items, end: int) -> None:
    """Pairs a sentence's brackets, and decides which side of their labels its check boxes are."""
    for at in range(1, end):
        if items[at].kind & Kind.CLOSE:
            opening = at - 1
            while opening and not (items[opening].kind & Kind.OPEN and not items[opening].partner):
                opening -= 1
            if opening:
                items[opening].partner, items[at].partner = at - opening, opening - at
            else:
                # The number of an entry: "1) ASD 2) VSD".
                items[at].kind = Kind.STOP
    for at in range(2, end):
        # "Does not, after all, have" is an aside as much as one in brackets.
        verb = at - follows(items, at, Kind.SHOWS)
        if items[at].kind & Kind.COMMA and follows(items, verb, Kind.NOT | Kind.DENIAL):
            closing = at + 1
            while not items[closing].kind & (Kind.COMMA | Kind.TERM | Kind.EDGE):
                closing += 1
            # "No" and "never" can be a form's answers, unless the sentence goes on from them.
            is_open = follows(items, verb, Kind.NOT) and not items[at - 1].answer
            goes_on = precedes(items, closing, Kind.OF) or (
                follows(items, verb, Kind.NOT) and precedes(items, closing, Kind.SHOWS)
            )
            if items[closing].kind & Kind.COMMA and (is_open or goes_on):
                items[at].kind, items[at].partner = Kind.OPEN, closing - at
                items[closing].kind, items[closing].partner = Kind.CLOSE, at - closing
    opens = items[1].kind & Kind.BOX and not items[1].gap
    trail = items[end - 1].kind & Kind.BOX and not items[end].gap and not opens
    for at in range(1, end):
        if items[at].kind & Kind.BOX:
            if trail:
                items[at].before = 0
            elif not items[at - 1].kind & Kind.SEPARATOR:
                items[at].answer = 0


@rule
def follows(items: Items, at: int, kinds: int) -> bool:
    """Whether item `at` comes straight after one of these kinds."""
    return bool(not items[at].gap and items[at - 1].kind & kinds)


@rule
def precedes(items: Items, at: int, kinds: int) -> bool:
    return bool(not items[at + 1].gap and items[at + 1].kind & kinds)


@rule
def kinds_until(items: Items, at: int, step: int, ends: int) -> int:
    """The kinds of the items on one side of `at`, up to the first of `ends`."""
    kinds, at = 0, at + step
    while not items[at].kind & (ends | Kind.EDGE):
        kinds |= items[at].kind
        at += step
    return kinds


@rule
def kinds_around(items: Items, at: int, ends: int) -> int:
    return int(kinds_until(items, at, -1, ends) | kinds_until(items, at, 1, ends))


@rule
def after_term(items: Items, at: int) -> int:
    """The item after a term and its asides in brackets: "defect (ASD) (Figure 1) was closed"."""
    at += 1
    while items[at].kind & Kind.OPEN and items[at].partner and not items[at].gap:
        if not items[at + 1].gap and (items[at + 1].after or items[at + 1].answer):
            break
        if precedes(items, at, Kind.NOT | Kind.FILLER | Kind.DONE):
            break
        at += items[at].partner + 1
    return at


@rule
def heads_term(items: Items, at: int) -> bool:
    """Whether a term follows item `at`, with nothing but modifiers between."""
    words, at = 0, at + 1
    while items[at].kind & (SIZES | Kind.ARTICLE | Kind.FILLER) and not items[at].kind & Kind.TERM:
        words += items[at].gap
        at += 1
    return bool(items[at].kind & Kind.TERM and words + items[at].gap <= 1)
