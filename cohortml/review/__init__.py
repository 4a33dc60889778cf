"""Chart review: drawing samples, taking answers back, and design weights."""
