"""The table dictionary: `python -m cohortml.report.dictionary > docs/tables.md`."""

from cohortml.disclosure.release import RELEASED
from cohortml.warehouse.schema import Table, declared_tables

_INTRODUCTION = """\
# Tables

What analysts query, with `cohortml query` or any DuckDB or PostgreSQL client.
[sql/examples](../sql/examples) has queries to start from.

- Each name shows the current results. `NAME_history` adds the earlier runs that are still kept.
- Every table also has `run_id` and `flow`. A flow replaces only its own rows, so filter by `flow`
  where several write a table: `surveillance` is the flow of `cohortml run`.
- The whole cohort is `stratifier = 'all'`. Intervals are 95%. What cannot be estimated is NULL.
- "Released" marks the columns that [a release](releases.md) holds: `as is`, or `protected`,
  which is hidden, rounded, or worked out again from rounded counts. A release also has
  [a few columns of its own](releases.md#the-released-tables).

This page is written by `python -m cohortml.report.dictionary > docs/tables.md`.
"""


def dictionary() -> str:
    tables = sorted(declared_tables().values(), key=lambda table: table.name)
    index = [f"| [`{table.name}`](#{table.name}) | {table.grain} |" for table in tables]
    lines = [_INTRODUCTION, "| Table | One row per |", "|---|---|", *index]
    return "\n".join(lines + [line for table in tables for line in _section(table)])


def _section(table: Table) -> list[str]:
    lists = RELEASED.get(table.name, {"copied": [], "derived": []})
    released = dict.fromkeys(lists["copied"], "as is") | dict.fromkeys(
        lists["derived"], "protected"
    )
    lines = ["", f"## {table.name}", "", f"One row per {table.grain}.", ""]
    lines += ["| Column | Type | Meaning | Released |", "|---|---|---|---|"]
    for column in table.columns:
        meaning = column.description.replace("|", r"\|")
        cells = (f"`{column.name}`", column.type, meaning, released.get(column.name, ""))
        lines.append(f"| {' | '.join(cells)} |")
    return lines


if __name__ == "__main__":
    print(dictionary())
