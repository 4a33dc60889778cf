"""Encounters, their codes and their features, as the outcome models read them."""
