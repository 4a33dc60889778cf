"""The `default` model, and the evidence behind any model's labels."""
