"""Labelled mentions: sentences that were written to be hard, and prose that people wrote.

A network that has seen only the hard sentences finds a trap in every long one. So it also learns
from real case reports and from the simulator, where the label is the rules' answer unless
`corrections.tsv` gives another.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import public_data
from cohortml.phenotypes.definition import load_phenotype
from cohortml.simulation.hospital import simulate
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.inputs import CLASS_OF_CONTEXT, CLASSES, WINDOW
from cohortml.text.mentions.status import Context
from cohortml.text.mentions.terms import Terms
from tests.charts import chart_table
from tests.text.mentions.corpora import STAND_IN, with_stand_in
from tests.text.mentions.table import Case, read_cases, shipped_concepts

FOLDER = Path(__file__).parent
LABELS = {name.upper(): number for number, name in enumerate(CLASSES)}
# Not a seed that a study reports on.
SIMULATOR_SEED, SIMULATED_NOTES = 7, 3000
# Conditions in general, beside the shipped terms.
CONDITIONS = (
    "(fever|pain|cyanosis|murmur|dyspnea|dyspnoea|edema|oedema|hypertension|hypotension|pneumonia"
    "|infection|effusion|regurgitation|thrombus|tumor|tumour|mass|lesion|syndrome|heart failure"
    "|stroke|infarction|vomiting|headache|hemorrhage|bleeding|arrhythmia|tachycardia|embolism"
    "|aneurysm|malignancy|obstruction|complication|abnormality|seizure|diabetes|weakness|mutation"
    "|disease|anomaly|malformation|defect|cyst|cancer|fracture|trauma|symptom|cough|nausea|syncope"
    "|abscess|rash|shunt|disorder|deficiency|dilatation|swelling|recurrence|injury)"
)
_BY_ENDING = re.compile(
    r"\b(?!diagnosis|prognosis|anastomosis)[a-z]{3,}"
    r"(?:itis|osis|oma|emia|pathy|algia|plasia|trophy|megaly|penia|uria)\b"
)
_LISTED_WITH_AND = [LABELS[name] for name in ("AFFIRMED", "HISTORICAL", "FAMILY")]
_LIST_GOES_ON = re.compile(r", [^.;]{0,60}\b(or|and) |,? or ")
_LIST_CAME_BEFORE = re.compile(r"(,|:|\b(for|of|no|any|without|denies|denied|including|include)) $")


def mentions(finder: MentionFinder, texts: Sequence[str]) -> pd.DataFrame:
    """The rules' answers, and on each side the words and cues from the far end inwards."""
    column = pa.array(texts, pa.string())
    data, _, words, sentences, terms, cues, read = finder.parse(column)
    raw, entries = data.tobytes(), np.zeros(len(words.key), int)
    spelt = [
        re.sub("['’.]", "", raw[start:end].lower().decode()) if key > 255 else chr(key)
        for key, start, end in zip(*(own.tolist() for own in words[:3]), strict=True)
    ]
    for first, last, entry in zip(cues.first, cues.last, cues.entry, strict=True):
        entries[first:last] = entry
    starts = np.maximum(sentences.bounds[terms.sentence], terms.first - WINDOW)
    stops = np.minimum(sentences.bounds[terms.sentence + 1], terms.last + WINDOW)
    sides = {
        "left": map(range, starts, terms.first),
        "right": (range(b - 1, a - 1, -1) for a, b in zip(terms.last, stops, strict=True)),
    }
    notes = sentences.note[terms.sentence]
    places = words.start[terms.first] - words.start[words.note_bounds[notes]]
    found = {"note": notes, "place": places, "context": read.context, "section": read.section}
    read_on = {
        name: [tuple((spelt[at], entries[at]) for at in side) for side in own]
        for name, own in sides.items()
    }
    rows = pd.DataFrame(found | read_on).assign(label=CLASS_OF_CONTEXT[read.context])
    return rows[rows["label"] >= 0]


def written(vary: bool = False) -> pd.DataFrame:
    parts = []
    for path in sorted(FOLDER.glob("writer-*.tsv")):
        cases = read_cases(path, LABELS)
        cases = list(_varied(cases)) if vary else cases
        texts = with_stand_in(case[:3] for case in cases)
        rows = mentions(MentionFinder([Terms(terms=(STAND_IN,))]), texts)
        own = {"label": [cases[n].status for n in rows["note"]], "source": path.stem}
        parts.append(rows.assign(**own, text=[texts[note] for note in rows["note"]]))
    return pd.concat(parts, ignore_index=True)


def _varied(cases: list[Case]) -> Iterator[Case]:
    """What real notes have more of: long lists, and modifiers that are no part of the term."""
    random = Random(0)
    names = [text[start:end].lower() for text, start, end, _ in cases]
    for text, start, end, label in cases:
        if _LIST_GOES_ON.match(text, end) and _LIST_CAME_BEFORE.search(text, 0, start):
            more = "".join(f"{name}, " for name in random.sample(names, random.randint(2, 12)))
            at = random.choice([start, end + 2]) if text[end] == "," else start
            shift = len(more) * (at == start)
            yield Case(text[:at] + more + text[at:], start + shift, end + shift, label)
        elif text[end:] in ("", ".") and _LIST_CAME_BEFORE.search(text, 0, start):
            listed, at = random.sample(names, random.randint(2, 8)), random.randrange(3)
            listed.insert(at, "\0")
            joint = " and " if label in _LISTED_WITH_AND else random.choice([" or ", ", or "])
            before, after = f"{', '.join(listed[:-1])}{joint}{listed[-1]}".split("\0")
            varied = text[:start] + before + text[start:end] + after + text[end:]
            yield Case(varied, start + len(before), end + len(before), label)
        elif " " in text[start:end] and random.random() < 0.5:
            yield Case(text, text.rindex(" ", start, end) + 1, end, label)


def tested() -> pd.DataFrame:
    """The test tables, so that the networks leave the rules alone on what those cover."""
    cases = read_cases() + read_cases("contexts.tsv", Context)
    rows = mentions(MentionFinder(shipped_concepts()), [case.text for case in cases])
    places = [len(case.text[: case.start].encode()) for case in cases]
    return rows[rows["place"] == np.take(places, rows["note"])].assign(source="tests")


def prose() -> pd.DataFrame:
    reports = pd.read_csv(public_data() / "case-reports" / "reports.csv.gz", index_col="pmcid")
    cases = pd.read_csv(public_data() / "codiesp" / "notes.csv.gz", index_col="note_id")
    texts = pd.concat([reports["text"], cases["text"]])
    named = sorted({word for text in texts for word in _BY_ENDING.findall(text.lower())})
    finder = MentionFinder([*shipped_concepts(), Terms(terms=(CONDITIONS, *named))])
    rows = mentions(finder, texts.tolist())
    rows["id"] = texts.index[rows["note"]]
    corrections = pd.read_csv(FOLDER / "corrections.tsv", sep="\t", comment="#")
    rows = rows.merge(corrections, how="left", on=["id", "place"])
    rows["label"] = rows["correct"].str.upper().map(LABELS).fillna(rows["label"]).astype(int)
    rows["source"] = np.where(rows["note"] < len(reports), "case-reports", "codiesp")
    return rows[rows["correct"] != "unclear"]


def simulated() -> pd.DataFrame:
    phenotype = load_phenotype("chd-asd")
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), seed=SIMULATOR_SEED)
        notes = chart_table(Path(folder), phenotype)["notes"].combine_chunks().flatten()
    texts = notes.field("text")[:SIMULATED_NOTES].to_pylist()
    rows = mentions(MentionFinder(list(phenotype.concepts.values())), texts)
    return rows.drop_duplicates(["left", "right"]).assign(source="simulator")
