import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cohortml  # noqa: F401  (turns telemetry off before any library is imported)
from tests.postgres import postgres  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


# First, since `-m` selects in this same hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever needs a database server or a public data set belongs to the slow tier."""
    for item in items:
        url = item.callspec.params.get("url") if hasattr(item, "callspec") else None
        if url == "postgresql" or {"postgres", "public_data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark():
    from cohortml.engine.session import start_spark
    from cohortml.engine.settings import SparkSettings

    return start_spark(SparkSettings(), small=True)


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("COHORTML_TEST_DATA"):
        pytest.skip("COHORTML_TEST_DATA does not name the folder of public data sets")
    return Path(os.environ["COHORTML_TEST_DATA"])


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A simulated extract. Tests must not change it."""
    from cohortml.simulation.hospital import simulate

    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, patients=1000, seed=7, sample=300, epilepsy_sample=120, registry=40)
    return folder


@pytest.fixture(scope="session")
def surveilled(spark, simulated, tmp_path_factory):
    """A project on which `run` has completed once. To change it, copy it with `symlinks=True`."""
    from cohortml import open_project
    from cohortml.config.scaffold import create_project

    folder = tmp_path_factory.mktemp("surveilled")
    create_project(
        folder, str(simulated), phenotypes=["chd-asd", "epilepsy"], outcomes=["mortality"]
    )
    open_project(folder).run()
    return folder
