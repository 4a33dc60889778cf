"""Accuracy, case counts and their intervals, from arrays."""
