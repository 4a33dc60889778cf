"""Phenotype definitions and the models that classify candidates."""
