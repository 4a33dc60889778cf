"""TF-IDF of the top 1,000 1-4-grams, from raw text, against scikit-learn's `TfidfVectorizer`."""

import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from benchmarks.harness import Comparison, public_data, timed
from cohortml.simulation.hospital import simulate
from cohortml.text.ngrams import Vocabulary
from cohortml.text.stop_words import english_stop_words
from cohortml.text.tfidf import inverse_document_frequency, tfidf
from cohortml.text.tokens import Tokenizer
from tests.charts import read_tables
from tests.reference.ngrams import vectorizer

TOP = 1000
SIMULATED_WORDS = 5_000_000


def measure() -> Iterator[Comparison]:
    yield from _compare("CodiEsp", _patients(public_data() / "codiesp"), fit_target=50)
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), patients=6000)
        texts = _patients(Path(folder))
    words = list(accumulate(len(text.split()) for text in texts))
    enough = texts[: np.searchsorted(words, SIMULATED_WORDS) + 1]
    assert words[-1] >= SIMULATED_WORDS
    yield from _compare("5M simulated words", enough, fit_target=25)


def _patients(folder: Path) -> list[str]:
    query = """select string_agg(text, chr(10) order by note_id) from notes
        where text is not null group by patient_id order by patient_id"""
    return [text for (text,) in read_tables(folder).execute(query).fetchall()]


def _compare(corpus: str, texts: list[str], fit_target: float) -> Iterator[Comparison]:
    # Each side starts from the form of text that it is given in use.
    tokenizer, notes = Tokenizer(english_stop_words()), pa.array(texts)

    def fit() -> tuple[Vocabulary, np.ndarray]:
        tokens = tokenizer(notes)
        vocabulary = Vocabulary.select(tokens, top=TOP)
        return vocabulary, inverse_document_frequency(vocabulary.count(tokens))

    ours = timed(fit, repeats=5)
    plain = timed(lambda: vectorizer(tokenizer, max_features=TOP).fit(texts))
    vocabulary, idf = ours.result
    totals = [
        sorted(Vocabulary(tuple(terms)).count(tokenizer(notes)).sum(axis=0))
        for terms in (vocabulary.terms, plain.result.vocabulary_)
    ]
    assert totals[0] == totals[1], "the terms may differ only in ties at the cut"
    yield Comparison(f"Fit n-grams, {corpus}", ours, plain, fit_target)

    def transform() -> sparse.csr_array:
        return tfidf(vocabulary.count(tokenizer(notes)), idf)

    same_terms = vectorizer(tokenizer, vocabulary=vocabulary.terms).fit(texts)
    ours, plain = timed(transform, repeats=5), timed(lambda: same_terms.transform(texts))
    assert abs(ours.result - plain.result).max() < 1e-12
    yield Comparison(f"Transform to TF-IDF, {corpus}", ours, plain, 12)
