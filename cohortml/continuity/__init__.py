"""Comparing the source with what the last accepted run saw."""
