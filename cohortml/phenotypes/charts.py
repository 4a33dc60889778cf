"""Candidates' charts, as models see them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cohortml.runtime.parquet import batches_of

Rows = NDArray[np.intp]

# A diagnosis or procedure, or a medication or measurement that the definition names.
CODE = pa.struct(
    {
        "system": pa.string(),
        "code": pa.string(),
        "coded_on": pa.date32(),
        "value": pa.float64(),
        "unit": pa.string(),
    }
)
NOTE = pa.struct(
    {
        "written_on": pa.date32(),
        "note_id": pa.string(),
        "note_type": pa.string(),
        "specialty": pa.string(),
        "encounter_type": pa.string(),
        "text": pa.string(),
    }
)
# One row per candidate. Both lists are in time order, and empty rather than null.
CHART = pa.schema(
    {
        "patient_id": pa.string(),
        "index_date": pa.date32(),
        "site": pa.string(),
        "age_days": pa.int32(),
        "codes": pa.list_(CODE),
        "notes": pa.list_(NOTE),
    }
)


class Reading(Protocol):
    """Something with one entry per chart, such as tokens."""

    def take(self, rows: Rows, /) -> Self: ...


R = TypeVar("R", bound=Reading)
T = TypeVar("T")


@dataclass
class _Shelf:
    """All the charts that views share, and what has been read from them."""

    batches: Callable[[], Iterable[pa.RecordBatch]]
    readings: dict[Hashable, Any] = field(default_factory=dict)


class Charts:
    """A selection of charts. Text is streamed, never held: only readings of it stay in memory."""

    def __init__(self, shelf: _Shelf, rows: Rows | None = None) -> None:
        self._shelf = shelf
        self._rows = rows
        self._memo: dict[Hashable, Any] = {}

    @classmethod
    def from_arrow(cls, charts: pa.Table | pa.RecordBatch) -> Self:
        table = pa.table(charts).select(CHART.names).cast(CHART)
        return cls(_Shelf(table.to_batches))

    @classmethod
    def from_parquet(cls, files: Sequence[Path]) -> Self:
        return cls(_Shelf(lambda: (b.cast(CHART) for b in batches_of(files, CHART.names, 64))))

    def __len__(self) -> int:
        return self.patients.num_rows

    def take(self, rows: Rows) -> "Charts":
        return Charts(self._shelf, rows if self._rows is None else self._rows[rows])

    def rewritten(self, change: Callable[[pa.RecordBatch], pa.RecordBatch]) -> "Charts":
        """The same selection, with each batch passed through `change` before it is read."""
        return Charts(_Shelf(lambda: map(change, self._shelf.batches())), self._rows)

    @cached_property
    def patients(self) -> pa.Table:
        """The columns of CHART without `notes`, and `note_count`."""
        return self.read(_without_notes)

    def read(self, reader: Callable[..., R], *arguments: Hashable) -> R:
        """`reader(batches, *arguments)` for these charts.

        It runs once, over every chart on the shelf, so it must use no labels and no statistic
        across patients: that would cross the folds.
        """
        key = (reader, *arguments)
        readings = self._shelf.readings
        if key not in readings:
            readings[key] = reader(self._shelf.batches(), *arguments)
        reading: R = readings[key]
        return reading if self._rows is None else reading.take(self._rows)

    def has_read(self, reader: Callable[..., Reading], *arguments: Hashable) -> bool:
        return (reader, *arguments) in self._shelf.readings

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Share work between the models that are fitted on, or applied to, this very selection."""
        if key not in self._memo:
            self._memo[key] = compute()
        result: T = self._memo[key]
        return result


def _without_notes(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    schema = CHART.remove(CHART.get_field_index("notes")).append(pa.field("note_count", pa.int32()))
    return pa.Table.from_batches(
        [
            batch.drop_columns("notes").append_column("note_count", batch["notes"].value_lengths())
            for batch in batches
        ],
        schema,
    )
