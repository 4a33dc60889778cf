"""The HTML report: one self-contained page, from the aggregate tables alone."""
