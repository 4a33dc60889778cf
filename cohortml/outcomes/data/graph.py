"""The ICD hierarchy as a graph: root, system, then one level for each character of a code.

A node is named "SYSTEM:PREFIX". Each is joined to its parent by a tree edge and to every ancestor
by a jump edge. An edge's relation is given by its kind, its direction and the ancestor's level.
Inner nodes have jump edges too, since real data uses them as codes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.data.ragged import Ragged

ROOT = ""
# The levels that can have children: the root, the system, and six characters.
LEVELS = 8
TREE, JUMP = 0, 1


def parent_of(name: str) -> str:
    system, _, code = name.partition(":")
    if not code:
        return ROOT
    # SNOMED's digits say nothing about meaning.
    kept = 0 if system == "SNOMED" else min(len(code) - 1, LEVELS - 2)
    return f"{system}:{code[:kept]}"


class CodeGraph:
    """The first `known` nodes were there in training. Later ones only receive messages."""

    def __init__(self, names: Sequence[str] = (ROOT,), known: int | None = None) -> None:
        self.names = list(names)
        self.known = len(names) if known is None else known
        self.index = {name: node for node, name in enumerate(names)}

    @classmethod
    def of_codes(cls, codes: Iterable[str]) -> "CodeGraph":
        return cls(cls().extended(sorted(codes)).names)

    def __len__(self) -> int:
        return len(self.names)

    def extended(self, codes: Iterable[str]) -> "CodeGraph":
        """With new codes hung under their ancestors, which leaves every other node as it was."""
        added: dict[str, None] = {}
        for name in codes:
            while name not in self.index and name not in added:
                added[name] = None
                name = parent_of(name)
        return CodeGraph([*self.names, *added], self.known) if added else self

    def nodes(self, codes: Iterable[str]) -> np.ndarray:
        return np.array([self.index[code] for code in codes], np.int32)

    @cached_property
    def parents(self) -> sparse.csr_array:
        """[node, its parent]"""
        lengths = np.arange(len(self)) > 0
        return Ragged.of_lengths(self.nodes(map(parent_of, self.names[1:])), lengths).matrix(
            len(self)
        )

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """[node, each of its ancestors]"""
        found = further = self.parents
        while (further := further @ self.parents).nnz:
            found = found + further
        return found

    @cached_property
    def levels(self) -> np.ndarray:
        return np.diff(self.ancestors.indptr)

    @cached_property
    def downward(self) -> sparse.csr_array:
        """[node, 2 * ancestor + kind of edge]. No mean is needed: a level holds one ancestor."""
        kinds = np.eye(2, dtype=np.float32)
        tree = sparse.kron(self.parents, kinds[[TREE]], "csr")
        return sparse.csr_array(tree + sparse.kron(self.ancestors, kinds[[JUMP]], "csr"))

    @cached_property
    def upward(self) -> sparse.csr_array:
        """[2 * ancestor + kind of edge, known node], each row a mean."""
        edges = sparse.csr_array(self.downward[: self.known].T)
        edges.resize(2 * len(self), len(self))  # type: ignore[call-arg, arg-type]
        counts = np.diff(edges.indptr)
        edges.data /= np.repeat(counts, counts)
        return edges


@dataclass(frozen=True)
class CodeSets:
    """Each encounter's nodes, in a graph that holds them all."""

    graph: CodeGraph
    nodes: Ragged

    @classmethod
    def place(cls, encounters: Encounters, graph: CodeGraph) -> Self:
        used, codes = encounters.codes.compacted()
        names = [encounters.code_names[code] for code in used]
        graph = graph.extended(names)
        return cls(graph, codes.renumbered(graph.nodes(names)))

    def shared_out(self, amounts: sparse.csr_array, counts: sparse.csr_array) -> np.ndarray:
        """An amount for each of `nodes.values`, from [encounter, known node]: a node's goes in
        equal shares to the encounter's codes at or under it, of which it has `counts`."""
        graph, nodes = self.graph, self.nodes
        lineage = (graph.ancestors + sparse.eye_array(len(graph)))[:, : graph.known]
        entries, above = lineage[nodes.values].nonzero()
        rows = nodes.rows[entries]
        shares = amounts[rows, above] / counts[rows, above] if len(rows) else np.zeros(0)
        return np.bincount(entries, shares, len(nodes.values))
