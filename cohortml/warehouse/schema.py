"""The tables that analysts query, as declared in `tables/*.toml`."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import pyarrow as pa

# A declared type in Arrow, and in the SQL that both back ends read.
TYPES: dict[str, tuple[pa.DataType, str]] = {
    "text": (pa.string(), "TEXT"),
    "integer": (pa.int64(), "BIGINT"),
    "number": (pa.float64(), "DOUBLE PRECISION"),
    "boolean": (pa.bool_(), "BOOLEAN"),
    "date": (pa.date32(), "DATE"),
    "timestamp": (pa.timestamp("us"), "TIMESTAMP"),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    grain: str = ""
    # A log shows the rows of every run, not only the latest.
    log: bool = False

    @property
    def arrow_schema(self) -> pa.Schema:
        return pa.schema([(column.name, TYPES[column.type][0]) for column in self.columns])


@cache
def declared_tables() -> dict[str, Table]:
    tables = {}
    for file in sorted(files("cohortml.warehouse").joinpath("tables").iterdir(), key=str):
        if file.name.endswith(".toml"):
            for name, entry in tomllib.loads(file.read_text(encoding="utf-8")).items():
                if name in tables:
                    raise ValueError(f"{file.name} declares the table {name} a second time")
                columns = tuple(Column(key, *rest) for key, rest in entry.pop("columns").items())
                tables[name] = Table(name, columns, **entry)
    return tables


def table_like(name: str, schema: pa.Schema) -> Table:
    """A declaration for rows that have none, as those of a release."""
    return Table(name, tuple(Column(field.name, _type_of(field.type)) for field in schema))


def _type_of(arrow_type: pa.DataType) -> str:
    tests: dict[str, Callable[[pa.DataType], bool]] = {
        "integer": pa.types.is_integer,
        "number": lambda t: pa.types.is_floating(t) or pa.types.is_decimal(t),
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "timestamp": pa.types.is_timestamp,
    }
    return next((name for name, test in tests.items() if test(arrow_type)), "text")
