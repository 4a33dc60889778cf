"""A simulated three-site health system whose true diagnoses are known."""
