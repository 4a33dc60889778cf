-- Where does the model find the fewest of the true cases? Subgroups with 10 or more in the sample.
-- A gap means little unless `sensitivity_high` is below `overall`.
SELECT
    g.phenotype,
    g.label,
    g.stratifier,
    g.stratum,
    g.tp + g.fn AS true_cases,
    g.sensitivity,
    g.sensitivity_high,
    w.sensitivity AS overall
FROM ppv_report g
JOIN ppv_report w USING (run_id, phenotype, model, label)
WHERE g.flow = 'surveillance'
    AND g.is_current
    AND g.stratifier NOT IN ('all', 'origin')
    AND w.stratifier = 'all'
    AND g.tp + g.fn >= 10
ORDER BY g.sensitivity - w.sensitivity, g.phenotype, g.label, g.stratifier, g.stratum
LIMIT 20
