"""Features of the linear and boosted models: words and pairs, codes and ancestors, background."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from cohortml.outcomes.data.background import background_features
from cohortml.outcomes.data.encounters import SOURCES, Encounters, View
from cohortml.outcomes.data.graph import CodeGraph, CodeSets
from cohortml.registry.state import State
from cohortml.text.ngrams import Vocabulary

MOST_TERMS = 30_000


@dataclass(frozen=True)
class Features:
    terms: Vocabulary | None
    graph: CodeGraph | None
    # False in a model of format 1.
    background: bool = True

    @classmethod
    def fit(cls, training: Encounters, view: View) -> Self:
        terms = graph = None
        if "text" in SOURCES[view]:
            terms = Vocabulary.select(training.text, top=MOST_TERMS, min_count=2, longest=2)
        if "codes" in SOURCES[view]:
            graph = CodeGraph.of_codes(training.code_counts())
        return cls(terms, graph)

    def counts(self, encounters: Encounters) -> list[sparse.csr_array]:
        """A matrix for each source. A new code counts through the ancestors that are known."""
        blocks = []
        if self.terms is not None:
            blocks.append(self.terms.count(encounters.text))
        if self.graph is not None:
            sets = CodeSets.place(encounters, self.graph)
            own = sets.nodes.matrix(len(sets.graph))
            blocks.append((own + own @ sets.graph.ancestors)[:, : len(self.graph)])
        return [block.astype(np.float32) for block in blocks]

    def joined(self, blocks: list[sparse.csr_array], encounters: Encounters) -> sparse.csr_array:
        """The sources' blocks, then the background's columns."""
        rest = [background_features(encounters.background)] if self.background else []
        return sparse.hstack(blocks + rest, format="csr")

    def to_state(self) -> State:
        return {
            "terms": None if self.terms is None else self.terms.to_state(),
            "nodes": None if self.graph is None else self.graph.names,
            "background": self.background,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            state["terms"] and Vocabulary.from_state(state["terms"]),
            state["nodes"] and CodeGraph(state["nodes"]),
            state["background"],
        )
