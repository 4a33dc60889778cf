-- Labels, with the phenotype, label and origin spelt as in the definitions.
-- Case and punctuation do not matter: "No CHD" is no_chd.
with answers as (
    select
        split_part(answer, ' ', 1) as phenotype,
        split_part(answer, ' ', 2) as label
    from explode(split(:answers, ',')) as listed (answer)
)

select
    l.* except (phenotype, label, origin),
    coalesce(d.phenotype, l.phenotype) as phenotype,
    coalesce(a.label, l.label) as label,
    lower(coalesce(l.origin, 'targeted')) as origin,
    d.phenotype is not null as known_phenotype,
    a.label is not null as known_label,
    l.patient_id is not null and p.patient_id is null as unknown_patient
from {rows} l
left join {patients} p on p.patient_id = l.patient_id
left join (select distinct phenotype from answers) d
    on translate(d.phenotype, '-_', '') = regexp_replace(lower(l.phenotype), '[^a-z0-9]', '')
left join answers a
    on a.phenotype = d.phenotype
    and translate(a.label, '_', '') = regexp_replace(lower(l.label), '[^a-z0-9]', '')
