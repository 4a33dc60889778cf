"""Losses that show only patient by patient: ids that have moved, and candidates' notes."""

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.continuity.losses import FORGIVEN_BUCKETS, Loss, is_gross

FEWEST_GONE, LEAST_SHARE_GONE = 20, 0.1


def cohort_losses(name: str, before: pa.Table, now: pa.Table) -> list[Loss]:
    """Both tables have `patient_id` and `note_count`. Newcomers make up for nothing."""
    places = pc.index_in(before["patient_id"], now["patient_id"])
    stayed, losses = before.filter(places.is_valid()), []
    gone = len(before) - len(stayed)
    most = gone > max(FORGIVEN_BUCKETS, len(stayed))
    if most or gone >= max(FEWEST_GONE, LEAST_SHARE_GONE * len(before)):
        losses.append(Loss(name, "candidates' ids", len(before), len(stayed)))
    had = stayed["note_count"].to_numpy()
    have = now["note_count"].take(places.drop_null()).to_numpy()
    others = (have - had).argsort()[FORGIVEN_BUCKETS:]
    if is_gross(had[others].sum(), have[others].sum()):
        losses.append(Loss(name, "candidates' notes", int(had.sum()), int(have.sum())))
    return losses
