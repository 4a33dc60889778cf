"""FHIR resources of which an export also holds a later version, or the deletion."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow.dataset

from cohortml.databases.sql import quoted
from cohortml.sources.part_copy import FILE
from cohortml.sources.parts import LINE

# The table in which an incremental export lists what has been deleted.
DELETIONS = "bundle"
# A resource without an id is the only one of its kind. A deletion is one more version, without a
# place, and the last if it has no date.
_OUTDATED = f"""
    SELECT {FILE}, {LINE}
    FROM (
        SELECT {FILE}, {LINE}, head[1] AS id, try_cast(head[2] AS TIMESTAMPTZ) AS made_at,
            try_cast(head[3] AS BIGINT) AS version
        FROM heads
        UNION ALL BY NAME
        SELECT target[2] AS id, coalesce(try_cast(made_at AS TIMESTAMPTZ), 'infinity') AS made_at
        FROM deletions
        WHERE lower(target[1]) = $kind
    )
    WHERE id IS NOT NULL
    QUALIFY {LINE} IS NOT NULL AND row_number() OVER (
        PARTITION BY id
        ORDER BY made_at DESC, {LINE} IS NULL DESC, version DESC, {FILE} DESC, {LINE} DESC
    ) > 1"""
_DELETIONS = r"""
    CREATE VIEW deletions AS
    SELECT made_at, regexp_extract_all(path, '[^/]+')[-2:] AS target
    FROM (
        SELECT try(resource ->> '$.meta.lastUpdated') AS made_at,
            unnest(try(resource -> '$.entry[*].request')) AS request,
        FROM bundles
    ), LATERAL (SELECT split_part(request ->> 'url', '/_history/', 1) AS path)
    WHERE upper(request ->> 'method') = 'DELETE'"""


def write_outdated(landed: Path, column: str, bundles: Path | None, target: Path) -> bool:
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
        none = pyarrow.schema({"resource": pyarrow.string()}).empty_table()
        db.register("bundles", pyarrow.dataset.dataset(bundles or none))
        db.execute(_DELETIONS)
        values = {"kind": landed.name, "target": str(target)}
        written = db.execute(f"COPY ({_OUTDATED}) TO $target (FORMAT parquet)", values)
        return written.fetchall() != [(0,)]
