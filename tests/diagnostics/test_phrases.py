import csv

import pyarrow as pa
import pytest

from benchmarks.studies.suggestions import is_suggested, without
from cohortml.diagnostics.corpus import Corpus
from cohortml.diagnostics.phrases import suggest_phrases
from cohortml.phenotypes.definition import load_phenotype
from cohortml.text.mentions.terms import spell_out
from tests.charts import chart_table

CHD = load_phenotype("chd-asd")


@pytest.mark.slow
def test_terms_that_were_removed_are_suggested(simulated):
    terms = [term for concept in CHD.concepts.values() for term in concept.terms]
    removed = [t for t in terms if {"PFO", "VSD", "coarctation"}.intersection(spell_out(t))]
    reduced, charts = without(CHD, removed), chart_table(simulated, CHD)
    with (simulated / "labels.csv").open() as file:
        labels = {row["patient_id"]: row["label"] for row in csv.DictReader(file)}
    corpus = Corpus.of(tuple(reduced.concepts.values()), charts.to_batches())
    first = {one.phrase: one.reason for one in suggest_phrases(reduced, corpus, labels)[:20]}
    assert [is_suggested(term, [*first]) for term in removed][:2] == [True] * 2
    assert "atrial septal defect" not in first


def test_given_labels_a_phrase_that_predicts_a_class_is_suggested():
    texts = ["Walnut allergy, well known. Eats well.", "Eats well."] * 20
    ids = [str(number) for number in range(len(texts))]
    charts = pa.record_batch({"patient_id": ids, "notes": [[{"text": text}] for text in texts]})
    corpus, labels = Corpus.of((), [charts]), dict(zip(ids, ["asd", "no_chd"] * 20, strict=True))
    assert suggest_phrases(CHD, corpus, {}) == []
    found = {one.phrase: one.reason for one in suggest_phrases(CHD, corpus, labels)}
    assert found["walnut allergy"] == "predicts asd"
    assert "eats" not in found
