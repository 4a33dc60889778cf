"""A draft that goes on from the last one is diagnosed as it would be from scratch."""

from collections import Counter
from datetime import datetime
from itertools import count
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cohortml.diagnostics.counting import totals
from cohortml.diagnostics.indexed_notes import IndexedNotes
from cohortml.diagnostics.phrases import Suggestion
from cohortml.diagnostics.reading import Reading
from cohortml.diagnostics.terms import term_diagnostics
from cohortml.phenotypes.chart_store import TEXTS
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import finder_of, term_concepts
from cohortml.text.mentions.status import Status

PHRASES = [
    *(
        "murmur",
        "murmurs",
        "mumur",
        "murmr",
        "systolic murmur",
        "heart murmur",
        "ASD",
        "primum ASD",
    ),
    *("septal defect", "atrial septal defect", "atrial defect", "dilated atrium", "no shunt"),
    *("autism", "échographie", "family", "shunt", "type 2", "defect", "heart"),
]
PATTERNS = [*PHRASES, "(atrial|ventricular|) septal defect", "(murmur|thrill)", "hole ... heart"]
WRITTEN = [
    *PHRASES,
    *("atrial and ventricular septal defects", "atrium is dilated", "hole in her heart", "thrill"),
    *("murmur of the heart", "heart\nMurmur", "no\nShunt", "septal\nDefect", "spetal defect"),
]
SENTENCES = [
    *("{}.", "No {} or {}.", "Possible {} ({}).", "Mother has {}.", "The {} is a {}."),
    *("Family history:\n{}: sister\n{}\n\n", "Café — {}, but no {}.", "Eats well."),
]


class Drafts:
    """Diagnoses of one set of notes. Every seventh note is quarantined."""

    def __init__(self, folder, texts):
        self.folders = (folder / str(number) for number in count())
        rows = [
            {"patient_id": f"p{n // 3}", "_file": "notes", "_line": n, "text": text}
            | {"written_at": datetime(2020 + n % 2, 1, 1), "site": "NS"[n % 5 > 1]}
            for n, text in enumerate(texts)
        ]
        self.valid = [row for row in rows if row["_line"] % 7 != 6]
        pq.write_table(pa.Table.from_pylist(self.valid), folder / "valid.parquet")
        self.notes = IndexedNotes(self._empty())
        batches = pa.Table.from_pylist(rows, TEXTS).to_batches(100)
        self.notes.write(batches, folder / "valid.parquet")

    def _empty(self):
        (folder := next(self.folders)).mkdir()
        return folder

    def diagnose(self, concepts, suggested=(), earlier=None):
        suggestions, folder = [Suggestion(phrase, 1, "") for phrase in suggested], self._empty()
        rows = term_diagnostics(draft(concepts), suggestions, self.notes, False, folder, earlier)
        return rows, folder


def draft(concepts):
    return Phenotype(
        name="draft",
        title="Draft",
        classes=["case", "other"],
        rule=[{"label": "other"}],
        code_sets={"all": [{"system": "ICD10CM", "codes": ["Q21.11"]}]},
        candidates={"codes": "all"},
        concepts=concepts,
    )


def edited(concepts, rng):
    concepts, name = {key: dict(own) for key, own in concepts.items()}, rng.choice("abcd")
    own = concepts.setdefault(name, {"terms": [rng.choice(PATTERNS)]})
    match rng.randrange(8):
        case 0 | 1:
            own["terms"] = [*own["terms"], rng.choice(PATTERNS)]
        case 2:
            own["terms"] = [*own["terms"][1:], rng.choice(PATTERNS)]
        case 3:
            own["terms"] = [f"({own['terms'][-1]}|{rng.choice(PHRASES)})", *own["terms"][:-1]]
        case 4:
            own |= {key: rng.sample(PHRASES, 2) for key in ("ambiguous", "other_meaning")}
        case 5:
            own["own_meaning"] = rng.sample(PHRASES, 2)
        case 6:
            del concepts[name]
        case 7:
            concepts = {rng.choice("abcd"): concepts.pop(name)} | concepts
    return concepts


def hits_of(rows, kind):
    own = (row for row in totals(rows, kind) if row["status"])
    return {(row["concept"] if kind == "term" else None, row["term"], row["status"]): row["records"] for row in own}  # fmt: skip


@pytest.mark.parametrize("seed", range(2))
def test_any_edit_gives_what_a_diagnosis_from_scratch_gives(tmp_path, seed):
    rng = Random(seed)
    texts = [
        " ".join(s.format(*rng.sample(WRITTEN, 2)) for s in rng.sample(SENTENCES, rng.randrange(3)))
        for _ in range(400)
    ]
    drafts, concepts, suggested, earlier = Drafts(tmp_path, [None, *texts]), {}, [], None
    for _ in range(15):
        concepts = edited(concepts, rng)
        suggested = [*suggested[-2:], rng.choice(PHRASES)] if rng.random() < 0.4 else suggested
        rows, earlier = drafts.diagnose(concepts, suggested, earlier)
        assert rows == drafts.diagnose(concepts, suggested)[0]

        terms = term_concepts(draft(concepts))
        valid = pa.array([row["text"] for row in drafts.valid])
        found, names = finder_of(tuple(terms.values())).find(valid), list(terms)
        assert hits_of(rows, "term") == Counter(
            (*names[term], Status(status).name.lower())
            for term, status in zip(found.concept, found.status, strict=True)
        )


def test_an_edit_reads_only_the_notes_with_the_words_that_it_changes(tmp_path, monkeypatch):
    texts = ["An ASD.", "A septal defect.", "A thrill.", "No mumur.", "A septal defect, a defect."]
    drafts = Drafts(tmp_path, texts)
    _, earlier = drafts.diagnose({"a": {"terms": ["(ASD|septal defect)", "thrill"]}})
    read, scans = [], Reading.scans

    def watched(reading, texts):
        read.extend(texts.to_pylist())
        return scans(reading, texts)

    monkeypatch.setattr(Reading, "scans", watched)
    drafts.diagnose({"renamed": {"terms": ["(ASD|septal defect|murmur)"]}}, ["defect"], earlier)
    assert read == texts[2:]


def test_a_suggestion_is_read_as_a_term_would_be_and_takes_no_hit(tmp_path):
    texts = ["Café — no primum ASD.", "An atrial septal defect.", "No ASD, or septal defect."]
    concepts = {"a": {"terms": ["ASD", "atrial septal defect"]}}
    rows, _ = Drafts(tmp_path, texts).diagnose(concepts, ["primum asd", "septal defect", "asd"])
    assert hits_of(rows, "term") == {
        ("a", "ASD", "negated"): 2,
        ("a", "atrial septal defect", "affirmed"): 1,
    }
    assert hits_of(rows, "suggested") == {
        (None, "primum asd", "negated"): 1,
        (None, "septal defect", "negated"): 1,
    }
    examples = [row["examples"] for row in rows if row["term"] == "primum asd"]
    assert list(filter(None, examples)) == [["Café — no primum ASD"]]


def test_a_suggestion_that_longer_ones_leave_no_hit_is_not_listed(tmp_path):
    drafts = Drafts(tmp_path, ["Leg swelling.", "Ankle swelling."])
    rows, _ = drafts.diagnose(
        {"a": {"terms": ["ASD"]}}, ["leg swelling", "ankle swelling", "swelling"]
    )
    assert {row["term"] for row in rows} == {"ASD", "leg swelling", "ankle swelling"}


AMBIGUOUS = {"ambiguous": ["ASD"], "other_meaning": ["autism"]}


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("Referred for ASD.", {"terms": ["ASD"]}, {"terms": ["ASD", "referred"]}),
        ("A mumur.", {"terms": ["murmur"]}, {"terms": ["murmur", "soft mumur"]}),
        ("No heart\nMurmur.", {"terms": ["murmur"]}, {"terms": ["murmur", "soft heart murmur"]}),
        ("ASD, psych.", AMBIGUOUS, AMBIGUOUS | {"other_meaning": ["autism", "psych"]}),
        ("Autism. ASD shunt.", AMBIGUOUS, AMBIGUOUS | {"own_meaning": ["shunt"]}),
        ("Autism. ASD.", AMBIGUOUS, {"terms": ["ASD"]}),
        (
            "Autism and ASD.",
            AMBIGUOUS,
            AMBIGUOUS | {"own_meaning": ["autism"], "other_meaning": ["x"]},
        ),
    ],
)
def test_an_edit_reaches_the_hits_of_other_phrases(tmp_path, text, one, other):
    # Twice, since two like changes must not cancel out.
    drafts = Drafts(tmp_path, [text] * 2)
    (first, earlier), (second, later) = (drafts.diagnose({"a": own}) for own in (one, other))
    assert hits_of(first, "term") != hits_of(second, "term")
    assert drafts.diagnose({"a": other}, earlier=earlier)[0] == second
    assert drafts.diagnose({"a": one}, earlier=later)[0] == first
