"""Finding the cells that start as one of many codes, whatever their case and punctuation."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc


class Prefixes:
    def __init__(self, prefixes: Collection[str]) -> None:
        starts = _bare(pa.array(list(prefixes), pa.string()))
        lengths = pc.binary_length(starts)
        # One look-up for each length, however many codes there are.
        self._starts = {n.as_py(): starts.filter(pc.equal(lengths, n)) for n in lengths.unique()}

    def match(self, cells: pa.Array) -> pa.Array:
        codes, found = _bare(cells), pa.repeat(False, len(cells))
        for length, starts in self._starts.items():
            found = pc.or_(found, pc.is_in(pc.utf8_slice_codeunits(codes, 0, length), starts))
        return found


def _bare(codes: pa.Array) -> pa.Array:
    undotted = pc.replace_substring(pc.ascii_upper(codes), ".", "")
    return pc.replace_substring_regex(undotted, "[^0-9A-Z]+", "")
