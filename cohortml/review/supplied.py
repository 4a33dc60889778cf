"""The source's own `labels` table, as answers and as rounds of review."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cohortml.estimation.strata import groups
from cohortml.review.answers import FIRST, Answer
from cohortml.review.ledger import Ledger
from cohortml.review.weights import Mask, Round

Row = dict[str, Any]

# A sample whose weights reach less of its frame than this is one part of a larger design, such as
# one site's share.
WHOLE_FRAME = 0.75
# A sample that would miss some sites less often than this was not drawn from them.
BEYOND_CHANCE = 1e-5


def supplied_rows(supplied: pa.Table, places: Container[str], reviews: Ledger) -> list[Row]:
    """These patients' labels, oldest first."""
    # Answers that were copied from the store into the source are no second sample.
    own = {sample.sample_id for sample in reviews.samples}
    rows = supplied.sort_by([("reviewed_at", "ascending"), ("patient_id", "ascending")]).to_pylist()
    return [
        row | {"origin": row["origin"] or "targeted"}
        for row in rows
        if row["patient_id"] in places and row["sample_id"] not in own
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
    taken = np.zeros(len(places), bool)
    for sample in (sample for (_, simple), sample in samples.items() if simple):
        stated, frame = _stated(sample, places), _frame(sample, places, candidates)
        frame = _sites_drawn_from(frame, stated, len(stated), candidates)
        # What a simple sample adds to earlier ones is a simple sample of those they left.
        drawn = np.array([place for place in stated if not taken[place]], np.intp)
        left = frame & ~taken
        yield Round(left * len(drawn) / max(left.sum(), 1), frame & taken, drawn)
        taken[drawn] = True
    weighted = [sample for (_, simple), sample in samples.items() if not simple]
    for sample in _pool_parts(weighted, places, candidates):
        stated, frame = _stated(sample, places), _frame(sample, places, candidates)
        fewest = min(stated.values()) * frame.sum()
        yield _weighted(stated, _sites_drawn_from(frame, stated, fewest, candidates))


def _pool_parts(
    samples: Sequence[list[Row]], places: Mapping[str, int], candidates: pa.Table
) -> list[list[Row]]:
    """Samples with stated probabilities, those that are parts of one design joined."""
    reaches = [
        sum(1 / chance for chance in _stated(sample, places).values())
        / _frame(sample, places, candidates).sum()
        for sample in samples
    ]
    # Together they come nearer to one frame than the largest does alone.
    one_design = sum(reaches) - 1 < 1 - max(reaches, default=0)
    wholes: list[list[Row]] = []
    parts: list[Row] = []
    for sample, reach in zip(samples, reaches, strict=True):
        if one_design or reach < WHOLE_FRAME:
            parts += sample
        else:
            wholes.append(sample)
    return [*wholes, parts] if parts else wholes


def _stated(sample: Sequence[Row], places: Mapping[str, int]) -> dict[int, float]:
    return {places[row["patient_id"]]: row["inclusion_probability"] for row in sample}


def _frame(sample: Sequence[Row], places: Mapping[str, int], candidates: pa.Table) -> Mask:
    """The frame is not supplied, but it held nobody who was first coded after the review ended."""
    ended = [row["reviewed_at"] for row in sample]
    index_dates = candidates["index_date"].to_numpy()
    later = index_dates > np.datetime64(max(ended).date() if all(ended) else "NaT")
    # A chart that was reviewed before it existed shows that the source's dates are shifted.
    shifted = later[[places[row["patient_id"]] for row in sample]].any()
    return ~later | shifted


def _sites_drawn_from(
    frame: Mask, drawn: Iterable[int], charts: float, candidates: pa.Table
) -> Mask:
    """`frame` less the sites with no chart, unless a sample of `charts` could well miss them."""
    sampled = np.zeros_like(frame)
    sampled[list(drawn)] = True
    sites = groups(candidates["site"]).values()
    missed = [rows for rows in sites if not sampled[rows].any()]
    # Small sites that could each be missed may be too many to miss together.
    shares = np.cumsum(sorted((frame[rows].sum() for rows in missed), reverse=True)) / frame.sum()
    if all(
        math.log(math.comb(len(sites), number)) + charts * math.log1p(-share)
        > math.log(BEYOND_CHANCE)
        for number, share in enumerate(shares, start=1)
    ):
        return frame
    return frame & ~np.isin(np.arange(len(frame)), np.concatenate(missed))


def _weighted(stated: Mapping[int, float], frame: Mask) -> Round:
    drawn = np.fromiter(stated, np.intp)
    # The others' probabilities are unknown, and serve only to weigh this round against others.
    chance = frame * len(drawn) / frame.sum()
    chance[drawn] = list(stated.values())
    return Round(chance, np.zeros_like(frame), drawn)
