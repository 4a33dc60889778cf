import itertools

import pytest

from cohortml.sources.landing import land
from cohortml.sources.layouts import native_tables
from cohortml.sources.settings import SourceSettings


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
