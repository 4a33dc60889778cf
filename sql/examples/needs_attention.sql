-- What should someone look at this morning? Failed runs, broken data rules and drift alarms.
SELECT 'failed run' AS kind, flow AS subject, message AS detail
FROM runs r
WHERE status = 'failed' AND finished_at = (SELECT max(finished_at) FROM runs WHERE flow = r.flow)
UNION ALL
SELECT 'data quality', table_name, concat(rows_failed, ' of ', rows_checked, ' rows: ', description)
FROM data_quality
WHERE flow = 'surveillance' AND NOT passed
UNION ALL
SELECT 'drift', concat(name, ' at ', site), detail
FROM drift
WHERE alarm
ORDER BY kind, subject, detail
