"""Validation rules, expectations and the quarantine."""
