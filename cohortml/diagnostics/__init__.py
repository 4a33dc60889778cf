"""How a definition meets a source: its codes, criteria and terms."""
