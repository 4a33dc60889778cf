-- A row for each patient with a flagged event. The first event that meets the criteria within the
-- definition's limits is the index; a patient with none stays here, so that attrition can count them.
with aged as (
    select
        f.*,
        date(f.occurred_at) as day,
        int(floor(months_between(date(f.occurred_at), p.birth_date) / 12)) as whole_years
    from {flagged} f
    join {patients} p using (patient_id)
),

limited as (
    select
        *,
        way is not null and coalesce(
            (:period_start is null or day >= :period_start)
            and (:period_end is null or day <= :period_end),
            false
        ) as in_period,
        way is not null and coalesce(
            (:min_age is null or if(whole_years < 0, 0, whole_years) >= :min_age)
            and (:max_age is null or whole_years <= :max_age),
            false
        ) as in_age
    from aged
),

indexed as (
    select
        patient_id,
        min_by(
            struct(day, site, encounter_id, whole_years, in_period, in_age),
            struct(
                way is null, not in_period, not in_age,
                occurred_at is null, occurred_at, site is null, site, encounter_id
            )
        ) as first,
        min(if(way is null, null, day)) as first_date,
        min(if(in_period and in_age, way, null)) as way,
        array_distinct(flatten(collect_set(criteria_met))) as criteria_met
    from limited
    group by patient_id
)

select
    patient_id,
    first.day as index_date,
    first_date,
    first.encounter_id,
    coalesce(first.site, 'unknown') as site,
    birth_date,
    death_date,
    year(birth_date) as birth_year,
    if(first.day < birth_date, 0, datediff(first.day, birth_date)) as age_days,
    first.whole_years,
    sex,
    race,
    ethnicity,
    first.in_period,
    first.in_age,
    way,
    criteria_met
from indexed
join {patients} using (patient_id)
