"""Whose notes to copy. Notes are most of a source, and few patients are candidates."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.sources.definition import SourceTable

_BETWEEN_WORDS = r"[^0-9A-Za-z.]+"


class NeededNotes:
    """Watches the other tables go by for labelled patients and those with a listed code.

    It ignores systems, dates and ages, so it finds every candidate and a few others.
    """

    def __init__(self, prefixes: Collection[str]) -> None:
        starts = _bare(pa.array(list(prefixes), pa.string()))
        lengths = pc.binary_length(starts)
        # One look-up for each length, however many codes there are.
        self._starts = {n.as_py(): starts.filter(pc.equal(lengths, n)) for n in lengths.unique()}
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
        return pa.concat_arrays(self._patients).unique()

    def _listed(self, cells: pa.Array) -> pa.Array:
        """Whether a cell, or any word of one such as "ICD10CM:Q21.1", starts as a listed code."""
        distinct = cells.unique().drop_null()
        several = distinct.filter(pc.match_substring_regex(distinct, _BETWEEN_WORDS))
        words = pc.split_pattern_regex(several, _BETWEEN_WORDS)
        codes = _bare(pa.concat_arrays([distinct, words.flatten()]))
        owners = pa.concat_arrays([distinct, several.take(words.value_parent_indices())])
        found = pa.repeat(False, len(codes))
        for length, starts in self._starts.items():
            found = pc.or_(found, pc.is_in(pc.utf8_slice_codeunits(codes, 0, length), starts))
        return pc.is_in(cells, owners.filter(found))


def _bare(codes: pa.Array) -> pa.Array:
    undotted = pc.replace_substring(pc.ascii_upper(codes), ".", "")
    return pc.replace_substring_regex(undotted, "[^0-9A-Z]+", "")
