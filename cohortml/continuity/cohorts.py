"""Losses that show only patient by patient: ids that have moved, and candidates' notes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.continuity.accepted import Accepted, Profile
from cohortml.continuity.losses import BUCKETS, CELL, FORGIVEN_BUCKETS, ROWS, Loss, is_gross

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


def cohort_profile(name: str, digest: str, rows: pa.Table) -> Profile:
    """Not by site or period, since a late record can move a candidate's index encounter."""
    buckets = pd.util.hash_array(np.asarray(rows["patient_id"], object)) % BUCKETS
    measures = {ROWS: 1, "candidates' notes": rows["note_count"].to_numpy()}
    cells = {"site": "", "month": "", "bucket": buckets.astype(int)}
    return Profile({name: pd.DataFrame(cells | measures).groupby(CELL).sum()}, {name: digest})


def fewer_candidates(accepted: Accepted, profile: Profile) -> list[Loss]:
    """With twice a table's limits, since a new record can exclude a candidate."""
    losses = accepted.losses(profile, least_leeway=2)
    return [replace(loss, what="candidates") if loss.what == ROWS else loss for loss in losses]
