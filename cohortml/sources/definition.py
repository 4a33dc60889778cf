"""What a layout is: the source tables that it reads, and one SELECT for each native table."""

import re
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from cohortml.config.strict import Section, read_text, read_toml, suggestion
from cohortml.records import schema
from cohortml.runtime.errors import SettingsError
from cohortml.sources.settings import SHIPPED_LAYOUTS

Kind = Literal[
    "text", "id", "patient", "code", "concept", "name", "note", "line", "json",
    "date", "birth_date", "boolean", "count", "number", "quantity",
]  # fmt: skip
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]


class SourceColumn(Section):
    kind: Kind
    required: bool = True
    # Whether a row may hold several, in columns such as DX1 and DX2.
    numbered: bool = False


def _from_shorthand(entry: object) -> object:
    """A layout writes a column as its kind, with a question mark if it may be absent."""
    if isinstance(entry, str):
        return {"kind": entry.removesuffix("?"), "required": not entry.endswith("?")}
    return entry


class SourceTable(Section):
    columns: dict[Name, Annotated[SourceColumn, BeforeValidator(_from_shorthand)]]
    required: bool = True
    unquoted_tabs: bool = False
    # Whether the notes of every patient in this table are needed.
    needs_notes: bool = False
    # Whether only the rows with a code, name or concept that some definition names are needed.
    only_named: bool = False
    # For a table that no layout.toml declares, `columns` only serve to find the header.
    undeclared: bool = False

    @model_validator(mode="after")
    def _check_lines(self) -> Self:
        if self.of_kind("line") and not (self.of_kind("id") and self.of_kind("note")):
            raise ValueError("a `line` column needs the note's `id` and its `note` beside it")
        return self

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]

    def kind_of(self, name: str) -> Kind:
        """Also of `code#2`, which is how a numbered column's further ones are bound."""
        column = self.columns.get(name.partition("#")[0])
        return column.kind if column else "text"


class Skips(Section):
    """The words for each reason that a SELECT gives as `_skipped`."""

    # Rows that are no record of the patient, and rows that are one but cannot be read.
    harmless: dict[Name, str] = Field(default_factory=dict)
    lost: dict[Name, str] = Field(default_factory=dict)


class _Manifest(Section):
    shifted_dates: bool = False
    folders: tuple[str, ...] = ()
    # A promise that `patient` and `code` columns reach the native tables as they are.
    filter_notes: bool = False
    # Further columns that the SELECTs give, for projects that name them as attributes.
    attributes: tuple[Name, ...] = ()
    skips: Skips = Skips()
    tables: dict[Name, SourceTable] = Field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """A native table without a SELECT is read as it stands, so labels can join any layout."""

    name: str
    selects: dict[str, str]
    tables: dict[str, SourceTable]
    folders: tuple[str, ...]
    shifted_dates: bool
    filter_notes: bool
    # The attributes that the project names, and those that the SELECTs give in any case.
    attributes: tuple[str, ...]
    offered: tuple[str, ...] = ()
    # Queries that several SELECTs read, by name.
    views: dict[str, str] = field(default_factory=dict)
    skips: Skips = field(default_factory=Skips)


def load_layout(name: str, project_dir: Path, attributes: tuple[str, ...] = ()) -> Layout:
    native = {n: _native(table.with_attributes(attributes)) for n, table in schema.TABLES.items()}
    if name == "native":
        return Layout(name, {}, native, (), False, filter_notes=True, attributes=attributes)
    shipped = Path(str(files("cohortml.sql"))) / "layouts"
    folder = (shipped if name in SHIPPED_LAYOUTS else project_dir) / name
    selects = _queries(folder)
    if name in ("mimic3", "mimic4"):
        selects |= _queries(shipped / "mimic")
    if not selects:
        raise SettingsError(
            f"source.layout: '{name}' is neither a shipped layout nor a folder of .sql files; "
            + suggestion(name, SHIPPED_LAYOUTS)
        )
    for table in selects.keys() - schema.TABLES.keys():
        raise SettingsError(
            f"{folder / table}.sql is named after no native table; "
            + suggestion(table, schema.TABLES)
        )
    path = folder / "layout.toml"
    manifest = read_toml(path, _Manifest) if path.exists() else _Manifest()
    views = _queries(folder / "views")
    tables = dict(manifest.tables or _undeclared(views | selects))
    tables |= {table: columns for table, columns in native.items() if table not in selects}
    return Layout(
        name,
        selects,
        tables,
        manifest.folders,
        manifest.shifted_dates,
        manifest.filter_notes,
        attributes,
        manifest.attributes,
        views,
        manifest.skips,
    )


def _queries(folder: Path) -> dict[str, str]:
    return {path.stem.lower(): read_text(path) for path in sorted(folder.glob("*.sql"))}


def _undeclared(selects: dict[str, str]) -> dict[str, SourceTable]:
    """What follows FROM or JOIN may be a source's table, and any word may be one of its columns."""
    sql = re.sub(r"--.*|`", "", "\n".join(selects.values()).lower())
    word = r"\b[a-z][a-z0-9_]*"
    lists = re.findall(rf"\b(?:from|join)\s+((?:{word}(?:\s+as)?(?:\s+\w+)?\s*,\s*)*{word})", sql)
    names = sorted({entry.split()[0] for listed in lists for entry in listed.split(",")})
    columns = dict.fromkeys(re.findall(word, sql), SourceColumn(kind="text", required=False))
    # What notes.sql selects as `text`, alone or in one function, is a note.
    notes = re.sub(r"--.*|`|'[^']*'", "", selects.get("notes", "").lower())
    selected = re.search(r"(\w+|\([^()]*\))\s+as\s+text\b", notes)
    for name in re.findall(word, selected[1] if selected else "text" * bool(notes)):
        columns[name] = SourceColumn(kind="note", required=False)
    return dict.fromkeys(names, SourceTable(columns=columns, required=False, undeclared=True))


def _native(table: schema.Table) -> SourceTable:
    columns = {c.name: SourceColumn(kind=_kind(c), required=c.required) for c in table.columns}
    if table.name == "codes":
        columns["code"] = SourceColumn(kind="code", numbered=True)
    if table.name == "notes":
        columns["line"] = SourceColumn(kind="line", required=False)
    return SourceTable(
        columns=columns,
        required=table.required,
        needs_notes=table.name == "labels",
        only_named=table.only_named,
    )


def _kind(column: schema.Column) -> Kind:
    by_type: dict[schema.Kind, Kind] = {
        "date": "date",
        "timestamp": "date",
        "boolean": "boolean",
        "integer": "count",
        "number": "number",
    }
    return column.role or by_type.get(column.kind, "text")
