"""The stages of every job, without Prefect. Start reading at `jobs/surveillance.py`."""
