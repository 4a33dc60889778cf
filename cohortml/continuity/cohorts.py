"""Losses that show only patient by patient: ids that have moved, and candidates' notes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.continuity.losses import FORGIVEN_BUCKETS, Loss, is_gross

FEWEST_GONE, LEAST_SHARE_GONE = 20, 0.1


def cohort_losses(name: str, before: pa.Table, now: pa.Table) -> list[Loss]:
    """Both tables have `patient_id`, `site` and `note_count`. Newcomers make up for nothing."""
    places = pc.index_in(before["patient_id"], now["patient_id"])
    stayed, losses = before.filter(places.is_valid()), []
    gone = len(before) - len(stayed)
    most = gone > max(FORGIVEN_BUCKETS, len(stayed))
    if most or gone >= max(FEWEST_GONE, LEAST_SHARE_GONE * len(before)):
        losses.append(Loss(name, "candidates' ids", len(before), len(stayed)))
    had = stayed["note_count"].to_numpy()
    have = now["note_count"].take(places.drop_null()).to_numpy()
    sites = np.asarray(stayed["site"])
    # By site too, since on some nights no profile of the notes can be compared.
    for site in [None, *sorted(stayed["site"].drop_null().unique().to_pylist())]:
        at = slice(None) if site is None else sites == site
        was, left = had[at], have[at]
        others = (left - was).argsort()[FORGIVEN_BUCKETS:]
        if is_gross(was[others].sum(), left[others].sum()):
            losses.append(Loss(name, "candidates' notes", int(was.sum()), int(left.sum()), site))
            if site is None:
                break
    return losses
