"""The rules that each native table's rows are checked against."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from cohortml.records.schema import TABLES
from cohortml.records.values import SPELLINGS, unmapped_value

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
    # A `skip` is counted like a warning, but the row is left out: nothing is lost with it.
    severity: Literal["error", "warning", "skip"]
    when: str
    description: str

    @property
    def flag(self) -> str:
        """The 0/1 column that marks the rows that break the rule."""
        return f"breaks_{self.name}"


@cache
def rules_for(table: str) -> list[Rule]:
    """In order of precedence: the quarantine gives the first error that a row has."""
    rules = []
    spec = TABLES[table]
    for column in spec.columns:
        name = column.name
        if name == "text":
            rules.append(Rule("empty_text", "skip", "text is null", "the note has no text"))
        elif column.required:
            absent = f"{name}_written is null"
            rules.append(Rule(f"missing_{name}", "error", absent, f"{name} is empty"))
        if column.kind != "text":
            why = f"{name} is not {_FORMS[column.kind]}"
            rules.append(Rule(f"unreadable_{name}", "error", f"{name}_unreadable", why))
        if name in SPELLINGS:
            # A denominator counted under the wrong group would change a rate.
            strict = table == "denominators"
            why = f"{name} has an unknown spelling"
            why += "" if strict else f", and counts as {unmapped_value(name)}"
            why += f": map it under [validation.values.{name}]"
            severity: Literal["error", "warning"] = "error" if strict else "warning"
            rules.append(Rule(f"unmapped_{name}", severity, f"{name}_unmapped", why))
    if spec.key:
        why = f"rows with the same {', '.join(spec.key)} differ, and none can be preferred"
        rules.append(Rule("duplicate_key", "error", "conflicting", why))
    rules.append(Rule("repeated_row", "skip", "repeated", "an exact repeat; one copy is kept"))
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for section in ["events"] * spec.is_event + ["coded"] * spec.is_coded + [table]:
        for name, rule in written.get(section, {}).items():
            filled = {key: text.replace("{time}", spec.time or "") for key, text in rule.items()}
            rules.append(Rule(name, **filled))
    return rules
