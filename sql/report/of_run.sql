-- From history, which also holds the current rows: a later run, even a failed one, cannot mix in.
SELECT * FROM {table}_history WHERE run_id = $1
