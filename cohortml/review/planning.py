"""The precision that further charts would buy, kept by each draw and run for the review page."""

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from cohortml.review.store import Reviews

if TYPE_CHECKING:
    from cohortml.review.sampling import Sampler

_FURTHER_CHARTS = (1, 50, 100, 200, 400, 800, 1600, 3200)


@dataclass(frozen=True)
class Forecast:
    candidates: int
    # Sizes of the whole probability sample, and at each the widest class's 95% margin in patients.
    sizes: list[int]
    margins: list[float]
    # The charts to draw for candidates who joined since the last draw; 0 while none are due.
    top_up: int

    @classmethod
    def of(cls, sampler: "Sampler") -> Self:
        from cohortml.estimation.precision import top_up_size  # `review status` need not load it.

        frame, left = sampler.frame, len(sampler.frame.unread)
        used, further = int(frame.used.sum()), sorted({min(n, left) for n in _FURTHER_CHARTS})
        margins = [max(sampler.margins(charts).values()) for charts in further]
        # Drawn charts that are still unread will cover the newcomers.
        waiting = (frame.earlier & ~frame.in_frame).any()
        top_up = 0 if waiting else top_up_size(len(sampler), int((~frame.in_frame).sum()), used)
        return cls(len(sampler), [used + n for n in further], margins, top_up)

    @classmethod
    def read(cls, reviews: Reviews, phenotype: str) -> Self | None:
        stored = reviews.get(f"forecast {phenotype}")
        return cls(**json.loads(stored)) if stored else None

    def write(self, reviews: Reviews, phenotype: str) -> None:
        reviews.set(f"forecast {phenotype}", json.dumps(asdict(self)))

    def size_for(self, share: float) -> int | None:
        """The sample that narrows every class to this share of the candidates, if any does."""
        margins, wanted = np.minimum.accumulate(self.margins), share * self.candidates
        if wanted < margins[-1]:
            return None
        if wanted >= margins[0]:
            return self.sizes[0] - 1
        # A squared margin falls about in line with one over the size.
        inverse = np.interp(wanted**2, margins[::-1] ** 2, 1 / np.array(self.sizes[::-1]))
        return int(np.ceil(1 / inverse))
