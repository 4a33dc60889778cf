"""The native tables, code systems and documented values."""
