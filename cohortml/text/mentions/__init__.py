"""Where notes mention a concept, and what they say of it."""
