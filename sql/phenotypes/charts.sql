-- One row per chosen candidate, with their codes and notes in time order.
with code_lists as (
    select
        patient_id,
        transform(
            sort_array(collect_list(struct(date(occurred_at) as coded_on, system, code, value, unit))),
            c -> struct(c.system, c.code, c.coded_on, c.value, c.unit)
        ) as codes
    from {codes}
    left semi join {chosen} using (patient_id)
    group by patient_id
),

note_lists as (
    select
        patient_id,
        transform(
            sort_array(
                collect_list(
                    struct(written_at, note_id, note_type, specialty, encounter_type, text)
                )
            ),
            n -> struct(
                date(n.written_at) as written_on,
                n.note_id,
                n.note_type,
                n.specialty,
                n.encounter_type,
                n.text
            )
        ) as notes
    from {notes}
    group by patient_id
)

select c.*, coalesce(codes, array()) as codes, coalesce(notes, array()) as notes
from {chosen} c
left join code_lists using (patient_id)
left join note_lists using (patient_id)
