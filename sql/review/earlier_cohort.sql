-- Phenotype $1's cohort in the first kept run that began after the time $2, or else in the last.
with chosen as (
    select run_id
    from runs
    where as_of is null and run_id in (select run_id from cohort_history where phenotype = $1)
    order by
        case when started_at >= cast($2 as timestamp) then started_at end nulls last,
        started_at desc
    limit 1
)

select patient_id, label, basis, index_date, sex, note_count
from cohort_history
join chosen using (run_id)
where phenotype = $1
