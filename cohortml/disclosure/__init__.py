"""Turning results into tables that are safe to send out."""
