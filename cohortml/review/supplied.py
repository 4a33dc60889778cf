"""The source's own `labels` table, as answers and as rounds of review."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cohortml.review.answers import FIRST, Answer
from cohortml.review.weights import Mask, Round

Row = dict[str, Any]

# A sample whose weights reach less of its frame than this is one part of a larger design, such as
# one site's share.
WHOLE_FRAME = 0.75


def supplied_rows(supplied: pa.Table, places: Mapping[str, int]) -> list[Row]:
    """Candidates' labels, oldest first."""
    rows = supplied.sort_by([("reviewed_at", "ascending"), ("patient_id", "ascending")]).to_pylist()
    return [
        row | {"origin": row["origin"] or "targeted"} for row in rows if row["patient_id"] in places
    ]


def supplied_answers(rows: Sequence[Row], origin: str) -> Iterator[Answer]:
    for number, row in enumerate(rows):
        if row["origin"] == origin:
            # Without a name and a time, a second row is a second opinion and not a correction.
            named = row["reviewer"] and row["reviewed_at"]
            reviewer = row["reviewer"] if named else f"{row['reviewer']} {number:09}"
            yield Answer(row["patient_id"], row["label"], row["sample_id"], FIRST, reviewer)


def supplied_rounds(
    rows: Sequence[Row], places: Mapping[str, int], candidates: pa.Table
) -> Iterator[Round]:
    samples: dict[tuple[str | None, bool], list[Row]] = defaultdict(list)
    for row in rows:
        if row["origin"] == "random":
            samples[row["sample_id"], row["inclusion_probability"] is None].append(row)
    index_dates = candidates["index_date"].to_numpy()
    taken = np.zeros(len(places), bool)
    parts: list[Row] = []
    for (_, simple), sample in samples.items():
        stated, frame = _stated(sample, places), _frame(sample, places, index_dates)
        if simple:
            # What a simple sample adds to earlier ones is a simple sample of those they left.
            drawn = np.array([place for place in stated if not taken[place]], np.intp)
            left = frame & ~taken
            yield Round(left * len(drawn) / max(left.sum(), 1), frame & taken, drawn)
            taken[drawn] = True
        elif sum(1 / chance for chance in stated.values()) >= WHOLE_FRAME * frame.sum():
            yield _weighted(stated, frame)
        else:
            parts += sample
    if parts:
        yield _weighted(_stated(parts, places), _frame(parts, places, index_dates))


def _stated(sample: Sequence[Row], places: Mapping[str, int]) -> dict[int, float]:
    return {places[row["patient_id"]]: row["inclusion_probability"] for row in sample}


def _frame(sample: Sequence[Row], places: Mapping[str, int], index_dates: np.ndarray) -> Mask:
    """The frame is not supplied, but it held nobody who was first coded after the review ended."""
    ended = [row["reviewed_at"] for row in sample]
    later = index_dates > np.datetime64(max(ended).date() if all(ended) else "NaT")
    # A chart that was reviewed before it existed shows that the source's dates are shifted.
    shifted = later[[places[row["patient_id"]] for row in sample]].any()
    return ~later | shifted


def _weighted(stated: Mapping[int, float], frame: Mask) -> Round:
    drawn = np.fromiter(stated, np.intp)
    # The others' probabilities are unknown, and serve only to weigh this round against others.
    chance = frame * len(drawn) / frame.sum()
    chance[drawn] = list(stated.values())
    return Round(chance, np.zeros_like(frame), drawn)
