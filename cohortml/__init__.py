"""Cohort surveillance from a hospital's codes and notes.

>>> project = cohortml.open_project("study")
>>> result = project.run()
>>> counts = project.query("select * from case_counts")
"""

import os
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cohortml.runtime.home import stand_in_for_home as _stand_in_for_home

if TYPE_CHECKING:
    from cohortml.api.project import Project, init_project, open_project
    from cohortml.api.sharing import pool
    from cohortml.phenotypes.classifier import PhenotypeClassifier
    from cohortml.pipeline.jobs.checking import CheckResult
    from cohortml.pipeline.publishing import RunResult
    from cohortml.runtime.errors import (
        CohortmlError,
        DataError,
        SettingsError,
        TooFewLabelsError,
        UnavailableError,
    )

__version__ = "0.2.0"
__all__ = [
    "CheckResult",
    "CohortmlError",
    "DataError",
    "PhenotypeClassifier",
    "Project",
    "RunResult",
    "SettingsError",
    "TooFewLabelsError",
    "UnavailableError",
    "init_project",
    "open_project",
    "pool",
]
# Searched in this order, so that a light name imports nothing heavy.
_HOMES = (
    "runtime.errors",
    "api.project",
    "api.sharing",
    "pipeline.publishing",
    "pipeline.jobs.checking",
    "phenotypes.classifier",
)

# These libraries report usage unless told not to, and read the switch when first imported.
for _name, _value in {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)

_stand_in_for_home()

# Rows cross between Spark and Python as Arrow, never as pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"cohortml.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'cohortml' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
