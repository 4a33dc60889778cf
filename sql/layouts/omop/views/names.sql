-- The names of the few concepts that describe people, visits, statuses and notes. A vocabulary has
-- millions of rows, so it is read once for all of them.
WITH used AS (
    SELECT race_concept_id AS id FROM person
    UNION SELECT specialty_concept_id FROM provider
    UNION SELECT coalesce(discharged_to_concept_id, discharge_to_concept_id) FROM visit_occurrence
    UNION SELECT condition_status_concept_id FROM condition_occurrence
    UNION SELECT explode(array(note_class_concept_id, note_type_concept_id)) FROM note
)
SELECT /*+ BROADCAST(used) */ concept_id, min(concept_name) AS concept_name
FROM concept
LEFT SEMI JOIN used ON id = concept_id
WHERE concept_id <> '0' AND concept_name IS NOT NULL
GROUP BY concept_id
