"""The stages for outcomes. torch is imported only for a network."""
