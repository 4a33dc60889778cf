-- Each eligible encounter's label, or NULL. Without the whole window of follow-up there is none,
-- even if the event has happened: keeping only the early events would inflate the rate.
-- Readmissions are counted as CMS counts them. A stay that runs on into another, by the day on
-- which it ends or at another site by the next, is a transfer and no discharge. Nor is one that
-- lies within another, such as days in intensive care. Only the first return counts, and only if
-- it was not planned. A patient who is transferred, or leaves against advice, has no label.
with followed as (
    select
        e.encounter_id,
        bool_or(datediff(next.started_at, e.ended_at) <= if(next.site <> e.site, 1, 0)) as transferred,
        min(struct(next.started_at, next.planned is true as planned)).planned as planned
    from {eligible} e
    join {encounters} next on next.patient_id = e.patient_id
    where :event = 'readmission'
        and find_in_set(next.encounter_type, :encounter_types) > 0
        and (
            next.ended_at > e.ended_at
            or (next.ended_at is null and next.started_at > e.started_at)
            or (
                next.ended_at = e.ended_at
                and (next.started_at, next.encounter_id) < (e.started_at, e.encounter_id)
            )
        )
        and datediff(next.started_at, e.ended_at) <= :within_days
    group by 1
),
deaths as (
    select patient_id, min(date(ended_at)) as died_on
    from {encounters}
    where :event = 'death' and died
    group by 1
),
supplied as (
    select encounter_id, bool_or(value) as value from {outcomes} where outcome = :outcome group by 1
)
select
    encounter_id,
    coalesce(
        s.value,
        case
            when :event = 'death_in_hospital'
                -- A patient still in hospital has not survived the stay yet.
                and (e.died or e.ended_at is not null or not :ends_recorded)
                then e.died
            when :event = 'death'
                and datediff(coalesce(left_on, :data_through), e.anchor) >= :within_days
                then (datediff(coalesce(e.death_date, d.died_on), e.anchor) <= :within_days) is true
            when :event = 'readmission'
                and datediff(coalesce(left_on, :data_through), e.ended_at) >= :within_days
                and e.disposition not in ('transfer', 'against_advice')
                then if(f.transferred, null, f.planned is false)
        end
    ) as label,
    -- Death competes with readmission: such a patient is not readmitted, and has not done well.
    case
        when :event = 'readmission' and :deaths_recorded
            then (not label and datediff(e.death_date, e.ended_at) <= :within_days) is true
    end as died_instead
from {eligible} e
left join supplied s using (encounter_id)
left join followed f using (encounter_id)
left join deaths d using (patient_id)
-- Follow-up ends where a site left the source.
left join {departed} using (site)
