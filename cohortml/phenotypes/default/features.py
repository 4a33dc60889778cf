"""The columns that the `default` model weighs, and the vocabularies that a fit chooses for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from cohortml.phenotypes.cascade.code_counts import CodeCounts, code_sets
from cohortml.phenotypes.charts import Charts, Rows, T
from cohortml.phenotypes.default.assertions import mention_features
from cohortml.phenotypes.default.label_free import beyond_concepts
from cohortml.phenotypes.default.priors import Features
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.default.results import Span, select_spans, span_columns
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Prediction
from cohortml.registry.state import State
from cohortml.text.ngrams import Vocabulary
from cohortml.text.tfidf import inverse_document_frequency, tfidf
from cohortml.text.tokens import Tokens

MOST_CODES, MOST_NEAR, MOST_FAR = 1000, 1500, 800
FEWEST_PATIENTS = 3
# In days. Each is a column: whether the patient was younger at the first qualifying code.
AGES = {"1 month": 30, "1 year": 365, "11 years": 4018, "18 years": 6575, "45 years": 16436}
# What the code-only rule's sets count for before any label is seen, in log odds.
RULE_WEIGHT = 0.5
# Prior standard deviations, in log odds. Single codes and wording differ most from one
# hospital to the next, so they are strongly regularised, unless the concepts fall short.
SET_PRIOR_SD, AGE_PRIOR_SD = 0.7, 0.5
CODE_PRIOR_SD, NEAR_PRIOR_SD, FAR_PRIOR_SD = 0.15, 3.0, 1.0
CODE_SD_STEP, NEAR_SD_STEP, FAR_SD_STEP = 1.7, 2.0, 3.0


@dataclass(frozen=True, repr=False)
class Ngrams:
    vocabulary: Vocabulary
    idf: np.ndarray

    @classmethod
    def select(cls, tokens: Tokens, top: int, longest: int) -> Self:
        common = Vocabulary.select(tokens, top=top, longest=longest)
        counts = common.count(tokens)
        kept = np.flatnonzero(np.bincount(counts.indices) >= FEWEST_PATIENTS)
        terms = tuple(common.terms[column] for column in kept)
        return cls(Vocabulary(terms), inverse_document_frequency(counts)[kept])

    def transform(self, tokens: Tokens) -> sparse.csr_array:
        counts = self.vocabulary.count(tokens)
        # Looked up, since counts are few and small. scipy's own log1p would first sort every row.
        counts.data = np.log1p(np.arange(counts.data.max(initial=0) + 1)).take(counts.data)
        return tfidf(counts, self.idf)


@dataclass(frozen=True, repr=False)
class Columns:
    phenotype: Phenotype
    codes: list[str]
    near: Ngrams
    far: Ngrams
    spans: list[Span]
    # How many training patients have each code, so that an export can leave out the rare ones.
    code_patients: list[int]

    @classmethod
    def select(cls, phenotype: Phenotype, charts: Charts) -> Self:
        text, counts = chart_text(phenotype, charts), CodeCounts.of(charts, code_sets(phenotype))
        patients = np.bincount(counts.matrix.indices, minlength=len(counts.names))
        commonest = np.argsort(-patients, kind="stable")[:MOST_CODES]
        codes = [counts.names[c] for c in commonest if patients[c] >= FEWEST_PATIENTS]
        codes = [name for name in codes if name not in phenotype.code_sets]
        near, far = Ngrams.select(text.near, MOST_NEAR, 3), Ngrams.select(text.far, MOST_FAR, 2)
        holders = dict(zip(counts.names, patients.tolist(), strict=True))
        spans = select_spans(phenotype, charts)
        return cls(phenotype, codes, near, far, spans, [holders[code] for code in codes])

    def coded(self, charts: Charts) -> list[Features]:
        """Codes, medications, results and age: all that is known of a patient without notes."""
        counts = CodeCounts.of(charts, code_sets(self.phenotype))
        held, classes = counts.select(self.codes).sign(), len(self.phenotype.classes)
        results = span_columns(self.phenotype, self.spans, charts)
        return [
            self._shared(_sets_and_age, charts),
            Features.of(self.codes, held, CODE_PRIOR_SD, classes, CODE_SD_STEP),
            Features.of(*results, SET_PRIOR_SD, classes),
        ]

    def written(self, charts: Charts) -> list[Features]:
        text, classes = chart_text(self.phenotype, charts), len(self.phenotype.classes)
        near = [f'"{term}" near a mention' for term in self.near.vocabulary.terms]
        far = [f'"{term}" elsewhere' for term in self.far.vocabulary.terms]
        counts, label_free = self._shared(mention_features, charts)
        # New columns go last, where a model that was stored without them has no weights.
        return [
            counts,
            Features.of(near, self.near.transform(text.near), NEAR_PRIOR_SD, classes, NEAR_SD_STEP),
            Features.of(far, self.far.transform(text.far), FAR_PRIOR_SD, classes, FAR_SD_STEP),
            label_free,
        ]

    def label_free(self, charts: Charts) -> Prediction:
        """From that model's own columns, which come first in their part."""
        _, part = self._shared(mention_features, charts)
        scores = part.values[:, : len(self.phenotype.classes)].toarray()
        probabilities, rule = special.softmax(scores, axis=1), self._shared(_plain_rule, charts)
        by_rule = beyond_concepts(self.phenotype, scores.argmax(axis=1), rule)
        probabilities[by_rule] = np.eye(len(self.phenotype.classes))[rule[by_rule]]
        return Prediction(probabilities, probabilities)

    def to_state(self) -> State:
        return {"codes": self.codes, "spans": self.spans, "code_patients": self.code_patients} | {
            name: ngrams.vocabulary.to_state() | {"idf": ngrams.idf}
            for name, ngrams in [("near", self.near), ("far", self.far)]
        }

    @classmethod
    def from_state(cls, phenotype: Phenotype, state: State) -> Self:
        near, far = (
            Ngrams(Vocabulary.from_state(state[n]), state[n]["idf"]) for n in ("near", "far")
        )
        spans = [Span(*span) for span in state.get("spans", [])]
        return cls(phenotype, state["codes"], near, far, spans, state.get("code_patients", []))

    def _shared(self, compute: Callable[[Phenotype, Charts], T], charts: Charts) -> T:
        """Columns that no fit chooses are the same for every fold model."""
        return charts.memo((compute, self._digest), lambda: compute(self.phenotype, charts))

    @cached_property
    def _digest(self) -> str:
        return self.phenotype.digest


def _plain_rule(phenotype: Phenotype, charts: Charts) -> Rows:
    """The code-only rule's class, as far as its clauses ask only for code sets, and else -1."""
    counts, classes = CodeCounts.of(charts, code_sets(phenotype)), np.full(len(charts), -1, np.intp)
    for clause in phenotype.rule:
        asked = clause.model_dump(exclude_defaults=True, exclude={"label"})
        if asked.keys() - {"codes", "also", "without"}:
            break
        holds = classes < 0
        for key, name in asked.items():
            holds &= (counts.select([name]).toarray()[:, 0] > 0) != (key == "without")
        classes[holds] = phenotype.classes.index(clause.label)
    return classes


def _sets_and_age(phenotype: Phenotype, charts: Charts) -> Features:
    sets, classes = list(phenotype.code_sets), len(phenotype.classes)
    counts = CodeCounts.of(charts, code_sets(phenotype)).select(sets)
    parts = [(one, c.label) for c in phenotype.rule for _, one in c.walk(with_none=False)]
    ruled = {(one.codes, label) for one, label in parts if not one.compares_values}
    expected = RULE_WEIGHT * np.array([[(s, c) in ruled for c in phenotype.classes] for s in sets])
    expected = expected.reshape(len(sets), classes)
    ages = np.asarray(charts.patients["age_days"], float)[:, None] < list(AGES.values())
    return Features.join(
        [
            Features.of(
                [f"any code of {name}" for name in sets], counts > 0, SET_PRIOR_SD, expected
            ),
            Features.of(
                [f"codes of {name}" for name in sets], counts.log1p(), SET_PRIOR_SD, classes
            ),
            Features.of([f"younger than {age}" for age in AGES], ages, AGE_PRIOR_SD, classes),
        ]
    )
