-- Whether the main job has failed since the run whose results are current.
SELECT 1 FROM runs
WHERE flow = 'surveillance' AND status = 'failed' AND as_of IS NULL
    AND started_at > (SELECT max(started_at) FROM runs WHERE run_id = $1)
LIMIT 1
