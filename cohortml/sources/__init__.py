"""From files and databases to Parquet, and from any layout to the native tables."""
