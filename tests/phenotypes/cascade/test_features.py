import numpy as np
import pytest

from cohortml.phenotypes.cascade.code_counts import CodeCounts, code_sets
from cohortml.phenotypes.cascade.ngram_features import NgramFeatures
from tests.phenotypes.cascade.patients import CHD, chart, charts_of
from tests.reference import ngrams as reference


def notes(patients, seed=0):
    rng = np.random.default_rng(seed)
    words = rng.zipf(1.4, (patients, 2, 60)) % 300
    return [[" ".join(f"w{word}" for word in note) for note in own] for own in words]


def terms(features):
    return [features.shortlist.terms[column] for column in features.columns]


def charts_with(notes):
    return charts_of([chart(number, own) for number, own in enumerate(notes)])


@pytest.mark.parametrize("top", [40, 100_000])
@pytest.mark.parametrize("others", [notes(10, seed=1), [["held out " * 900]], notes(400, seed=1)])
def test_a_folds_features_owe_nothing_to_other_patients(top, others):
    own = notes(40)
    shelf = charts_with(own + others)
    features = NgramFeatures.fit(shelf.take(np.arange(40)), top)
    assert terms(features) == terms(NgramFeatures.fit(charts_with(own), top))

    plain = reference.vectorizer(features.tokenizer, vocabulary=terms(features))
    plain.fit(map("\n".join, own))
    expected = plain.transform(map("\n".join, others[:20])).toarray()
    actual = features.transform(shelf.take(40 + np.arange(len(expected))))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_folds_with_different_terms_count_the_same_shortlist():
    shelf = charts_with(notes(100))
    first, last = (NgramFeatures.fit(shelf.take(np.arange(80) + at), 60) for at in (0, 20))
    assert terms(first) != terms(last)
    assert first.shortlist == last.shortlist


def test_the_stop_list_drops_negation_as_in_the_paper():
    charts = charts_with([["No atrial septal defect"], ["Atrial septal defect"]])
    negated, affirmed = NgramFeatures.fit(charts, 10).transform(charts)
    np.testing.assert_array_equal(negated, affirmed)


def test_codes_are_counted_alone_by_category_and_by_set():
    charts = charts_of([chart(0, [], ["Q211", "Q211", "Q210"]), chart(1, [], ["I639"])])
    names = ["ICD10CM Q211", "ICD10CM Q21*", "other_chd", "ICD10CM I63*", "ICD9CM 7455"]
    counts = CodeCounts.of(charts, code_sets(CHD)).select(names)
    assert counts.toarray().tolist() == [[2, 3, 1, 0, 0], [0, 0, 0, 1, 0]]
