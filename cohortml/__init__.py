"""Cohort surveillance from a hospital's codes and notes."""

import os
import warnings

__version__ = "0.1.0"

# These libraries report usage unless told not to, and read the switch when first imported.
for _name, _value in {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)

# Rows cross between Spark and Python as Arrow, never as pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
