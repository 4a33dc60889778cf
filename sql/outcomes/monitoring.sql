-- Sums over the labelled encounters that the model never learned from, by view, quarter and site.
-- Those are the test fold's, and all after the site's training period. The others that training
-- left out would not do: a capped sample takes the events and leaves the non-events.
with scored as (
    select r.*, coalesce(e.site, 'unknown') as site, l.label, l.died_instead
    from {risks} r
    join {eligible} e using (encounter_id)
    join {labels} l using (encounter_id)
),
-- One stay with a mistyped year must not stretch the training period over all that is to come.
training_periods as (
    select site, max(predicted_at) as trained_through
    from scored
    where in_training and (not :has_calendar or datediff(predicted_at, :trained_on) <= 1)
    group by 1
),
placed as (
    select
        *,
        not in_training and (predicted_at <= trained_through) is not true as later,
        if(:has_calendar, concat(year(predicted_at), '-Q', quarter(predicted_at)), null) as quarter
    from scored
    left join training_periods using (site)
    where label is not null
        and (datediff(:data_through, predicted_at) < :days_to_mature) is not true
        and (:has_calendar and datediff(predicted_at, current_date()) > 1) is not true
),
counted as (
    select
        *,
        -- NULL is all periods together. 'trained' and 'tested' are the baselines.
        explode(array_distinct(case
            when later then array(quarter, null)
            when in_test_fold then array(quarter, null, 'trained', 'tested')
            else array('trained')
        end)) as period
    from placed
),
-- Risks within 0.1% of each other's odds are tied, which bounds the rows that must be sorted.
ties as (
    select
        view_name,
        period,
        site,
        log_odds,
        count_if(label) as events,
        count_if(not label) as others,
        sum(int(died_instead)) as deaths,
        sum(risk) as expected,
        count_if(flagged) as flagged,
        count_if(flagged and label) as true_positives,
        count_if(later) as later
    from (
        select
            *,
            round(ln(risk + 1e-12) - ln(1 - risk + 1e-12), 3) as log_odds,
            risk >= case view_name when 'text' then :text when 'codes' then :codes else :both end as flagged
        from counted
    )
    group by view_name, period, log_odds, rollup(site)
)
select
    view_name,
    period,
    site,
    sum(events + others) as n,
    sum(events) as events,
    sum(deaths) as deaths,
    sum(expected) as expected,
    sum(flagged) as flagged,
    sum(true_positives) as true_positives,
    sum(events * (others_so_far - others / 2)) as concordant,
    sum(later) as later
from (
    select
        *,
        sum(others) over (partition by view_name, period, site order by log_odds) as others_so_far
    from ties
)
group by 1, 2, 3
