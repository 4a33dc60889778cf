"""Discrimination and calibration of outcome models on held-out patients."""
