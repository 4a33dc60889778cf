"""How often each patient has each code, each code category and each of the definition's sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.code_sets import HIERARCHICAL
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.codes import dotted

# Each code set's name, and a regular expression over "SYSTEM CODE".
CodeSets = tuple[tuple[str, str], ...]


def code_sets(phenotype: Phenotype) -> CodeSets:
    return tuple(
        (name, "|".join(f"{own.system} {own.pattern.removeprefix('^')}" for own in ranges))
        for name, ranges in phenotype.code_sets.items()
        if ranges
    )


@dataclass(frozen=True, repr=False)
class CodeCounts:
    # In alphabetical order, one for each column.
    names: list[str]
    matrix: sparse.csr_array

    @classmethod
    def of(cls, charts: Charts, sets: CodeSets) -> Self:
        return charts.memo((cls.__name__, sets), lambda: cls._count(charts.patients["codes"], sets))

    @classmethod
    def _count(cls, lists: pa.ChunkedArray, sets: CodeSets) -> Self:
        codes = pc.list_flatten(lists).combine_chunks()
        named = pc.binary_join_element_wise(codes.field("system"), codes.field("code"), " ")
        named = named.dictionary_encode()
        patients = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).to_numpy())
        distinct = named.dictionary.to_pylist()
        by_code = _ones(patients, named.indices.to_numpy(), (len(lists), len(distinct)))

        patterns = [(name, re.compile(pattern)) for name, pattern in sets]
        groups = [
            [code, *_category(code), *(name for name, pattern in patterns if pattern.match(code))]
            for code in distinct
        ]
        names, columns = np.unique([name for own in groups for name in own], return_inverse=True)
        members = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
        return cls(names.tolist(), by_code @ _ones(members, columns, (len(groups), len(names))))

    def select(self, names: Sequence[str]) -> sparse.csr_array:
        """The columns with these names; empty for a name that none of these patients has."""
        wanted = pc.index_in(pa.array(self.names, pa.string()), pa.array(names, pa.string()))
        found = np.flatnonzero(wanted.is_valid())
        shape = (len(self.names), len(names))
        return self.matrix @ _ones(found, wanted.drop_null().to_numpy(), shape)


def _category(named: str) -> list[str]:
    """The code's part before the dot or, in a system without dots, its first three characters."""
    system, _, code = named.partition(" ")
    category, dot, _ = dotted(system, code).partition(".")
    # In other systems, a code's first characters carry no meaning.
    is_grouped = system in (*HIERARCHICAL, "CPT", "HCPCS")
    return [f"{system} {category if dot else code[:3]}*"] if is_grouped else []


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)
