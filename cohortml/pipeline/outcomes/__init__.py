"""The stages for outcomes. torch is imported only to fit a model."""
