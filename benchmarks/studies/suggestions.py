"""Whether `diagnose` suggests terms that were taken out of `chd-asd`, on simulated charts.

python -m benchmarks.studies.suggestions [SEED]
"""

import csv
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from statistics import mode

import pyarrow as pa

from cohortml.diagnostics.corpus import Corpus, tokenise
from cohortml.diagnostics.phrases import suggest_phrases
from cohortml.phenotypes.definition import Phenotype, load_phenotype
from cohortml.phenotypes.scanning import scan_notes, term_concepts
from cohortml.simulation.hospital import simulate
from cohortml.text.mentions.terms import spell_out
from tests.charts import chart_table

TRIALS, FIRST = 8, 20
# A term that the notes seldom use cannot be a frequent phrase.
FEWEST_HITS = 50


def without(phenotype: Phenotype, terms: list[str]) -> Phenotype:
    keys = phenotype.model_dump()
    for concept in keys["concepts"].values():
        concept["terms"] = [term for term in concept["terms"] if term not in terms]
    keys["concepts"] = {n: c for n, c in keys["concepts"].items() if c["terms"] or c["ambiguous"]}
    return Phenotype(**keys)


def is_suggested(term: str, phrases: list[str]) -> bool:
    """Only a phrase that the term itself spells counts, not a piece of one."""
    spellings = _spellings(term)
    return any(phrase in spellings or phrase.removesuffix("s") in spellings for phrase in phrases)


def _common_terms(phenotype: Phenotype, texts: pa.RecordBatch) -> list[str]:
    """Those that the notes often use, as words alone, and that no other term could stand in for."""
    terms, hits = term_concepts(phenotype), defaultdict(list)
    for notes, scan in scan_notes(tuple(terms.values()), [texts]):
        found, text = scan.mentions, notes["text"].to_pylist()
        for number, note, start, end in zip(
            found.concept, found.note, found.start, found.end, strict=True
        ):
            hits[number].append(" ".join(tokenise(text[note][start:end])))
    spelt = Counter(phrase for _, term in terms for phrase in _spellings(term))
    plain = {term for concept in phenotype.concepts.values() for term in concept.terms}
    usual = {
        term: mode(hits[n]) for n, (_, term) in enumerate(terms) if len(hits[n]) >= FEWEST_HITS
    }
    return [
        term
        for term, phrase in usual.items()
        if term in plain and spelt[phrase] == 1 and phrase.replace(" ", "").isalpha()
    ]


def _spellings(term: str) -> set[str]:
    return {" ".join(tokenise(phrase)) for phrase in spell_out(term)}


def main(seed: int) -> None:
    chd, rng = load_phenotype("chd-asd"), Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        simulate(Path(scratch), patients=500, seed=seed, chd_share=1, epilepsy_share=0, sample=250)
        charts = chart_table(scratch, chd)
        with Path(scratch, "labels.csv").open() as file:
            labels = {row["patient_id"]: row["label"] for row in csv.DictReader(file)}
    texts = pa.record_batch({"text": charts["notes"].combine_chunks().flatten().field("text")})
    common, found = _common_terms(chd, texts), defaultdict(list)
    for _ in range(TRIALS):
        reduced = without(chd, removed := rng.sample(common, 3))
        corpus = Corpus.of(tuple(reduced.concepts.values()), charts.to_batches())
        for name, given in (("With labels", labels), ("Without labels", {})):
            first = [one.phrase for one in suggest_phrases(reduced, corpus, given)[:FIRST]]
            found[name].append(sum(is_suggested(term, first) for term in removed))
    for name, counts in found.items():
        enough = sum(count >= 2 for count in counts)
        print(f"{name}: {sum(counts)} of {3 * TRIALS} terms, and two of three in {enough} trials.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
