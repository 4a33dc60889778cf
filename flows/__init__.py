"""What a user starts: Prefect flows and the command line."""
