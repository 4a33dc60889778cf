"""Dropping the medications and measurements that no definition names, before any cleaning."""

from collections.abc import Callable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.event_filter import EventFilter
from cohortml.sources.definition import SourceTable


class NamedRows:
    """Judges each distinct code, name and concept once."""

    def __init__(self, wanted: EventFilter) -> None:
        self.wanted = wanted
        self._concepts: set[str] = set()
        has_code = lru_cache(maxsize=1 << 17)(wanted.has_code)
        self._tests: dict[str, Callable[[str], bool]] = {
            "code": lambda code: has_code(code) or has_code(_whole(code)),
            "name": lru_cache(maxsize=1 << 17)(wanted.has_name),
            # A site's own item numbers are their own codes.
            "concept": lambda id_: _whole(id_) in self._concepts or has_code(_whole(id_)),
        }

    def watch(self, table: SourceTable, batch: pa.RecordBatch) -> None:
        """Learns the named concepts of a vocabulary, through which later tables refer to codes."""
        concepts = table.of_kind("concept")
        if concepts and not table.of_kind("patient") and not self.wanted.is_empty:
            self._concepts.update(self.of(table, batch)[concepts[0]].to_pylist())

    def of(self, table: SourceTable, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The named rows. A table without a column to judge by is filtered later, in Spark."""
        judged = [c for c in table.of_kind("code", "name", "concept") if c in batch.schema.names]
        named = pa.repeat(not judged, len(batch))
        for column in judged:
            test, encoded = (
                self._tests[table.columns[column].kind],
                batch[column].dictionary_encode(),
            )
            cells = encoded.dictionary.to_pylist()
            verdicts = pa.array(
                [cell is not None and test(str(cell)) for cell in cells], pa.bool_()
            )
            named = pc.or_kleene(named, verdicts.take(encoded.indices))
        return batch.filter(named)


def _whole(number: str) -> str:
    """50852 for 50852.0, as a float or decimal column has it."""
    digits, _, decimals = number.strip().partition(".")
    return number.strip() if decimals.strip("0") else digits
