"""The pass that lays out each sentence with a term as items, and reads its terms."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cohortml.text.compiled import UNCOUNTED, rule, with_rules
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import EDGE, Items, close_sentence, kinds_around
from cohortml.text.mentions.scope import context_of
from cohortml.text.mentions.sentences import PARAGRAPH, Sentences
from cohortml.text.mentions.sizes import size_of
from cohortml.text.mentions.status import Context
from cohortml.text.mentions.table import Bytes, Ints
from cohortml.text.mentions.trie import Hits
from cohortml.text.mentions.verdicts import reconcile
from cohortml.text.mentions.words import Words

# What a cause does not reach across.
_OTHER_FINDING = Kind.STOP | Kind.JOINT | Kind.DENIAL | Kind.NOT


class Readings(NamedTuple):
    """One entry for each term. The first three are given, and the rest are filled in."""

    concept: Ints
    inherited: np.ndarray
    section: Bytes
    context: Bytes
    size: Bytes
    is_acquired: np.ndarray


class Parse(NamedTuple):
    """A batch of notes as the rules read it. Note i starts at byte `bounds[i]`."""

    data: Bytes
    bounds: Ints
    words: Words
    sentences: Sentences
    terms: Hits
    # Terms are among them, as entry 0.
    cues: Hits
    readings: Readings


@partial(with_rules, **UNCOUNTED)
def read_terms(
    data: Bytes,
    words: Words,
    sentences: Sentences,
    hits: Hits,
    cues: Items,
    items: Items,
    terms: Readings,
) -> None:
    """`cues` has an item for each entry of `hits`, and `items` is room for one sentence."""
    hit = term = taught_in = 0
    is_teaching = False
    while hit < len(hits.entry):
        sentence, stop, has_term = hits.sentence[hit], hit, False
        while stop < len(hits.entry) and hits.sentence[stop] == sentence:
            has_term |= hits.entry[stop] == 0
            stop += 1
        if has_term:
            end = _lay_out(sentences, hits, hit, stop, cues, items, terms, term)
            # Teaching material runs on to the end of its paragraph.
            while is_teaching and taught_in < sentence:
                taught_in += 1
                is_teaching = sentences.opening[taught_in] != PARAGRAPH
            first_term = term
            for at in range(1, end):
                if items[at].kind & Kind.TERM:
                    terms.size[term] = size_of(items, at, data, words)
                    context = context_of(items, at, terms.section[term], is_teaching)
                    near = items[at].kind | kinds_around(items, at, _OTHER_FINDING)
                    terms.context[term], terms.is_acquired[term] = context, near & Kind.ACQUIRED > 0
                    term += 1
            reconcile(items, end, terms.context[first_term:term])
            is_teaching, taught_in = terms.context[term - 1] == Context.GENERIC, sentence
        hit = stop


@rule
def _lay_out(
    sentences: Sentences,
    hits: Hits,
    hit: int,
    stop: int,
    cues: Items,
    items: Items,
    terms: Readings,
    term: int,
) -> int:
    """Fills `items` with one sentence, and returns the place of its closing edge."""
    sentence, end = hits.sentence[hit], stop - hit + 1
    word = sentences.bounds[sentence]
    for at in range(end + 3):
        if 0 < at < end:
            own = hit + at - 1
            items[at] = cues[hits.entry[own]]
            first, last = hits.first[own], hits.last[own]
        else:
            items[at] = cues[0]
            items[at].kind = EDGE
            first = last = sentences.bounds[sentence + (at > 0)]
        items[at].gap, items[at].first, items[at].last, word = first - word, first, last, last
        if items[at].kind & Kind.TERM:
            items[at].kind |= terms.inherited[term]
            items[at].concept = terms.concept[term]
            term += 1
    close_sentence(items, end)
    return end
