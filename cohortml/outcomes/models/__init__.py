"""The outcome models, their ensemble, and how they are fitted, stored and applied."""
