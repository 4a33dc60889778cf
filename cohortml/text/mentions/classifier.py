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
    UNKNOWN,
    WEIGHTS,
    WINDOW,
    Singles,
    cue_traits,
    word_families,
)
from cohortml.text.mentions.network import STATE, Weights, add_probabilities
from cohortml.text.mentions.reader import Parse
from cohortml.text.mentions.status import Context
from cohortml.text.mentions.table import Hashes, Ints, Table, make_table, slot
from cohortml.text.mentions.words import is_digit, keys_of, mix

# By how much another class must be likelier than the rules'. A smaller margin gains on sentences
# written to be hard, and loses on real prose, most of which the rules read right.
MARGIN = 0.5
# If the first network gives the rules' class this probability, the others are not asked.
AGREEMENT = 0.85
# Notes repeat their sentences, so answers are remembered in a table of 2**MEMORY_BITS.
MEMORY_BITS = 18
_STEPS = 255


class Ensemble(NamedTuple):
    # A word's row in `weights.of_word`.
    rows: Table
    weights: Weights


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
    return Ensemble(make_table(dict(zip(keys, rows.values(), strict=True))), weights)


class Classifier:
    """For the parses of one set of terms, since it remembers a term by its place in a sentence."""

    def __init__(self, ensemble: Ensemble | None = None) -> None:
        self._ensemble, self._memory = ensemble, np.zeros(1 << MEMORY_BITS, np.uint64)

    def revise(self, parse: Parse) -> Singles:
        """Changes the parse's contexts, and returns the confidence in each."""
        confidence = np.ones(len(parse.terms.first), f32)
        _revise(self._ensemble or shipped_ensemble(), parse, self._memory, confidence)
        return confidence


@partial(with_rules, fastmath=True, error_model="numpy")
def _revise(ensemble: Ensemble, parse: Parse, memory: Hashes, confidence: Singles) -> None:
    (table, weights), (_, _, _, sentences, _, cues, readings) = ensemble, parse
    contexts, sections = readings.context, readings.section
    rows, entries = np.empty((2, WINDOW + 1), np.int32), np.empty((2, WINDOW + 1), np.int32)
    lengths, totals = np.empty(2, np.int32), np.empty(len(CONTEXT_OF_CLASS), f32)
    room = np.empty((4, 3 * STATE), f32)
    for term, hit in enumerate(np.flatnonzero(cues.entry == 0)):
        context, section, sentence = contexts[term], sections[term], cues.sentence[hit]
        if CLASS_OF_CONTEXT[context] < 0:
            continue
        place = cues.first[hit] - sentences.bounds[sentence]
        key = mix(sentences.fingerprint[sentence], place << 16 | section << 8 | context)
        key = (key ^ key >> u64(32)) * u64(0x9E3779B97F4A7C15)
        # A key and its answer share one word, so that threads can share the table.
        cell = key >> u64(64 - MEMORY_BITS)
        answer, key = memory[cell], key << u64(12)
        if (answer ^ key) >> u64(12):
            for side in range(2):
                lengths[side] = _lay_out(table, parse, hit, side, rows, entries)
            totals[:] = 0
            for net in range(len(weights.output)):
                add_probabilities(
                    weights, net, rows, entries, lengths, context, section, room, totals
                )
                if not net and totals[CLASS_OF_CONTEXT[context]] >= AGREEMENT:
                    break
            answer = memory[cell] = key | _decide(totals, context)
        contexts[term] = answer >> u64(8) & u64(15)
        confidence[term] = (answer & u64(_STEPS)) / _STEPS


@inlined
def _lay_out(table: Table, parse: Parse, hit: int, side: int, rows: Ints, entries: Ints) -> int:
    """The edge and then the words on one side of a term, from the far end inwards."""
    data, _, words, sentences, _, cues, _ = parse
    sentence, first, last = cues.sentence[hit], cues.first[hit], cues.last[hit]
    start = max(sentences.bounds[sentence], first - WINDOW)
    stop = min(sentences.bounds[sentence + 1], last + WINDOW)
    step, edge, near = (1, start - 1, first) if side == 0 else (-1, stop, last - 1)
    length = (near - edge) * step
    rows[side, 0] = UNKNOWN
    for place in range(length):
        entries[side, place] = 0
    for place in range(1, length):
        at = edge + place * step
        row = table.values[slot(table.keys, words.key[at])]
        rows[side, place] = NUMBER if is_digit(data[words.start[at]]) else row
    other = hit - step
    while 0 <= other < len(cues.entry) and cues.sentence[other] == sentence:
        for at in range(max(cues.first[other], start), min(cues.last[other], stop)):
            entries[side, (at - edge) * step] = cues.entry[other]
        other -= step
    return int(length)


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
