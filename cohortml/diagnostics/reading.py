"""How one draft reads the notes, and the notes that an earlier draft could have read otherwise.

Terms compile to rules: what a phrase means, which word a misspelling stands for, and which two
words a line break does not part. A rule can act only in a note that has all its words.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.diagnostics.word_index import Search, Word, across_lines, covered_words
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.scanning import finder_of
from cohortml.text.mentions.finder import Scan, scan_of
from cohortml.text.mentions.lexicon import Lexicon, Meaning
from cohortml.text.mentions.trie import ANY_WORDS

_RULES = pa.schema({"rule": pa.int64(), "words": pa.list_(pa.uint64()), "opens": pa.bool_()})
# A rule is known by a hash of integers, which Python makes the same in every process.
_PHRASE, _SPELLING, _PAIR = range(3)


class Reading:
    def __init__(self, terms: Mapping[int, Concept], suggested: Mapping[int, Concept]) -> None:
        """Concepts by their ids. A suggested phrase takes no hit from a term."""
        self._finders = [finder_of(tuple(own.values())) for own in (terms, suggested)]
        self.ids = [np.array(list(own), np.int32) for own in (terms, suggested)]
        self._spellings: dict[int, list[int]] = defaultdict(list)
        pairs = np.array(self._finders[0].lexicon.pairs, np.uint64).reshape(-1, 2)
        rules: dict[int, tuple[int, ...]] = {
            hash((_PAIR, key)): (key,) for key in across_lines(*pairs.T).tolist()
        }
        opening = set()
        for side, (finder, ids) in enumerate(zip(self._finders, self.ids, strict=True)):
            lexicon = finder.lexicon
            for rule, words in _phrase_rules(lexicon, ids.tolist()):
                rules[number := hash((_PHRASE, side, rule))] = words
                if side:
                    opening.add(number)
            for key, symbol in lexicon.spellings.items():
                if key != (proper := lexicon.proper[symbol]):
                    rules[hash((_SPELLING, side, key, proper))] = (key,)
                    self._spellings[proper].append(key)
        opens = [rule in opening for rule in rules]
        self.rules = pa.record_batch([list(rules), list(rules.values()), opens], schema=_RULES)

    def scans(self, texts: pa.StringArray) -> tuple[list[Scan], pa.RecordBatch]:
        """That of the terms and that of the suggestions, and the words that terms cover."""
        parse = self._finders[0].parse(texts)
        parses = parse, self._finders[1].beside(parse)
        return list(map(scan_of, parses)), covered_words(parse.words, parse.terms)

    def changed_since(self, earlier: pa.RecordBatch | None) -> Search:
        """The notes that the `rules` of an earlier reading could have read otherwise."""
        if earlier is None:
            return Search([()], {})
        changed = []
        for one, other in ((self.rules, earlier), (earlier, self.rules)):
            is_own = pc.invert(pc.is_in(one["rule"], other["rule"]))
            for rule in one.filter(is_own).to_pylist():
                keys = enumerate(rule["words"])
                changed.append([Word(key, rule["opens"] and not at) for at, key in keys])
        return Search(changed, self._spellings)


def _phrase_rules(lexicon: Lexicon, ids: Sequence[int]) -> Iterator[tuple[object, tuple[int, ...]]]:
    @cache
    def said(meaning: Meaning) -> tuple[object, ...]:
        term = (ids[meaning.concept],) if meaning.concept >= 0 else ()
        others = frozenset(ids[concept] for concept in meaning.other_meaning_of)
        return term, meaning.is_ambiguous, meaning.is_own_meaning, others

    proper = lexicon.proper | {ANY_WORDS: 0}
    for symbols, meaning in lexicon.phrases.items():
        keys = tuple(map(proper.__getitem__, symbols))
        yield (keys, said(meaning)), tuple(filter(None, keys))
