"""Connolly et al.'s support vector machine over ranked n-grams."""
