-- Each eligible encounter that has something to read: its codes, a hash in place of its notes, and
-- its background.
with coded as (
    select
        encounter_id,
        array_sort(collect_set(concat(system, ':', code))) as codes,
        not bool_and(during_stay) as late_codes
    from {codes}
    where find_in_set(system, :systems) > 0
        -- Looking back at a stay that was still open, its undated codes did not exist yet.
        and (dated or not stay_is_open or not :looking_back)
    group by 1
),
written as (
    select
        encounter_id,
        xxhash64(array_sort(collect_list(struct(known_at, note_id, text_hash)))) as notes
    from {notes}
    group by 1
)
select
    encounter_id, e.patient_id, e.predicted_at, c.codes, c.late_codes, w.notes,
    b.* except (encounter_id)
from {eligible} e
join {background} b using (encounter_id)
left join coded c using (encounter_id)
left join written w using (encounter_id)
where c.codes is not null or w.notes is not null
