"""Whose notes to copy. Notes are most of a source, and few patients are candidates."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.codes import normalise
from cohortml.sources.definition import SourceTable


class NeededNotes:
    """Watches the other tables go by for labelled patients and those with a listed code.

    It ignores systems, dates and ages, so it finds every candidate and a few others.
    """

    def __init__(self, prefixes: Collection[str]) -> None:
        starts = (normalise(prefix).removesuffix("*") for prefix in prefixes)
        spellings = ("[^0-9A-Z]*".join(["", *map(re.escape, start)]) for start in starts)
        self._pattern = "(?i)^(?:" + ("|".join(spellings) or "$.") + ")"
        self._patients = [pa.array([], pa.string())]
        self._concepts = [pa.array([], pa.string())]

    def watch(self, table: SourceTable, batch: pa.RecordBatch) -> None:
        matches = pa.repeat(table.needs_notes, len(batch))
        for name in table.of_kind("code"):
            matches = pc.or_kleene(matches, pc.match_substring_regex(batch[name], self._pattern))
        patients, concepts = table.of_kind("patient"), table.of_kind("concept")
        if not patients:
            # A vocabulary, through which later tables refer to their codes.
            self._concepts += [batch[name].filter(matches).drop_null() for name in concepts]
            return
        for name in concepts:
            matches = pc.or_kleene(matches, pc.is_in(batch[name], pa.concat_arrays(self._concepts)))
        self._patients.append(batch[patients[0]].filter(matches).drop_null().unique())

    def patients(self) -> pa.Array:
        return pa.concat_arrays(self._patients).unique()
