"""Do counts stay unbiased, and their intervals cover, however the reviewing goes?

python -m benchmarks.studies.review_rounds
"""

import numpy as np

from cohortml.estimation.classes import class_indices, side_members
from cohortml.estimation.totals import Corrector, Review
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.review.frame import Frame, expected_errors
from cohortml.review.weights import Round, design_weights
from tests.cohorts import CHD, make_cohort

SIZE = 600
COHORT = make_cohort(SIZE, signal=2.0)
TRUTH, PROBABILITIES = class_indices(CHD, COHORT["truth"]), probability_matrix(CHD, COHORT)
EVERYONE = np.ones(SIZE, bool)
# Those who join late are mostly cases that the model misses.
MISSED = (TRUTH == 0) & (PROBABILITIES[:, 0] < 0.7)
EARLY = ~MISSED & (np.arange(SIZE) % 8 > 0)


class Campaign:
    def __init__(self, seed):
        self.rng, self.rounds = np.random.default_rng(seed), []
        self.answered, self.drawn = np.zeros((2, SIZE), bool)

    def draw(self, charts, present=EVERYONE, read=lambda drawn: drawn):
        """The strata follow a model that is steered by the answers so far."""
        design = design_weights(self.rounds, self.answered)
        classes = np.where(self.answered, TRUTH, -1)
        steered = PROBABILITIES * (np.bincount(TRUTH[self.answered], minlength=3) + 1)
        steered /= steered.sum(axis=1, keepdims=True)
        frame = Frame(
            expected_errors(steered, classes, design.weights),
            steered.argmax(axis=1).astype(str),
            has_notes=EVERYONE,
            sites=np.arange(SIZE) % 2,
            earlier=self.drawn | ~present,
            used=design.weights > 0,
            labelled=self.answered.copy(),
            in_frame=design.in_frame,
        )
        chance, drawn = frame.draw(frame.allocate(charts), self.rng)
        self.rounds.append(Round(chance, self.drawn & present, drawn, len(read(drawn)) > 0))
        self.drawn[drawn], self.answered[read(drawn)] = True, True
        return self

    def count(self, present=EVERYONE):
        """The first class's estimate and limits, less its true count."""
        place = np.cumsum(present) - 1
        rounds = [
            Round(
                r.chance[present], r.earlier[present], place[r.drawn[present[r.drawn]]], r.started
            )
            for r in self.rounds
        ]
        design = design_weights(rounds, self.answered[present])
        # As in a run, a chart from a worksheet's unused end is no targeted label.
        usable = self.answered[present].copy()
        for round_ in rounds:
            usable[round_.drawn] &= design.weights[round_.drawn] > 0
        review = Review(np.where(usable, TRUTH[present], -1), *design)
        corrector = Corrector(PROBABILITIES[present], side_members(CHD), review)
        totals = corrector.totals(np.arange(present.sum()))
        figures = totals.corrected, totals.bound_low, totals.bound_high
        return np.array(figures)[:, 0] - (TRUTH[present] == 0).sum()


def after_targeting(campaign):
    campaign.answered[MISSED] = True
    return campaign.draw(80).count()


def first_half(drawn):
    return drawn[: len(drawn) // 2]


UNBIASED = {
    "three rounds": lambda c: c.draw(40).draw(40).draw(60).count(),
    "grown, then drawn again": lambda c: c.draw(80, EARLY).draw(40).count(),
    "shrunk": lambda c: c.draw(60).draw(60).count(EARLY),
    "after a targeted draw": after_targeting,
    "stopped halfway": lambda c: c.draw(160, read=first_half).count(),
    "stopped halfway, then drawn again": lambda c: c.draw(160, read=first_half).draw(60).count(),
    "abandoned": lambda c: c.draw(60).draw(250, read=lambda drawn: drawn[:0]).draw(60).count(),
}
# Here the sample says nothing of some patients, and only the interval can be right.
BOUNDED = {
    "grown since": lambda c: c.draw(80, EARLY).count(),
    "cases skipped": lambda c: c.draw(120, read=lambda drawn: drawn[TRUTH[drawn] > 0]).count(),
    "sorted, then half read": lambda c: c.draw(120, read=lambda d: first_half(np.sort(d))).count(),
}


def outcome(name, repeats):
    """The estimates' errors, the share of intervals that cover, and their mean width."""
    story = (UNBIASED | BOUNDED)[name]
    errors, low, high = np.transpose([story(Campaign(seed)) for seed in range(repeats)])
    return errors, ((low <= 0) & (high >= 0)).mean(), (high - low).mean()


if __name__ == "__main__":
    print(f"{(TRUTH == 0).sum()} cases among {SIZE} candidates, 1,000 reviews each.\n")
    print("| The review | Coverage | Mean error | SD | Mean width |\n|---|---|---|---|---|")
    for name in UNBIASED | BOUNDED:
        errors, coverage, width = outcome(name, 1000)
        figures = f"{coverage:.1%} | {errors.mean():+.1f} | {errors.std():.1f} | {width:.0f}"
        print(f"| {name} | {figures} |", flush=True)
