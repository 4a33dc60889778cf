"""The subgroups that figures are given for."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from cohortml.estimation.classes import Indices

ALL = "all"


def groups(column: pa.ChunkedArray) -> dict[str, Indices]:
    """The rows of each value, by its text and in that order. A null is `unknown`."""
    encoded = column.cast(pa.string()).fill_null("unknown").combine_chunks().dictionary_encode()
    codes = np.asarray(encoded.indices)
    values = encoded.dictionary.to_pylist()
    return {value: np.flatnonzero(codes == values.index(value)) for value in sorted(values)}


def strata(table: pa.Table, stratifiers: Sequence[str]) -> Iterator[tuple[str, str, Indices]]:
    """(stratifier, stratum, rows): the whole table, then each value of each column that has any."""
    yield ALL, ALL, np.arange(table.num_rows)
    for stratifier in filled(table, stratifiers):
        for stratum, rows in groups(table[stratifier]).items():
            yield stratifier, stratum, rows


def filled(table: pa.Table, columns: Sequence[str]) -> list[str]:
    """Those of `columns` in which `table` has any value, but no `found_by` that is all `codes`."""
    return [
        name
        for name in columns
        if name in table.column_names
        and set(table[name].unique().to_pylist()) - {None, "codes" if name == "found_by" else None}
    ]
