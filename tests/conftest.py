import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cohortml  # noqa: F401  (turns telemetry off before any library is imported)

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark():
    from cohortml.engine.session import start_spark
    from cohortml.engine.settings import SparkSettings

    return start_spark(SparkSettings())


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("COHORTML_TEST_DATA"):
        pytest.skip("COHORTML_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["COHORTML_TEST_DATA"])
