"""Words, n-grams and mentions in clinical notes."""
