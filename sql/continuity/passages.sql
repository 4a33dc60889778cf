-- A sample of the passages that the last run quoted. Those with markup or escapes are left out,
-- since notes now become plain text.
SELECT DISTINCT md5(patient_id) AS place, patient_id, passage
FROM cohort_evidence
WHERE passage = translate(passage, '<&\', '')
ORDER BY place, passage
LIMIT 1000
