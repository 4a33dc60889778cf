import numpy as np

from cohortml.phenotypes.default.evidence import EVIDENCE, LONGEST_PASSAGE, find_evidence
from cohortml.phenotypes.definition import load_phenotype
from tests.phenotypes.default.small_charts import (
    ASD,
    HEART,
    NO_CHD,
    chart,
    charts_of,
    echo,
    hospital,
    visit,
)


def evidence(label, own, phenotype=HEART):
    rows = find_evidence(phenotype, charts_of(own), np.array([label])).to_pylist()
    return [(row["direction"], row["passage"] or row["code"], row["status"]) for row in rows]


def test_both_sides_are_shown_and_turn_with_the_label():
    own = chart(visit("Seen for an ASD."), echo("No VSD. Small PFO. No secundum ASD."))
    assert evidence(NO_CHD, own) == [
        ("supports", "Small PFO", "affirmed"),
        ("supports", "No secundum ASD", "negated"),
        ("contradicts", "Seen for an ASD", "affirmed"),
        ("contradicts", "Q21.1", None),
    ]
    assert [row[:2] for row in evidence(ASD, own)] == [
        ("supports", "Seen for an ASD"),
        ("contradicts", "No secundum ASD"),
        ("contradicts", "Small PFO"),
        ("supports", "Q21.1"),
    ]


def test_a_term_that_is_not_the_patients_explains_a_false_code():
    assert evidence(NO_CHD, chart(visit("ASD, in ABA therapy."), codes=("Q2112",))) == [
        ("supports", "ASD, in ABA therapy", "other_meaning"),
        ("supports", "Q21.12", None),
    ]


def test_a_vague_note_supports_the_class_that_takes_everyone_else():
    epilepsy, own = load_phenotype("epilepsy"), chart(visit("She has epilepsy."), codes=())
    assert evidence(2, own, epilepsy) == [("supports", "She has epilepsy", "affirmed")]
    assert evidence(0, own, epilepsy) == []


def test_a_long_sentence_is_cut_around_its_mention():
    text = f"{'très bien ' * 40}a secundum ASD {'et encore ' * 40}"
    (_, passage, _), _ = evidence(ASD, chart(echo(text)))
    assert " a secundum ASD " in passage
    assert f" {passage} " in text
    assert len(passage) <= LONGEST_PASSAGE


def test_every_passage_is_quoted_from_the_patients_own_note_and_they_are_few():
    table, charts, truth = hospital()
    texts = {
        (own["patient_id"], note["note_id"]): note["text"]
        for own in table.to_pylist()
        for note in own["notes"]
    }
    rows = find_evidence(HEART, charts, truth.classes).to_pandas()
    for row in rows.dropna(subset="passage").itertuples():
        assert row.passage in texts[row.patient_id, row.note_id]
    assert (rows["rank"] == rows.groupby("patient_id").cumcount() + 1).all()
    assert rows["rank"].max() <= 7
    assert rows.patient_id.nunique() == len(charts)


def test_no_charts():
    assert find_evidence(HEART, charts_of(), np.array([], np.intp)) == EVIDENCE.empty_table()
