-- Screened patients, with what the rest of their records add.
with noted as (
    select patient_id, int(count(*)) as note_count
    from {note_index}
    left semi join {named} using (patient_id)
    group by patient_id
),

seen as (
    -- An end that lies ahead is a placeholder for an open stay.
    select
        patient_id,
        max(date(if(:shifted_dates or ended_at <= now(), coalesce(ended_at, started_at), started_at))) as last_day
    from {encounters}
    left semi join {named} using (patient_id)
    group by patient_id
)

select
    s.*,
    coalesce(note_count, 0) as note_count,
    greatest(last_day, index_date) as last_seen,
    records_hash
from {screened} s
left join noted using (patient_id)
left join seen using (patient_id)
left join {hashes} using (patient_id)
