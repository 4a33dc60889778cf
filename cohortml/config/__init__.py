"""A project: its folder, its settings and how a new one is made."""
