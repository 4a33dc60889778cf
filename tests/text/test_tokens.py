import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.text.stop_words import english_stop_words
from cohortml.text.tokens import Tokenizer
from tests.reference import ngrams as reference
from tests.text.spelling import spell

AWKWARD = "aB_9 .'\n\0éẞİıΣσςΑȺǅ\u0307\u00ad²中𐐀"
texts = st.lists(st.text() | st.text(AWKWARD, max_size=80) | st.text("aé中", max_size=40))
tokenizers = st.builds(
    Tokenizer, st.sampled_from([frozenset(), frozenset({"aa", "é"})]), st.booleans()
)


def spelt(tokens):
    return [spell(tokens, row) for row in range(len(tokens))]


@given(texts, tokenizers)
def test_words_equal_scikit_learns(texts, tokenizer):
    assert spelt(tokenizer(pa.array(texts, pa.string()))) == reference.words(texts, tokenizer)


@pytest.mark.parametrize("sigma", ["", "Σ"])
def test_every_character_is_lowered_and_split_as_by_scikit_learn(sigma):
    points = [p for p in range(sys.maxunicode + 1) if not 0xD800 <= p < 0xE000 and p != ord("Σ")]
    texts = [sigma + "a".join(map(chr, points[at : at + 500])) for at in range(0, len(points), 500)]
    assert spelt(Tokenizer()(pa.array(texts))) == reference.words(texts, Tokenizer())


def test_a_large_vocabulary_of_similar_words_stays_apart():
    words = [f"{'x' * (number % 30)}{number}" for number in range(10, 70_000)]
    assert spell(Tokenizer()(pa.array([" ".join(words * 2)])), 0) == words * 2


def test_a_patients_notes_make_one_document_across_batches():
    first = pa.array([["skipped"], ["No ASD", None, "PFO"], [], None])[1:]
    empty = pa.array([], first.type)
    tokens = Tokenizer(english_stop_words())(iter([first, empty, pa.array([["the ASD"]])]))
    assert spelt(tokens) == [["asd", "pfo"], [], [], ["asd"]]


def test_chunked_and_empty_input():
    assert spelt(Tokenizer()(pa.chunked_array([["aa"], [None, "bb"]]))) == [["aa"], [], ["bb"]]
    assert len(Tokenizer()([])) == 0
    for nothing in ([""], [None], [[]], [[None]]):
        assert spelt(Tokenizer()(pa.array(nothing))) == [[]]


def test_broken_utf8_separates_words():
    notes = pa.array([b"ab\xffcd\xe4\xb8", b"\xadef \xf7\xbf\xbf\xbfgh"]).view(pa.string())
    assert spelt(Tokenizer()(notes)) == [["ab", "cd"], ["ef", "gh"]]


def test_take_shares_the_words():
    tokens = Tokenizer()(pa.array(["aa bb", "cc", "dd"]))
    some = tokens.take(np.array([2, 0]))
    assert spelt(some) == [["dd"], ["aa", "bb"]]
    assert some.ids is tokens.ids


@given(tokenizers)
def test_state_round_trip(tokenizer):
    assert Tokenizer.from_state(tokenizer.to_state()) == tokenizer
