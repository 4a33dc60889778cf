"""Compiled code does not check its indices, so the rules run here as plain Python, which does."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohortml.text.mentions import finder
from cohortml.text.mentions.cues import ITEM, cue_uses
from cohortml.text.mentions.reader import read_terms
from cohortml.text.mentions.terms import Terms

FINDER = finder.MentionFinder([Terms(terms=("ASD",)), Terms(terms=("VSD",))])
ONE_OF_EACH = sorted(set({use[1:]: use[0] for use in cue_uses()}.values()))


class Sentence(dict):
    """Items that exist only once the sentence has laid them out."""

    def __setitem__(self, at, item):
        super().__setitem__(at, SimpleNamespace(**vars(item)))


def in_python(data, words, sentences, hits, cues, room, readings):
    def plain(arrays):
        return type(arrays)(*(array.tolist() for array in arrays))

    items = [SimpleNamespace(**dict(zip(ITEM.names, cue, strict=True))) for cue in cues.tolist()]
    context = readings.context.astype(int)
    filled = readings._replace(inherited=readings.inherited.tolist(), context=context)
    read_terms.py_func(
        data.tolist(), plain(words), plain(sentences), plain(hits), items, Sentence(), filled
    )
    readings.context[:] = context


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(ONE_OF_EACH) | st.sampled_from([*",()x", "ASD", "VSD"]), max_size=9)
)
def test_no_rule_looks_beyond_its_sentence(pieces):
    texts = pa.array([" ".join(pieces), " ".join([*pieces, "ASD"]), " ".join(["ASD", *pieces])])
    compiled = FINDER.find(texts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finder, "read_terms", in_python)
        checked = FINDER.find(texts)
    np.testing.assert_array_equal(checked.context, compiled.context)
