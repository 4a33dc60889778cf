import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cohortml.text.ngrams import Vocabulary
from cohortml.text.stop_words import english_stop_words
from cohortml.text.tfidf import inverse_document_frequency, tfidf
from cohortml.text.tokens import Tokenizer
from tests.reference import ngrams as reference

TOKENIZER = Tokenizer(english_stop_words())
word = st.sampled_from(["no", "ASD", "pfo", "Écho", "ΟΔΟΣ", "心房", "a", "İİx"]) | st.text(
    max_size=3
)
texts = st.lists(st.lists(word, max_size=30).map(" ".join), min_size=1, max_size=8)


def tokens_of(texts):
    return TOKENIZER(pa.array(texts))


def expected_terms(texts, top=None, min_count=1, longest=4):
    totals = reference.totals(texts, TOKENIZER, longest)
    ranked = sorted(totals, key=lambda term: (-totals[term], term.count(" "), term))
    return tuple(sorted(term for term in ranked[:top] if totals[term] >= min_count))


@given(texts, st.none() | st.integers(1, 60), st.integers(1, 3), st.integers(1, 5))
def test_selection_equals_ranking_every_ngram(texts, top, min_count, longest):
    chosen = Vocabulary.select(tokens_of(texts), top=top, min_count=min_count, longest=longest)
    assert chosen.terms == expected_terms(texts, top, min_count, longest)


@given(texts, texts, st.integers(1, 60))
def test_matrix_equals_tfidf_vectorizers_ties_aside(train, test, top):
    totals = reference.totals(train, TOKENIZER)
    assume(totals)
    vocabulary = Vocabulary.select(tokens_of(train), top=top)
    theirs = reference.vectorizer(TOKENIZER, max_features=top).fit(train).vocabulary_
    assert sorted(map(totals.get, vocabulary.terms)) == sorted(map(totals.get, theirs))

    plain = reference.vectorizer(TOKENIZER, vocabulary=vocabulary.terms).fit(train)
    idf = inverse_document_frequency(vocabulary.count(tokens_of(train)))
    for documents in (train, test):
        ours = tfidf(vocabulary.count(tokens_of(documents)), idf)
        np.testing.assert_allclose(ours.toarray(), plain.transform(documents).toarray())


@pytest.mark.parametrize("threads", [1, 3])
def test_long_documents_in_threads(threads, monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: threads)
    monkeypatch.setattr("cohortml.text.ngrams.WORDS_PER_THREAD", 100)
    rng = np.random.default_rng(0)
    sizes = [2047, 2048, 0, 2049, 2051, 40_000, 3]
    documents = [" ".join(f"w{n}" for n in rng.zipf(1.3, size) % 900) for size in sizes]
    tokens = tokens_of(documents)
    vocabulary = Vocabulary.select(tokens, top=3000)
    assert vocabulary.terms == expected_terms(documents, top=3000)
    plain = reference.vectorizer(TOKENIZER, vocabulary=vocabulary.terms, use_idf=False, norm=None)
    assert (vocabulary.count(tokens) != plain.fit_transform(documents)).nnz == 0


def test_selection_sees_only_the_taken_documents():
    tokens = tokens_of(["pfo pfo pfo", "asd closed"]).take(np.array([1]))
    assert Vocabulary.select(tokens, top=5).terms == ("asd", "asd closed", "closed")


def test_a_fixed_vocabulary_needs_neither_order_nor_its_parts():
    vocabulary = Vocabulary.from_state(Vocabulary(("shunt", "atrial septal defect")).to_state())
    counts = vocabulary.count(tokens_of(["Atrial septal defect; atrial septal", "defect shunt"]))
    assert counts.toarray().tolist() == [[0, 1], [1, 0]]


def test_no_words_give_no_columns():
    tokens = tokens_of(["", "the"])
    counts = Vocabulary.select(tokens, top=10).count(tokens)
    assert tfidf(counts, inverse_document_frequency(counts)).shape == (2, 0)
