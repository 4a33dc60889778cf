"""Dropping the medications and measurements that no definition names, before any cleaning.

This is a coarse first pass, in which every code counts as a prefix. Validation makes the exact one.
"""

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.codes import normalise
from cohortml.records.event_filter import EventFilter
from cohortml.sources.dates import map_distinct
from cohortml.sources.definition import Kind, SourceTable
from cohortml.sources.prefixes import Prefixes

_HYPHENATED_NDC = r"^\s*\d+-\d+-\d+\s*$"


class NamedRows:
    def __init__(self, wanted: EventFilter) -> None:
        self.wanted = wanted
        self._codes = Prefixes([normalise(code) for code in wanted.codes])
        self._names = "|".join(_letters(pa.array(wanted.names, pa.string())).to_pylist())
        self.concepts = pa.array([], pa.string())

    def watch(self, table: SourceTable, batch: pa.RecordBatch) -> None:
        """Learns the named concepts of a vocabulary, through which later tables refer to codes."""
        concepts = table.of_kind("concept")
        if concepts and not table.of_kind("patient") and not self.wanted.is_empty:
            found = self.of(table, batch)[concepts[0]]
            self.concepts = pa.concat_arrays([self.concepts, found.drop_null()])

    def of(self, table: SourceTable, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The named rows, or all those of a table without a column to judge by."""
        judged = [c for c in table.of_kind("code", "name", "concept") if c in batch.schema.names]
        named = pa.repeat(not judged, len(batch))
        for column in judged:
            encoded = batch[column].dictionary_encode()
            verdicts = self._are_named(encoded.dictionary.cast(pa.string()), table.kind_of(column))
            named = pc.or_kleene(named, verdicts.take(encoded.indices))
        return batch.filter(named)

    def _are_named(self, cells: pa.Array, kind: Kind) -> pa.Array:
        # Any of them may be a code: a site's own item numbers and names are its codes.
        named = self._codes.match(cells)
        if pc.match_substring(cells, ":").true_count:
            unprefixed = pc.replace_substring_regex(cells, "^[^:]*:", "")
            named = pc.or_(named, self._codes.match(unprefixed))
        if (is_ndc := pc.match_substring_regex(cells, _HYPHENATED_NDC)).true_count:
            padded = map_distinct(pc.if_else(is_ndc, cells, ""), normalise, pa.string())
            named = pc.or_(named, self._codes.match(padded))
        if kind == "name" and self.wanted.names:
            return pc.or_(named, pc.match_substring_regex(_letters(cells), self._names))
        if kind == "concept":
            ids = pc.replace_substring_regex(cells, r"\s|\.0*\s*$", "")
            return pc.or_(named, pc.is_in(ids, self.concepts))
        return named


def _letters(names: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(names), r"[^\pL\pN]+", "")
