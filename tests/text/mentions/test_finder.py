from collections import defaultdict

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml.phenotypes.definition import load_phenotype
from cohortml.text.mentions.cues import cue_uses
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.status import Context, NoteSection, Size, Status
from cohortml.text.mentions.terms import Terms
from tests.text.mentions.table import read_cases, shipped_concepts

CASES = read_cases()


@pytest.fixture(scope="module")
def finder():
    return MentionFinder(shipped_concepts())


def rows(found):
    return list(zip(found.note, found.start, found.end, found.status, found.section, strict=True))


def terms_in(finder, text):
    found = finder.find(pa.array([text]))
    return [text[start:end] for start, end in zip(found.start, found.end, strict=True)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text[:40])
def test_status(finder, case):
    found = rows(finder.find(pa.array([case.text])))
    assert (case.start, case.end, case.status) in [row[1:4] for row in found]


@pytest.mark.parametrize("case", read_cases("contexts.tsv", Context), ids=lambda c: c.text[:40])
def test_context(finder, case):
    found = finder.find(pa.array([case.text]))
    contexts = zip(found.start, found.end, map(Context, found.context), strict=True)
    assert (case.start, case.end, case.status) in list(contexts)


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("A 2.5 mm ASD and a 1.2cm VSD.", [Size.TRIVIAL, Size.LARGE]),
        ("Small ASD, 14-mm VSD", [Size.SMALL, Size.LARGE]),
        ("ASD, large VSD", [Size.UNSTATED, Size.LARGE]),
        ("The ASD is tiny.", [Size.TRIVIAL]),
        ("Small ASD measuring 12 x 9 mm.", [Size.LARGE]),
        ("VSD, gradient 60 mm Hg, 300 cm/s", [Size.UNSTATED]),
        ("Aorta 30 mm, VSD with a large effusion.", [Size.UNSTATED]),
    ],
)
def test_size(finder, text, sizes):
    assert finder.find(pa.array([text])).size.tolist() == sizes


@pytest.mark.parametrize(
    ("text", "is_acquired"),
    [
        ("Post-infarction VSD.", True),
        ("Small ASD at the puncture site.", True),
        ("A VSD after a stab wound.", True),
        ("A VSD after a normal birth.", False),
        ("VSD, not traumatic.", False),
    ],
)
def test_what_a_procedure_or_an_injury_caused(finder, text, is_acquired):
    assert finder.find(pa.array([text])).is_acquired.tolist() == [is_acquired]


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("enlarged heart", "The heart is mildly enlarged.", ["heart is mildly enlarged"]),
        ("enlarged heart", "The heart is not enlarged.", []),
        (
            "aortic coarctation",
            "Aortic (juxtaductal) coarctation",
            ["Aortic (juxtaductal) coarctation"],
        ),
        ("heart enlargement", "Enlargement of the heart.", ["Enlargement of the heart"]),
        ("atresia of the aorta", "Aorta atresia", ["Aorta atresia"]),
        ("pleural effusion", "Pleural and pericardial effusions.", ["Pleural"]),
        ("atrial defect", "An atrial filling defect.", []),
        ("oedema", "Edema.", ["Edema"]),
        ("anomaly", "Two anomalies.", ["anomalies"]),
        ("residual shunt", "No residual shunt.", ["residual shunt"]),
    ],
)
def test_a_term_need_not_spell_out_its_variants(term, text, found):
    assert terms_in(MentionFinder([Terms(terms=(term,))]), text) == found


def test_the_table_is_large_and_has_every_status():
    assert len({case.text for case in CASES}) >= 150
    assert {case.status for case in CASES} == set(Status)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_notes_of_a_batch_do_not_touch_whatever_their_line_ends(finder, line_end):
    texts = [case.text.replace("\n", line_end) for case in CASES]
    together = finder.find(pa.array(["No", *texts])[1:])
    alone = [finder.find(pa.array([case.text])) for case in CASES]
    assert together.status.tolist() == [status for found in alone for status in found.status]
    assert together.note.tolist() == [n for n, found in enumerate(alone) for _ in found.note]


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("An ASD.", NoteSection.BODY),
        ("Diagnosis: ASD", NoteSection.CONCLUSION),
        ("IMPRESSION\n1. Normal function.\n2. ASD.", NoteSection.CONCLUSION),
        ("Impression: well.\nPlan: discuss the ASD", NoteSection.BODY),
        ("Patient Active Problem List:\n- Asthma\n- ASD", NoteSection.PROBLEM_LIST),
        ("Problem list:\n- Asthma\n\nAn ASD.", NoteSection.BODY),
        ("PMH: asthma, ASD", NoteSection.HISTORY),
        ("A girl with a history of ASD.", NoteSection.HISTORY),
        ("History of asthma. Echo shows an ASD.", NoteSection.BODY),
        ("Family history: none. Well. Active. Echo done. ASD.", NoteSection.BODY),
    ],
)
def test_section(finder, text, section):
    assert finder.find(pa.array([text])).section.tolist() == [section]


@pytest.mark.parametrize(
    ("text", "concepts"),
    [
        ("Generalized idiopathic epilepsy", ["generalized_epilepsy"]),
        ("Generalized convulsive epilepsy", ["generalized_epilepsy"]),
        ("Generalized nonconvulsive epilepsy", ["generalized_epilepsy"]),
        ("Localization-related (focal) (partial) symptomatic epilepsy", ["focal_epilepsy"]),
        ("Focal sz", ["focal_seizure"]),
        ("Total IgE 450", []),
        ("Partial control of seizures", []),
        ("non-focal exam after seizure", []),
        ("Frequent school absences", []),
        ("HMG-CoA reductase", []),
        ("MRA 3D TOF", []),
        ("LAD 70%, PDA 90% stenosis", []),
        ("TOF and CoA", ["other_defect", "other_defect"]),
    ],
)
def test_what_the_shipped_terms_affirm(finder, text, concepts):
    names = [c for name in ("chd-asd", "epilepsy") for c in load_phenotype(name).concepts]
    found = finder.find(pa.array([text]))
    assert [names[c] for c in found.concept[found.status == Status.AFFIRMED]] == concepts


def test_the_longest_term_wins_and_a_shared_one_goes_to_the_first_concept():
    concepts = [Terms(terms=("ulcer",)), Terms(terms=("ulcer", "(gastric|peptic) ... ulcer"))]
    found = MentionFinder(concepts).find(pa.array(["Ulcers. A gastric body ulcer. Ulcerative."]))
    assert found.concept.tolist() == [0, 1]


def test_a_skip_passes_neither_a_cue_nor_a_fourth_word(finder):
    assert terms_in(finder, "Atrial septum appears intact") == ["Atrial septum appears intact"]
    assert terms_in(finder, "Atrial septum is not intact") == []
    assert terms_in(finder, "Atrial septum thin thin thin thin intact") == []


def test_a_note_is_split_alike_whatever_its_neighbours(finder):
    found = finder.find(pa.array(["An atrial septal\ndefect", "Plan: none", "A.S.D. noted"]))
    assert found.note.tolist() == [0, 2]


def test_nothing_to_find(finder):
    assert rows(finder.find(pa.array([None, "", " \n.", "Well."]))) == []
    assert rows(finder.find(pa.array([], pa.string()))) == []
    assert rows(MentionFinder([]).find(pa.array(["No ASD."]))) == []


def test_a_note_without_punctuation_is_read_to_its_end(finder):
    assert len(finder.find(pa.array(["ASD " * 5000])).note) == 5000


PIECES = [*"\n\r\t.,:;?()[]-–—’'•·é心😀\0\u00a0", "ASD", "no", "FH", "or", "mother", "s/p"]
PIECES += ["☐", "☒", "not", "was", "and", "which", "large", "5 mm", "possible", "closure", "A"]


@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)), max_size=4))
def test_offsets_count_characters_in_any_text(finder, notes):
    texts = [" ".join([*pieces, ".\n\nTAPVR", "".join(pieces)]) for pieces in notes]
    scan = finder.scan(pa.array(texts, pa.string()))
    found = scan.mentions
    terms = [texts[note][start:end] for note, start, end, *_ in rows(found)]
    assert terms.count("TAPVR") == len(texts)
    sentences = scan.sentences(found.sentence).to_pylist()
    for term, sentence, place in zip(terms, sentences, scan.place, strict=True):
        assert sentence.encode()[place:].decode().startswith(term)


def test_no_cue_is_given_two_meanings():
    meanings = defaultdict(set)
    for phrase, field, value in cue_uses():
        meanings[phrase, field].add(value)
    assert [key for key, values in meanings.items() if len(values) > 1 and key[1] != "kind"] == []
