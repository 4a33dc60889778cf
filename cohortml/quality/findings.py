"""What validation found: the rows of `data_quality`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    table_name: str
    rule: str
    description: str
    severity: str
    rows_checked: int
    rows_failed: int
    passed: bool

    @property
    def stops_run(self) -> bool:
        return self.severity == "fatal" and not self.passed


def describe(findings: Sequence[Finding], places: Mapping[tuple[str, str], str]) -> list[str]:
    """A line per broken rule, worst first, with where its first rows are."""
    lines = []
    for severity in ("fatal", "error", "warning"):
        for found in findings:
            if found.passed or found.severity != severity:
                continue
            line = f"  {severity}: {found.table_name}: {found.description}"
            if found.rows_failed:
                place = places.get((found.table_name, found.rule))
                line += f" ({found.rows_failed:,} of {found.rows_checked:,} rows"
                line += f"; {place})" if place else ")"
            lines.append(line)
    return lines
