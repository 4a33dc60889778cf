-- Denominators, with the kind and the age group in their documented spelling.
select
    *,
    age_group is null or array_contains(split(:age_groups, ','), age_group) as known_age_group
from (
    select
        * except (kind, age_group),
        regexp_replace(lower(kind), '[^a-z]+', '_') as kind,
        translate(age_group, '– ', '-') as age_group
    from {rows}
)
