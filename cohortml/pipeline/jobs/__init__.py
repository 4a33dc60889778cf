"""What each command does: stages, in order. Heavy libraries are imported once Spark is starting."""
