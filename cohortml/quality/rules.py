"""The rules that each native table's rows are checked against."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from cohortml.records.schema import TABLES, Column, Table
from cohortml.records.values import SPELLINGS, unmapped_value

FLAG_PREFIX = "breaks_"
_FORMS = {
    "date": "a date",
    "timestamp": "a date or a timestamp",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
}


@dataclass(frozen=True)
class Rule:
    name: str
    # An error's row is quarantined and a warning's is kept. A skipped row holds nothing to lose.
    severity: Literal["fatal", "error", "warning", "skipped"]
    when: str
    description: str
    # The column that becomes empty in a row that breaks the rule.
    empties: str | None = None
    # SQL for the rows that are sound in this respect. Where they are too few, the run stops.
    sound: str | None = None

    @property
    def flag(self) -> str:
        """The 0/1 column that marks the rows that break the rule."""
        return FLAG_PREFIX + self.name


@cache
def rules_for(name: str) -> list[Rule]:
    """In order of precedence: the quarantine gives the first error that a row has."""
    table = TABLES[name]
    rules = [rule for column in table.columns for rule in _of_column(column, table)]
    why = "a text cell holds a marker for empty, such as a dot, and counts as empty"
    rules.append(Rule("empty_marker", "warning", "empty_marker", why))
    if table.key:
        why = f"rows with the same {', '.join(table.key)} differ, and none can be preferred"
        rules.append(Rule("duplicate_key", "error", "conflicting", why))
    rules.append(Rule("repeated_row", "skipped", "repeated", "a repeat; one copy is kept"))
    by_name = {rule.name: rule for rule in rules}
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for section in ["events"] * table.is_event + ["coded"] * table.is_coded + [name]:
        for key, rule in written.get(section, {}).items():
            filled = {part: text.replace("{time}", table.time or "") for part, text in rule.items()}
            by_name[key] = Rule(key, **filled)
    return list(by_name.values())


def _of_column(column: Column, table: Table) -> Iterator[Rule]:
    name = column.name
    if name == "text":
        yield Rule("empty_text", "skipped", "text is null", "the note has no text", sound="kept")
    elif column.required:
        yield Rule(f"missing_{name}", "error", f"{name}_written is null", f"{name} is empty")
    if column.kind != "text":
        example = "1900-01-01" if column.kind in ("date", "timestamp") else "a dot"
        sound = "dated" if table.is_event and name == table.time else f"{name} is not null"
        for fault, why in (
            ("unreadable", f"{name} is not {_FORMS[column.kind]}"),
            ("placeholder", f"{name} is a placeholder, such as {example}"),
        ):
            rule = Rule(f"{fault}_{name}", "error", f"{name}_fault = '{fault}'", why)
            if not column.required:
                rule = replace(rule, severity="warning", description=f"{why}, and counts as empty")
            yield (
                replace(rule, sound=sound)
                if fault == "unreadable" and not column.required
                else rule
            )
    if name in SPELLINGS:
        # A denominator counted under the wrong group would change a rate.
        strict = table.name == "denominators"
        why = f"{name} has an unknown spelling"
        why += "" if strict else f", and counts as {unmapped_value(name)}"
        why += f": map it under [validation.values.{name}]"
        yield Rule(f"unmapped_{name}", "error" if strict else "warning", f"{name}_unmapped", why)
