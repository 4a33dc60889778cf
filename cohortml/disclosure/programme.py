"""What a reader can work out from bounds and sums, by linear programming."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog

Sum = tuple[Hashable, Sequence[Hashable]]
Bounds = Mapping[Hashable, tuple[int, int]]
_TOLERANCE = 1e-6


class Programme:
    """Unknown counts, of which some are bounded and some add up to others.

    A sum that the bounds contradict is left out, as a reader would leave it: the cohort may have
    shrunk since the release before, and patients without a year are in no year.
    """

    def __init__(self, sums: Sequence[Sum], bounds: Bounds) -> None:
        names = [*bounds, *(name for total, parts in sums for name in (total, *parts))]
        self._names = list(dict.fromkeys(names))
        self._place = {name: place for place, name in enumerate(self._names)}
        self._bounds = np.array([bounds.get(name, (0, np.inf)) for name in self._names], float)
        signs = [sign for _, parts in sums for sign in (-1.0, *[1.0] * len(parts))]
        columns = [self._place[name] for name in names[len(bounds) :]]
        starts = np.cumsum([0, *(1 + len(parts) for _, parts in sums)])
        self._sums = sparse.csr_array((signs, columns, starts), (len(sums), len(self._names)))
        if not self._solve(np.zeros(len(self._names))).success:
            self._sums = self._sums[self._can_hold()]

    def rebound(self, name: Hashable, bounds: tuple[int, int]) -> bool:
        """Change one count's bounds, unless the sums could then not hold."""
        place = self._place[name]
        before, self._bounds[place] = self._bounds[place].copy(), bounds
        holds = self._solve(np.zeros(len(self._names))).success
        if not holds:
            self._bounds[place] = before
        return holds

    def first_pinned(self, names: Sequence[Hashable], small: int) -> tuple[Hashable, list] | None:
        """One of `names` that has a single whole value, from 1 to `small`, and the counts whose
        bounds pin it. None if there is none.
        """
        suspects = np.array([self._place[name] for name in names], np.intp)
        least, most = np.full(len(self._names), np.inf), np.zeros(len(self._names))
        # Each solution clears many suspects. Only when none does is one examined alone.
        directions, alone = np.random.default_rng(0), False
        while len(suspects):
            costs = np.zeros(len(self._names))
            aimed_at = suspects[:1] if alone else suspects
            costs[aimed_at] = directions.uniform(0.5, 1.5, len(aimed_at))
            lowest = self._solve(costs)
            # A difference between counts that are not released has no upper bound.
            highest = self._solve(-costs, ceiling=(aimed_at, np.maximum(lowest.x, small) + 1))
            for solution in (lowest.x, highest.x):
                least, most = np.minimum(least, solution), np.maximum(most, solution)
            first, last = np.ceil(least - _TOLERANCE), np.floor(most + _TOLERANCE)
            left = suspects[((first >= last) & (first >= 1) & (last <= small))[suspects]]
            if alone and suspects[0] in left:
                return self._names[suspects[0]], self._binding(lowest) + self._binding(highest)
            suspects, alone = left, len(left) == len(suspects)
        return None

    def _solve(
        self, costs: NDArray, ceiling: tuple[NDArray, NDArray] | None = None
    ) -> OptimizeResult:
        bounds = self._bounds.copy()
        if ceiling:
            places, limits = ceiling
            bounds[places, 1] = np.minimum(bounds[places, 1], limits[places])
        return linprog(costs, A_eq=self._sums, b_eq=np.zeros(self._sums.shape[0]), bounds=bounds)

    def _binding(self, solution: OptimizeResult) -> list[Hashable]:
        pressure = np.abs(solution.lower.marginals) + np.abs(solution.upper.marginals)
        return [self._names[place] for place in np.flatnonzero(pressure > _TOLERANCE)]

    def _can_hold(self) -> NDArray[np.bool_]:
        """The sums that come out exactly when all together miss by as little as they can."""
        rows, columns = self._sums.shape
        slack = sparse.eye_array(rows)
        solution = linprog(
            np.r_[np.zeros(columns), np.ones(2 * rows)],
            A_eq=sparse.hstack([self._sums, slack, -slack]),
            b_eq=np.zeros(rows),
            bounds=np.r_[self._bounds, np.tile([0, np.inf], (2 * rows, 1))],
        )
        return np.abs(self._sums @ solution.x[:columns]) < _TOLERANCE
