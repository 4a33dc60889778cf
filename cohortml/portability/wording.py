"""The n-grams that mean the same at every site, and those that give one site away."""

from typing import Any

import numpy as np
from scipy import sparse, stats

from cohortml.disclosure.settings import LEAST_PATIENTS
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.model import Floats
from cohortml.phenotypes.ngram_svm.linear_svm import holders
from cohortml.phenotypes.ngram_svm.reading import LONGEST, read_words
from cohortml.portability.experiment import charts_of
from cohortml.portability.sample import Sample
from cohortml.text.ngrams import Vocabulary

LISTED = 15
LEAST_STRENGTH = 0.1
# N-grams that share a word and this share of patients are one phrase: only the first is listed.
SAME_PATIENTS = 0.8


def ngram_rows(charts: Charts, sample: Sample) -> list[dict[str, Any]]:
    """Rows of `portability_ngrams`. The sample is balanced, so class and site are not confused."""
    sites, classes, size = sample.everyone.shape
    tokens = charts_of(charts, sample.everyone).read(read_words)
    vocabulary = Vocabulary.select(tokens, min_count=LEAST_PATIENTS, longest=LONGEST)
    counts = vocabulary.count(tokens)
    cells = np.repeat(np.arange(sites * classes), size)
    having = holders(counts, cells, sites * classes).reshape(sites, classes, -1)
    shares, patients = having / size, having.sum(axis=(0, 1))
    by_class = _lead(shares, axis=1)
    by_site = _lead(shares.mean(axis=1), axis=0)
    kinds = [
        ("shared", sample.classes, by_class.min(axis=0), by_class.mean(axis=0)),
        ("site", sample.sites, by_site, by_site),
    ]
    lengths = np.array([term.count(" ") for term in vocabulary.terms])
    present, overall, rows = (counts > 0).tocsc(), patients / len(cells), []
    for kind, names, strengths, leads in kinds:
        # Among thousands of n-grams, some lead by luck.
        error = np.sqrt(overall * (1 - overall) / len(cells) * len(names) ** 2 / (len(names) - 1))
        beyond_luck = leads > error * stats.norm.isf(0.05 / max(1, leads.size))
        for name, strength, sure in zip(names, strengths, beyond_luck, strict=True):
            fit = np.flatnonzero(sure & (patients >= LEAST_PATIENTS) & (strength >= LEAST_STRENGTH))
            ranked = fit[np.lexsort((-lengths[fit], -strength[fit].round(9)))]
            rows += [
                {
                    "kind": kind,
                    "marks": name,
                    "rank": rank,
                    "ngram": vocabulary.terms[column],
                    "patients": int(patients[column]),
                    "strength": float(strength[column]),
                }
                for rank, column in enumerate(_distinct(ranked, vocabulary, present), 1)
            ]
    return rows


def _lead(shares: Floats, axis: int) -> Floats:
    """Each group's share, less the mean of the other groups'."""
    others = (shares.sum(axis=axis, keepdims=True) - shares) / (shares.shape[axis] - 1)
    lead: Floats = shares - others
    return lead


def _distinct(ranked: np.ndarray, vocabulary: Vocabulary, present: sparse.csc_array) -> list[int]:
    listed: dict[int, tuple[set[str], set[int]]] = {}
    for column in ranked.tolist():
        words = set(vocabulary.terms[column].split())
        patients = set(present.indices[present.indptr[column] : present.indptr[column + 1]])
        if not any(
            words & other_words and len(patients & others) >= SAME_PATIENTS * len(patients)
            for other_words, others in listed.values()
        ):
            listed[column] = words, patients
        if len(listed) == LISTED:
            break
    return list(listed)
