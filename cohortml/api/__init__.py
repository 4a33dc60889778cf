"""The Python API, which the command line and the Prefect flows also call."""
