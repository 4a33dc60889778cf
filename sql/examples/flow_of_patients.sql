-- The boxes of a flow diagram: who is left after each step, and how many it left out.
SELECT
    phenotype,
    step,
    patients,
    lag(patients) OVER (PARTITION BY phenotype ORDER BY step_number) - patients AS left_out
FROM attrition
WHERE is_alternative IS NOT TRUE
ORDER BY phenotype, step_number
