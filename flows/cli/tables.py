"""Tables for a terminal."""

import re
from collections.abc import Sequence
from numbers import Number

# A note must not be able to move the cursor, or to start a row of its own.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def print_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Columns as wide as their cells: unlike rich's, these are never cut to fit."""
    lines = [[_shown(value) for value in row] for row in [names, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(_is_number(row[at]) for row in rows) for at in range(len(names))]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print(
            "  ".join(
                c.rjust(width) if right else c.ljust(width) for c, width, right in cells
            ).rstrip()
        )


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "NULL" if value is None else _CONTROL.sub(" ", str(value))
