"""Noticing notes that were cut short when their length cannot be compared.

That is so after an upgrade, or when a new definition reads other patients' notes.
"""

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from cohortml.continuity.losses import FEWEST_ROWS, Loss
from cohortml.quality.validated import Records

MOST_SHARE_GONE = 0.1
# Either end of a passage will do, since a model may have had codes hidden from it.
_END = 24


def lost_passages(quoted: pa.Table, records: Records) -> list[Loss]:
    """`quoted` has `patient_id` and `passage`. Only patients who still have notes are judged."""
    if not len(quoted):
        return []
    passages = F.broadcast(records.note_index.sparkSession.createDataFrame(quoted))
    notes = records.with_text(records.note_index.join(passages, "patient_id", "semi"))
    wanted = _letters("passage")
    texts = notes.groupBy("patient_id").agg(F.collect_list(_letters("text")).alias("texts"))
    is_there = F.exists(
        "texts",
        lambda text: (
            text.contains(F.left(wanted, F.lit(_END))) | text.contains(F.right(wanted, F.lit(_END)))
        ),
    )
    found = [row[0] for row in texts.join(passages, "patient_id").select(is_there).collect()]
    if len(found) - sum(found) < max(FEWEST_ROWS, MOST_SHARE_GONE * len(found)):
        return []
    return [Loss("notes", "passages that the last run quoted", len(found), sum(found))]


def _letters(column: str) -> Column:
    return F.regexp_replace(column, "[^A-Za-z0-9]+", "")
