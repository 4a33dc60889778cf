"""Risks of an outcome from notes, from codes, or from both."""
