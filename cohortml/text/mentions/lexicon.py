"""A phenotype's terms, compiled for scanning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from cohortml.text.mentions import sentences, trie
from cohortml.text.mentions.cues import cue_tables, phrases_of, shared_cues
from cohortml.text.mentions.table import make_table
from cohortml.text.mentions.terms import SKIP, Terms, spell_out
from cohortml.text.mentions.variants import misspellings, plurals, reorderings
from cohortml.text.mentions.words import keys_of


@dataclass(frozen=True)
class Meaning:
    """All that one phrase is: a term, a clue to an ambiguous term's sense, or both."""

    concept: int = -1
    is_ambiguous: bool = False
    is_own_meaning: bool = False
    other_meaning_of: frozenset[int] = frozenset()


def _phrases(patterns: tuple[str, ...]) -> Iterator[str]:
    return chain.from_iterable(map(spell_out, patterns))


def _meanings(concepts: Sequence[Terms]) -> Iterator[tuple[str, Meaning]]:
    """In order of precedence: what is written, concept by concept, before what is derived."""
    written, derived = [], []
    for index, concept in enumerate(concepts):
        term = Meaning(index, is_own_meaning=True)
        for patterns, meaning in [
            (concept.terms, term),
            (concept.ambiguous, Meaning(index, is_ambiguous=True)),
            (concept.own_meaning, Meaning(is_own_meaning=True)),
            (concept.other_meaning, Meaning(other_meaning_of=frozenset({index}))),
        ]:
            written += [(phrase, meaning) for phrase in _phrases(patterns)]
        derived += [(other, term) for own in _phrases(concept.terms) for other in reorderings(own)]
    yield from written
    yield from ((plural, meaning) for phrase, meaning in written for plural in plurals(phrase))
    yield from derived


def _merged(first: Meaning, second: Meaning) -> Meaning:
    return replace(
        first if first.concept >= 0 else second,
        is_own_meaning=first.is_own_meaning or second.is_own_meaning,
        other_meaning_of=first.other_meaning_of | second.other_meaning_of,
    )


class Lexicon:
    """The scan's tables are made from `phrases`, `spellings` and `pairs` alone."""

    def __init__(self, concepts: Sequence[Terms]) -> None:
        tables, phrases = cue_tables(), list(_meanings(concepts))
        copulas = list(phrases_of(tables["terms"]["copulas"]))
        traits = {
            trie.BARRIER: shared_cues().barrier_words.tolist(),
            trie.MODIFIER: [w for w in phrases_of(tables["terms"]["modifiers"]) if w.isalpha()],
            trie.CONJUNCTION: ["and", "or", "nor"],
            trie.OPENS: ["("],
            trie.CLOSES: [")"],
        }
        used = {chunk for phrase, _ in phrases for chunk in phrase.split()}
        chunks = sorted(used.union(copulas, *traits.values()))
        keys = dict(zip(chunks, keys_of(chunks), strict=True))
        symbol_of = dict.fromkeys((keys[word][0] for word in copulas), trie.ANY_WORDS + 1)
        spelling = {
            chunk: [symbol_of.setdefault(key, trie.ANY_WORDS + 1 + len(symbol_of)) for key in own]
            for chunk, own in keys.items()
        } | {SKIP: [trie.ANY_WORDS]}

        meaning_of: dict[tuple[int, ...], Meaning] = {}
        for phrase, meaning in phrases:
            symbols = tuple(symbol for chunk in phrase.split() for symbol in spelling[chunk])
            known = meaning_of.setdefault(symbols, meaning)
            if known is not meaning:
                meaning_of[symbols] = _merged(known, meaning)
        self.phrases = meaning_of
        self.meanings = list(dict.fromkeys([Meaning(), *meaning_of.values()]))
        entry = {meaning: index for index, meaning in enumerate(self.meanings)}
        trait_of = np.zeros(trie.ANY_WORDS + 1 + len(symbol_of), np.uint8)
        for trait, words in traits.items():
            trait_of[[spelling[word][0] for word in words]] |= trait
        self.trie = trie.make_trie({s: entry[m] for s, m in meaning_of.items()}, trait_of)

        terms = [phrase.split() for c in concepts for phrase in _phrases(c.terms)]
        words = sorted(set(chain.from_iterable(terms)))
        slips = {slip: spelling[word][0] for word in words for slip in misspellings(word.lower())}
        slip_keys = chain.from_iterable(keys_of(list(slips)))
        # From a word's key to its symbol, and from a symbol to the key of its proper spelling.
        self.spellings = dict(zip(slip_keys, slips.values(), strict=True)) | symbol_of
        self.proper = {symbol: key for key, symbol in reversed(symbol_of.items())}
        self.symbols = make_table(self.spellings)
        pairs = {pair for term in terms for pair in pairwise(term) if SKIP not in pair}
        pairs |= {(first, f"{second}s") for first, second in pairs}
        joined = [" ".join(pair) for pair in sorted(pairs) if "".join(pair).isalpha()]
        # The keys of two words that a line break does not part.
        self.pairs = [keys[:2] for keys in keys_of(joined) if len(keys) > 1]
        self.habits = make_table(_habits(self.pairs))


def _habits(pairs: list[list[int]]) -> dict[int, int]:
    """What `split_sentences` needs to know of words, and of the pairs that terms have."""
    habits: dict[int, int] = {}
    for name, patterns in cue_tables()["sentences"].items():
        for [key] in keys_of(list(phrases_of(patterns))):
            habits[key] = habits.get(key, 0) | getattr(sentences, name.upper())
    for keys in pairs:
        habits[sentences.pair_key(*np.array(keys, np.uint64))] = sentences.UNFINISHED
    return habits
