-- In DuckDB: the valid notes by the numbers that hits know them by, with a number for each patient.
select
    note,
    min(note) over (partition by patient_id) as patient_id,
    make_timestamp(epoch_us(written_at)) as occurred_at,
    site
from places
join valid using (patient_id, _file, _line)
