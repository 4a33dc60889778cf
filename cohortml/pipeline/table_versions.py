"""Carrying over a checked table if it, and all that it is checked against, is unchanged."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cohortml.quality.checking import checked_against
from cohortml.quality.findings import Finding
from cohortml.records.schema import TABLES
from cohortml.runtime.cache import key_of
from cohortml.sources.landing import Landed
from cohortml.sources.versions import DELETIONS

# In a checked table's folder. Spark and Arrow pass over a name that starts so.
_VERSION = "_version"


def versions_of(landed: Landed, settings_key: str) -> dict[str, str]:
    layout, versions = landed.layout, dict[str, str]()
    for name, table in TABLES.items():
        read = [name]
        if name in layout.selects:
            sql = "\n".join([layout.selects[name], *layout.views.values(), DELETIONS])
            read = [each for each in landed.tables if re.search(rf"\b{each}\b", sql, re.I)]
        # An unchanged file lands as a link to what it became last time.
        files = [(file.name, file.stat()) for each in read for file in landed.tables[each].files]
        stamps = [(file, s.st_ino, s.st_size, s.st_mtime_ns) for file, s in files]
        against = [versions[other] for other in checked_against(table)]
        versions[name] = key_of(settings_key, stamps, against)
    if "notes" in layout.selects:
        # Text is found by its place, which a query may number otherwise each time.
        del versions["notes"]
    return versions


def carry_over(versions: Mapping[str, str], earlier: Path, checked: Path) -> list[str]:
    """Move the tables that are still current from the `earlier` checked ones, and name them."""
    marks = {name: earlier / name / _VERSION for name in versions}
    same = [
        name for name, path in marks.items() if path.exists() and path.read_text() == versions[name]
    ]
    checked.mkdir(exist_ok=True)
    for name in same:
        (earlier / name).rename(checked / name)
    return same


def mark(versions: Mapping[str, str], checked: Path, findings: Iterable[Finding]) -> None:
    # What lies in the future today may not tomorrow.
    dated = {f.table_name for f in findings if f.rule == "in_future" and f.rows_failed}
    for name, version in versions.items():
        path = checked / name / _VERSION
        if name not in dated and path.parent.exists() and not path.exists():
            path.write_text(version)
