import itertools

import pyarrow.parquet as pq
import pytest

from cohortml.sources.landing import land
from cohortml.sources.layouts import native_tables
from cohortml.sources.settings import SourceSettings
from tests.sources.saving import HEADER, REQUIRED


@pytest.fixture
def landed(tmp_path):
    """Lands a source, given its location, any settings, and `land`'s own options."""
    numbers = itertools.count()

    def landed(location, options=None, **settings):
        source = SourceSettings(location=str(location), **settings)
        # With characters that mean something in a URL or to Spark's patterns.
        return land(source, tmp_path, tmp_path / f"landed [{next(numbers)}] é", **options or {})

    return landed


@pytest.fixture
def native(spark, landed):
    """The named native tables of a source, each as a list of rows."""

    def native(location, *names, **settings):
        tables = native_tables(spark, landed(location, **settings))
        return [tables[name].toArrow().to_pylist() for name in names]

    return native


@pytest.fixture
def read(tmp_path, landed):
    """Lands `files` beside the required tables, and gives some columns of one table."""

    def read(files, table="notes", columns=HEADER, options=None, **settings):
        for name, content in {**REQUIRED, **files}.items():
            if content is not None:
                path = tmp_path / "source" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = pq.read_table(landed("source", options, **settings).tables[table].path)
        return [list(row.values()) for row in rows.select(columns).to_pylist()]

    return read
