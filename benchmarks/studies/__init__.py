"""The experiments behind the accuracy figures in docs/studies."""
