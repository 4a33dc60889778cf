-- Everyone with a qualifying code. The first such code within the definition's limits is the
-- index; a patient with none within them stays here, marked, so that attrition can count them.
with qualifying as (
    select
        c.patient_id,
        date(c.coded_at) as index_date,
        c.coded_at,
        c.site,
        int(floor(months_between(date(c.coded_at), p.birth_date) / 12)) as whole_years
    from {qualifying} c
    join {patients} p using (patient_id)
),

limited as (
    select
        *,
        coalesce(
            (:period_start is null or index_date >= :period_start)
            and (:period_end is null or index_date <= :period_end),
            false
        ) as in_period,
        coalesce(
            (:min_age is null or if(whole_years < 0, 0, whole_years) >= :min_age)
            and (:max_age is null or whole_years <= :max_age),
            false
        ) as in_age
    from qualifying
),

-- Few rows are then left for min_by, which sorts.
earliest as (
    select
        patient_id,
        site,
        in_period,
        in_age,
        min(coded_at) as coded_at,
        min(index_date) as index_date,
        min(whole_years) as whole_years
    from limited
    group by all
),

indexed as (
    select
        patient_id,
        min_by(
            struct(index_date, site, whole_years, in_period, in_age),
            struct(not in_period, not in_age, coded_at is null, coded_at, site is null, site)
        ) as first
    from earliest
    group by patient_id
),

noted as (
    select
        patient_id,
        int(count(*)) as note_count,
        -- A sum, so that the order of rows does not matter; shifted, so that it cannot overflow.
        sum(shiftright(
            xxhash64(note_id, text_hash, written_at, note_type, specialty, encounter_type), 22
        )) as notes_hash
    from {note_index}
    left semi join (select distinct patient_id from {qualifying}) using (patient_id)
    group by patient_id
)

select
    patient_id,
    first.index_date,
    coalesce(first.site, 'unknown') as site,
    year(birth_date) as birth_year,
    if(first.index_date < birth_date, 0, datediff(first.index_date, birth_date)) as age_days,
    first.whole_years,
    sex,
    race,
    ethnicity,
    coalesce(note_count, 0) as note_count,
    first.in_period,
    first.in_age,
    sets,
    concat_ws(' ', codes_hash, notes_hash) as records_hash
from indexed
join {patients} using (patient_id)
join {coded} using (patient_id)
left join noted using (patient_id)
