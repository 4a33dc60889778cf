"""FHIR resources of which an export also holds a later version."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow.dataset

from cohortml.databases.sql import quoted
from cohortml.sources.part_copy import FILE
from cohortml.sources.parts import LINE

# A resource without an id is the only one of its kind.
_OUTDATED = f"""
    SELECT {FILE}, {LINE}
    FROM heads
    WHERE head[1] IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY head[1]
        ORDER BY try_cast(head[2] AS TIMESTAMPTZ) DESC, try_cast(head[3] AS BIGINT) DESC,
            {FILE} DESC, {LINE} DESC
    ) > 1"""


def write_outdated(landed: Path, column: str, target: Path) -> bool:
    """Writes the place of each such resource to `target`, and says whether there is any.

    Most exports have none. DuckDB finds that out several times faster than Spark's JSON parser.
    """
    head = (
        f"json_extract_string({quoted(column)}, ['id', '$.meta.lastUpdated', '$.meta.versionId'])"
    )
    with (
        TemporaryDirectory(dir=target.parent) as scratch,
        duckdb.connect(config={"temp_directory": scratch, "memory_limit": "1GB"}) as db,
    ):
        db.execute("SET TimeZone = 'UTC'")
        resources = db.from_arrow(pyarrow.dataset.dataset(landed))
        resources.select(f"{FILE}, {LINE}, try({head}) AS head").create_view("heads")
        written = db.execute(f"COPY ({_OUTDATED}) TO ? (FORMAT parquet)", [str(target)])
        return written.fetchall() != [(0,)]
