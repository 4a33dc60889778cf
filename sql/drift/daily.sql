-- Records by site and day: encounters, whose note_type is NULL, and notes of each type.
-- A note counts on its encounter's day, so that one written late leaves no gap.
with records as (
    select site, started_at as made_at, cast(null as string) as note_type
    from {encounters}
    union all
    select e.site, coalesce(e.started_at, n.written_at), coalesce(n.note_type, 'unknown')
    from {notes} n
    left join {encounters} e on e.encounter_id = n.encounter_id
)

select
    coalesce(site, 'unknown') as site,
    cast(made_at as date) as day,
    note_type,
    count(*) as records
from records
where made_at is not null
group by all
