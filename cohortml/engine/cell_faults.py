"""What a cell can do to a user's SQL. Spark's own message would quote the cell."""

import re
from collections.abc import Callable
from typing import TypeVar

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from cohortml.runtime.errors import DataError

T = TypeVar("T")

# Spark's names for the faults, with the cause and the function that would not have failed.
_FAULTS = {
    r"CAST_\w+|NUMERIC_VALUE_OUT_OF_RANGE": ("a CAST cannot convert a cell", "try_cast"),
    r"CANNOT_PARSE_TIME\w*|DATETIME_FIELD_\w+|INCONSISTENT_BEHAVIOR_CROSS_VERSION": (
        "a cell is not the date that the SQL expects",
        "try_to_timestamp",
    ),
    r"INVALID_FORMAT|CONVERSION_INVALID_INPUT": ("a cell has another format", "try_to_number"),
    r"\w+_BY_ZERO|\w*ARITHMETIC_OVERFLOW": ("a number is zero or too large", "try_divide"),
    r"INVALID_ARRAY_INDEX\w*": ("a list is shorter than the SQL expects", "try_element_at"),
}


def naming_cell_faults(where: str, job: Callable[[], T]) -> T:
    """`job()`, or a DataError if a cell makes the SQL that is written at `where` fail."""
    try:
        return job()
    except (PySparkException, Py4JError) as error:
        message = str(error)
        found = [
            fault for names, fault in _FAULTS.items() if re.search(rf"\[({names})[].]", message)
        ]
        if not found:
            raise
    line = "".join(f", line {n}" for n in re.findall(r"^== SQL \(line (\d+),", message, re.M)[-1:])
    # Raised out here, so that it does not carry the cell in its context.
    raise DataError(
        f"{where}{line}: {found[0][0]}. Fix the source, or use {found[0][1]}, which gives NULL for "
        "such a cell."
    )
