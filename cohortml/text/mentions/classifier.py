"""Small recurrent networks that read a term's sentence, and together overrule the rules when sure.

In each, one GRU reads from the start of the sentence to the term, and another from its end. A
hidden layer joins their states with the rules' answer. benchmarks/studies/context fits them.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from cohortml.text.compiled import inlined, with_rules
from cohortml.text.mentions.inputs import (
    CLASS_OF_CONTEXT,
    CONTEXT_OF_CLASS,
    NUMBER,
    SAYS_PRESENT,
    WEIGHTS,
    WINDOW,
    Singles,
    cue_traits,
    word_families,
)
from cohortml.text.mentions.network import Weights, add_probabilities
from cohortml.text.mentions.reader import Parse
from cohortml.text.mentions.sentences import LONGEST_SENTENCE
from cohortml.text.mentions.status import Context
from cohortml.text.mentions.table import Hashes, Table, make_table, slot
from cohortml.text.mentions.words import FNV_START, is_digit, keys_of

# By how much another class must be likelier than the rules'. A smaller margin gains on sentences
# written to be hard, and loses on real prose, most of which the rules read right.
MARGIN = 0.3
# If the first network gives the rules' class this probability, the others are not asked.
AGREEMENT = 0.85
MEMORY_BITS = 18
_STEPS = 255


class Ensemble(NamedTuple):
    # A word's row in `weights.of_word`.
    rows: Table
    weights: Weights
    # Answers so far. Notes repeat their sentences, and the network sees all numbers as one.
    memory: Hashes


@cache
def shipped_ensemble() -> Ensemble:
    with np.load(WEIGHTS) as file:
        return ensemble_of(dict(file))


def ensemble_of(stored: dict[str, np.ndarray]) -> Ensemble:
    """Each array but the vocabulary has a first axis for the networks."""
    words, families = stored["vocabulary"].tolist(), word_families()
    own = {name: array.astype(f32) for name, array in stored.items() if name != "vocabulary"}
    # A word that is not in the vocabulary shares the row of its family.
    rows = {word: len(words) + family for word, family in families.items()}
    rows |= {word: row for row, word in enumerate(words) if row > NUMBER}
    known = own["word"] + own["family"][:, [families.get(word, 0) for word in words]]
    vectors = np.hstack([known, own["family"]])
    weights = Weights(
        vectors[:, None] @ own["input"] + own["input_bias"][:, :, None],
        (cue_traits() @ own["cue"])[:, None] @ own["input"],
        *(own[name] for name in Weights._fields[2:]),
    )
    keys = [key for [key] in keys_of(list(rows))]
    table = make_table(dict(zip(keys, rows.values(), strict=True)))
    return Ensemble(table, weights, np.zeros(1 << MEMORY_BITS, np.uint64))


def revise(parse: Parse, ensemble: Ensemble) -> Singles:
    """Changes the parse's contexts, and returns the confidence in each."""
    confidence = np.ones(len(parse.terms.first), f32)
    _revise(ensemble, parse, confidence)
    return confidence


@partial(with_rules, fastmath=True, error_model="numpy")
def _revise(ensemble: Ensemble, parse: Parse, confidence: Singles) -> None:
    (known, row_of), weights, memory = ensemble
    data, _, (keys, starts, _, _, _), (bounds, _, _, _), _, cues, readings = parse
    sentences, firsts, lasts, cue_entries = cues
    contexts, sections = readings.context, readings.section
    # For each word of the current sentence, its row and its cue's entry.
    rows, entries = np.empty(LONGEST_SENTENCE, np.int32), np.empty(LONGEST_SENTENCE, np.int32)
    current, totals = -1, np.empty(len(CONTEXT_OF_CLASS), f32)
    for term, hit in enumerate(np.flatnonzero(cue_entries == 0)):
        context, section, sentence = contexts[term], sections[term], sentences[hit]
        if CLASS_OF_CONTEXT[context] < 0:
            continue
        origin = bounds[sentence]
        length = bounds[sentence + 1] - origin
        if sentence != current:
            current, own, content = sentence, hit, FNV_START
            while own and sentences[own - 1] == sentence:
                own -= 1
            for at in range(origin, origin + length):
                own += own + 1 < len(lasts) and lasts[own] <= at
                row = NUMBER if is_digit(data[starts[at]]) else row_of[slot(known, keys[at])]
                entry = cue_entries[own] if firsts[own] <= at < lasts[own] else 0
                rows[at - origin], entries[at - origin] = row, entry
                content = _stir(content, row << 20 | entry)
        first, last = firsts[hit] - origin, lasts[hit] - origin
        key = _stir(content, first << 24 | last << 16 | section << 8 | context)
        # A key and its answer share one word, so that threads can share the table.
        cell = key >> u64(64 - MEMORY_BITS)
        answer, key = memory[cell], key << u64(12)
        if (answer ^ key) >> u64(12):
            span = max(0, first - WINDOW), first, last, min(length, last + WINDOW)
            totals[:] = 0
            for net in range(len(weights.output)):
                add_probabilities(weights, net, rows, entries, span, context, section, totals)
                if not net and totals[CLASS_OF_CONTEXT[context]] >= AGREEMENT:
                    break
            answer = memory[cell] = key | _decide(totals, context)
        contexts[term] = answer >> u64(8) & u64(15)
        confidence[term] = (answer & u64(_STEPS)) / _STEPS


@inlined
def _stir(state: np.uint64, value: int) -> np.uint64:
    state = (state ^ u64(value)) * u64(0x9E3779B97F4A7C15)
    return state ^ state >> u64(32)


@inlined
def _decide(totals: Singles, context: int) -> np.uint64:
    """The context to give, with the confidence in the lowest byte."""
    ruled, best, total = CLASS_OF_CONTEXT[context], totals.argmax(), totals.sum()
    chosen = CONTEXT_OF_CLASS[best] if totals[best] - totals[ruled] > MARGIN * total else context
    if chosen == Context.POSSIBLE and context < Context.PROBABLE:
        # A hedge that no cue marks is a mild one: "I think that this is".
        chosen = Context.PROBABLE.value
    present = totals[:SAYS_PRESENT].sum() / total
    confidence = present if CLASS_OF_CONTEXT[chosen] < SAYS_PRESENT else 1 - present
    return u64(int(chosen) << 8 | int(_STEPS * confidence + 0.5))
