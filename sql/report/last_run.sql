-- The run whose results are current.
SELECT *
FROM runs
WHERE flow = 'surveillance' AND status = 'completed' AND as_of IS NULL
ORDER BY finished_at DESC
LIMIT 1
