"""Errors, redaction, progress and devices."""
