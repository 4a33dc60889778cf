"""Whose notes to copy. Notes are most of a source, and few patients are candidates."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.sources.definition import SourceTable
from cohortml.sources.prefixes import Prefixes

_BETWEEN_WORDS = r"[^0-9A-Za-z.]+"


class NeededNotes:
    """Watches the other tables go by for labelled patients and those with a listed code.

    It ignores systems, dates and ages, so it finds every candidate and a few others.
    """

    def __init__(self, prefixes: Collection[str]) -> None:
        self._prefixes = Prefixes(prefixes)
        self._patients = [pa.array([], pa.string())]
        self._concepts = [pa.array([], pa.string())]

    def watch(self, table: SourceTable, batch: pa.RecordBatch) -> None:
        matches = pa.repeat(table.needs_notes or table.only_named, len(batch))
        for name in table.of_kind("code"):
            matches = pc.or_kleene(matches, self._listed(batch[name]))
        patients, concepts = table.of_kind("patient"), table.of_kind("concept")
        if not patients:
            # A vocabulary, through which later tables refer to their codes.
            self._concepts += [batch[name].filter(matches).drop_null() for name in concepts]
            return
        for name in concepts:
            matches = pc.or_kleene(matches, pc.is_in(batch[name], pa.concat_arrays(self._concepts)))
        self._patients.append(batch[patients[0]].filter(matches).drop_null().unique())

    def patients(self) -> pa.Array:
        """In ascending order."""
        return pa.concat_arrays(self._patients).unique().sort()

    def _listed(self, cells: pa.Array) -> pa.Array:
        """Whether a cell, or any word of one such as "ICD10CM:Q21.1", starts as a listed code."""
        distinct = cells.unique().drop_null()
        several = distinct.filter(pc.match_substring_regex(distinct, _BETWEEN_WORDS))
        words = pc.split_pattern_regex(several, _BETWEEN_WORDS)
        found = self._prefixes.match(pa.concat_arrays([distinct, words.flatten()]))
        owners = pa.concat_arrays([distinct, several.take(words.value_parent_indices())])
        return pc.is_in(cells, owners.filter(found))
