"""The paper's text features: TF-IDF of a fold's commonest 1-4-grams, stop words left out.

The folds' vocabularies are nearly the same, so one longer shortlist is counted, once, and each
fold picks its columns from it. A fold uses the shortlist only when that provably gives the terms
that it would have chosen from its own patients alone, so nothing crosses the folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.preprocessing import normalize

from cohortml.phenotypes.cascade.binary import NothingToLearnError
from cohortml.phenotypes.charts import Charts, Rows
from cohortml.registry.state import State
from cohortml.text.ngrams import Vocabulary, commonest
from cohortml.text.stop_words import english_stop_words
from cohortml.text.tfidf import inverse_document_frequency
from cohortml.text.tokens import Tokenizer, Tokens

SHORTLIST = 2  # times as long as a vocabulary


@dataclass(frozen=True, repr=False)
class _Notes:
    """Some rows of a shelf's tokens. All selections share what has been counted in the whole."""

    whole: Tokens
    rows: Rows
    shortlists: dict[int, Vocabulary] = field(default_factory=dict)
    counted: dict[Vocabulary, np.ndarray] = field(default_factory=dict)

    def take(self, rows: Rows) -> Self:
        return replace(self, rows=self.rows[rows])

    def counts(self, vocabulary: Vocabulary, columns: np.ndarray | slice) -> np.ndarray:
        if vocabulary not in self.counted:
            self.counted[vocabulary] = vocabulary.count(self.whole).toarray()
        return self.counted[vocabulary][self.rows][:, columns]

    def choose(self, top: int) -> tuple[Vocabulary, np.ndarray]:
        """A vocabulary, and its columns that are the `top` commonest n-grams of these rows."""
        if top not in self.shortlists:
            self.shortlists[top] = Vocabulary.select(self.whole, top=SHORTLIST * top)
        shortlist = self.shortlists[top]
        totals = self.counts(shortlist, slice(None)).sum(axis=0).tolist()
        chosen = commonest({t: n for t, n in zip(shortlist.terms, totals, strict=True) if n}, top)
        if len(shortlist) == SHORTLIST * top:
            most_of_any_unlisted = self.counted[shortlist].sum(axis=0).min()
            if len(chosen) < top or min(chosen.values()) <= most_of_any_unlisted:
                own = Vocabulary.select(self.whole.take(self.rows), top=top)
                return own, np.arange(len(own))
        return shortlist, shortlist.columns(sorted(chosen))


def _read_notes(batches: Iterable[pa.RecordBatch], tokenizer: Tokenizer) -> _Notes:
    tokens = tokenizer(note_texts(batch) for batch in batches)
    return _Notes(tokens, np.arange(len(tokens)))


def note_texts(batch: pa.RecordBatch) -> pa.ListArray:
    notes = batch["notes"]
    return pa.ListArray.from_arrays(notes.offsets, notes.values.field("text"))


@dataclass(frozen=True, repr=False)
class NgramFeatures:
    tokenizer: Tokenizer
    # What is counted. Equal across fold models, which therefore share one count when scoring too.
    shortlist: Vocabulary
    columns: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, charts: Charts, top: int) -> "NgramFeatures":
        def compute() -> NgramFeatures:
            tokenizer = Tokenizer(english_stop_words())
            notes = charts.read(_read_notes, tokenizer)
            shortlist, columns = notes.choose(top)
            if not len(columns):
                raise NothingToLearnError
            idf = inverse_document_frequency(sparse.csr_array(notes.counts(shortlist, columns)))
            return cls(tokenizer, shortlist, columns, idf)

        return charts.memo((cls.__name__, top), compute)

    def transform(self, charts: Charts) -> np.ndarray:
        counts = charts.read(_read_notes, self.tokenizer).counts(self.shortlist, self.columns)
        # Dense, since most patients hold most of the commonest terms.
        return normalize(np.multiply(counts, self.idf, dtype=np.float32), copy=False)

    def to_state(self) -> State:
        parts = {"tokenizer": self.tokenizer.to_state(), "shortlist": self.shortlist.to_state()}
        return vars(self) | parts

    @classmethod
    def from_state(cls, state: State) -> Self:
        tokenizer = Tokenizer.from_state(state["tokenizer"])
        shortlist = Vocabulary.from_state(state["shortlist"])
        return cls(tokenizer, shortlist, state["columns"], state["idf"])
