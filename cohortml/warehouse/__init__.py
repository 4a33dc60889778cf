"""Where results are published: an embedded DuckDB file or a PostgreSQL database."""
