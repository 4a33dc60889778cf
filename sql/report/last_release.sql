-- The yearly counts of the latest release that came from another run than $1.
SELECT *
FROM release_history.case_counts
WHERE stratifier IN ('all', 'births') AND year IS NOT NULL AND release_name = (
    SELECT release_name FROM releases WHERE run_id <> $1 ORDER BY released_at DESC NULLS LAST LIMIT 1
)
