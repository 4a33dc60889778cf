"""The columns that the `default` model weighs, and the vocabularies that a fit chooses for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.logistic import Features
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.default.stance import mention_features
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.paper.code_counts import CodeCounts, code_sets
from cohortml.registry.state import State
from cohortml.text.ngrams import Vocabulary
from cohortml.text.tfidf import inverse_document_frequency, tfidf
from cohortml.text.tokens import Tokens

MOST_CODES, MOST_NGRAMS = 1000, 1500
FEWEST_PATIENTS = 3
# In days. Each is a column: whether the patient was younger at the first qualifying code.
AGES = {"1 month": 30, "1 year": 365, "11 years": 4018, "18 years": 6575, "45 years": 16436}
# How far labels may move a weight, in log odds. Single codes and wording differ most from one
# hospital to the next, so they start tightly held, and are let out where the concepts fall short.
SET_SPREAD, AGE_SPREAD = 0.7, 0.5
CODE_SPREAD, NEAR_SPREAD, FAR_SPREAD = 0.15, 3.0, 1.0
CODE_STRETCH, NEAR_STRETCH, FAR_STRETCH = 1.7, 2.0, 3.0


@dataclass(frozen=True, repr=False)
class Ngrams:
    vocabulary: Vocabulary
    idf: np.ndarray

    @classmethod
    def select(cls, tokens: Tokens, longest: int) -> Self:
        common = Vocabulary.select(tokens, top=MOST_NGRAMS, longest=longest)
        counts = common.count(tokens)
        kept = np.flatnonzero(np.bincount(counts.indices) >= FEWEST_PATIENTS)
        terms = tuple(common.terms[column] for column in kept)
        return cls(Vocabulary(terms), inverse_document_frequency(counts)[kept])

    def weigh(self, tokens: Tokens) -> sparse.csr_array:
        return tfidf(self.vocabulary.count(tokens).log1p(), self.idf)


@dataclass(frozen=True, repr=False)
class Columns:
    phenotype: Phenotype
    codes: list[str]
    near: Ngrams
    far: Ngrams

    @classmethod
    def select(cls, phenotype: Phenotype, charts: Charts) -> Self:
        text, counts = chart_text(phenotype, charts), CodeCounts.of(charts, code_sets(phenotype))
        patients = np.bincount(counts.matrix.indices, minlength=len(counts.names))
        commonest = np.argsort(-patients, kind="stable")[:MOST_CODES]
        codes = [counts.names[c] for c in commonest if patients[c] >= FEWEST_PATIENTS]
        codes = [name for name in codes if name not in phenotype.code_sets]
        return cls(phenotype, codes, Ngrams.select(text.near, 3), Ngrams.select(text.far, 2))

    def coded(self, charts: Charts) -> Features:
        """Codes and age: all that is known of a patient without notes."""
        phenotype, classes = self.phenotype, len(self.phenotype.classes)
        counts, sets = CodeCounts.of(charts, code_sets(phenotype)), list(phenotype.code_sets)
        ruled = {(clause.codes, clause.label) for clause in phenotype.rule}
        expected = np.array([[(s, c) in ruled for c in phenotype.classes] for s in sets], float)
        ages = np.asarray(charts.patients["age_days"], float)[:, None] < list(AGES.values())
        in_sets = counts.select(sets)
        return Features.join(
            [
                Features.of(
                    [f"any code of {s}" for s in sets], in_sets > 0, SET_SPREAD, expected / 2
                ),
                Features.of([f"codes of {s}" for s in sets], in_sets.log1p(), SET_SPREAD, classes),
                Features.of(
                    self.codes, counts.select(self.codes) > 0, CODE_SPREAD, classes, CODE_STRETCH
                ),
                Features.of([f"younger than {age}" for age in AGES], ages, AGE_SPREAD, classes),
            ]
        )

    def mentioned(self, charts: Charts) -> Features:
        text = chart_text(self.phenotype, charts)
        key = (mention_features, self.phenotype.digest)
        return charts.memo(key, lambda: mention_features(self.phenotype, text))

    def worded(self, charts: Charts) -> Features:
        text, classes = chart_text(self.phenotype, charts), len(self.phenotype.classes)
        return Features.join(
            [
                Features.of(
                    [f'"{term}" {where}' for term in ngrams.vocabulary.terms],
                    ngrams.weigh(tokens),
                    spread,
                    classes,
                    stretch,
                )
                for ngrams, tokens, where, spread, stretch in [
                    (self.near, text.near, "near a mention", NEAR_SPREAD, NEAR_STRETCH),
                    (self.far, text.far, "elsewhere", FAR_SPREAD, FAR_STRETCH),
                ]
            ]
        )

    def to_state(self) -> State:
        return {"codes": self.codes} | {
            name: ngrams.vocabulary.to_state() | {"idf": ngrams.idf}
            for name, ngrams in [("near", self.near), ("far", self.far)]
        }

    @classmethod
    def from_state(cls, phenotype: Phenotype, state: State) -> Self:
        near, far = (
            Ngrams(Vocabulary.from_state(state[n]), state[n]["idf"]) for n in ("near", "far")
        )
        return cls(phenotype, state["codes"], near, far)
