-- Encounters as the models read them: the notes joined in time order, cut to what will be read.
with joined as (
    select
        patient_id,
        encounter_id,
        array_join(array_sort(collect_list(struct(known_at, note_id, text))).text, '\n') as text
    from {notes}
    group by 1, 2
)
select
    c.* except (notes),
    if(:characters < 0, right(j.text, abs(:characters)), left(j.text, :characters)) as text
from {contents} c
left join joined j using (patient_id, encounter_id)
