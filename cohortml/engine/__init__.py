"""Spark: its session, SQL files and work in executors."""
