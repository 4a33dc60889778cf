"""Linear support vector machines for a run of costs, on one Gram matrix.

This is sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin,
2005). It takes the very steps of scikit-learn's `SVC(shrinking=False)`, down to the single
precision of the kernel and the order of ties, so the two stop at the same point and label even
borderline documents alike. Each pass over the documents is written so that it compiles to vector
instructions: no branches, and maxima taken over integers.
"""

import numba
import numpy as np

from cohortml.text.compiled import compiled

TOLERANCE = 1e-3
LEAST_CURVATURE = 1e-12
LANES = 32  # arrays are padded to a multiple of this, or the loops end in slow scalar steps


@compiled
def fit_path(
    gram: np.ndarray, training: np.ndarray, positive: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each rising cost's dual weights and intercept, from the rows in `training` alone.

    A document's margin is its row of `gram` times the weights, plus the intercept.
    """
    rows = len(gram)
    padded = -(-rows // LANES) * LANES
    kernel, diagonal = np.zeros((rows, padded), np.float32), np.zeros(padded)
    for row in range(rows):
        diagonal[row] = gram[row, row]
        for column in range(rows):
            kernel[row, column] = gram[row, column]
    order = np.concatenate((training[~positive[training]], training[positive[training]]))
    places, signs = np.zeros(padded, np.int64), np.where(positive, -1.0, 1.0)
    places[order] = np.arange(len(order))
    weights, intercepts = np.zeros((len(costs), rows)), np.zeros(len(costs))
    capped = True
    for step, cost in enumerate(costs):
        if capped:  # else no weight ever met the last cost, and a higher one repeats every step
            alphas, intercept, capped = _solve(kernel, diagonal, signs, order, places, cost)
        weights[step], intercepts[step] = -signs * alphas, intercept
    return weights, intercepts


@compiled
def margins(gram_rows: np.ndarray, weights: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """Costs by documents. Summed in `SVC`'s order, since a margin can be zero but for rounding."""
    found = np.zeros((len(weights), len(gram_rows)))
    for step, dual in enumerate(weights):
        for support in np.concatenate((np.flatnonzero(dual < 0), np.flatnonzero(dual > 0))):
            for row in range(len(gram_rows)):
                found[step, row] += dual[support] * gram_rows[row, support]
        found[step] += intercepts[step]
    return found


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _solve(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    signs: np.ndarray,
    order: np.ndarray,
    places: np.ndarray,
    cost: float,
) -> tuple[np.ndarray, float, bool]:
    size = len(diagonal)
    alphas, pull, keys = np.zeros(len(signs)), np.zeros(size), np.empty(size, np.int64)
    # 0 where a document's signed weight may rise, or fall; minus infinity where it may not.
    may_rise, may_fall = np.full(size, -np.inf), np.full(size, -np.inf)
    for row in order:
        pull[row] = signs[row]
        may_rise[row], may_fall[row] = _freedom(0.0, signs[row], cost)
    i, j, move_i, move_j, capped = order[0], order[0], 0.0, 0.0, False
    while True:
        best = _pull_after(kernel, i, j, move_i, move_j, pull, may_rise, keys)
        i = order[_last_place(keys, best, places)]
        best, gap = _gains(kernel, i, diagonal, pull[i] + may_rise[i], pull, may_fall, keys)
        if gap < TOLERANCE:
            break
        j = order[_last_place(keys, best, places)]
        curvature = _curvature(diagonal[i], diagonal[j], kernel[i, j])
        step = (pull[i] - pull[j]) / curvature
        new_i, new_j = _clipped(alphas[i], alphas[j], signs[i], signs[j], step, cost)
        move_i, move_j = signs[i] * (new_i - alphas[i]), signs[j] * (new_j - alphas[j])
        alphas[i], alphas[j] = new_i, new_j
        may_rise[i], may_fall[i] = _freedom(new_i, signs[i], cost)
        may_rise[j], may_fall[j] = _freedom(new_j, signs[j], cost)
        capped |= max(new_i, new_j) >= cost
    free, total = 0, 0.0
    for row in order:
        if 0 < alphas[row] < cost:
            free, total = free + 1, total + float(pull[row])
    if free:
        return alphas, -total / free, capped
    return alphas, ((may_fall - pull).max() - (may_rise + pull).max()) / 2, capped


@compiled
def _freedom(alpha: float, sign: float, cost: float) -> tuple[float, float]:
    grows, shrinks = 0.0 if alpha < cost else -np.inf, 0.0 if alpha > 0 else -np.inf
    return (grows, shrinks) if sign > 0 else (shrinks, grows)


@compiled
def _curvature(own: float, other: float, between: np.float32) -> float:
    curvature = own + other - 2.0 * float(between)
    return curvature if curvature > 0 else LEAST_CURVATURE


@compiled
def _ordered(value: float) -> np.int64:
    """An integer that sorts as the number does."""
    bits = np.float64(value).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@compiled
def _pull_after(
    kernel: np.ndarray,
    i: int,
    j: int,
    move_i: float,
    move_j: float,
    pull: np.ndarray,
    may_rise: np.ndarray,
    keys: np.ndarray,
) -> np.int64:
    """Update the gradient after a step, and key it for the documents that may rise."""
    best, row_i, row_j = _ordered(-np.inf), kernel[i], kernel[j]
    for k in range(len(pull)):
        after = pull[k] - (row_i[k] * move_i + row_j[k] * move_j)
        key = _ordered(after + may_rise[k])
        pull[k], keys[k], best = after, key, max(best, key)
    return best


@numba.njit(cache=True, nogil=True, error_model="numpy")  # a check for zero would be a branch
def _gains(
    kernel: np.ndarray,
    i: int,
    diagonal: np.ndarray,
    top: float,
    pull: np.ndarray,
    may_fall: np.ndarray,
    keys: np.ndarray,
) -> tuple[np.int64, float]:
    """Key each partner for `i` by what the step would gain. Also the widest gap that is left."""
    best, widest, row, own = np.int64(0), np.int64(0), kernel[i], diagonal[i]
    for k in range(len(pull)):
        gap = top - pull[k] + may_fall[k]
        gap = gap if gap > 0 else 0.0
        key = np.float64(gap * gap / _curvature(own, diagonal[k], row[k])).view(np.int64)
        keys[k], best, widest = key, max(best, key), max(widest, np.float64(gap).view(np.int64))
    return best, np.int64(widest).view(np.float64)


@compiled
def _last_place(keys: np.ndarray, key: np.int64, places: np.ndarray) -> int:
    last = 0
    for k in range(len(keys)):
        last = max(last, places[k] & -np.int64(keys[k] == key))
    return last


@compiled
def _clipped(
    old_i: float, old_j: float, sign_i: float, sign_j: float, step: float, cost: float
) -> tuple[float, float]:
    """The pair's weights after the step, cut short where one would leave 0 to `cost`."""
    new_i, new_j = old_i + sign_i * step, old_j - sign_j * step
    if sign_i != sign_j:
        lead = old_i - old_j
        if lead > 0:
            new_i, new_j = (lead, 0.0) if new_j < 0 else (new_i, new_j)
            return (cost, cost - lead) if new_i > cost else (new_i, new_j)
        new_i, new_j = (0.0, -lead) if new_i < 0 else (new_i, new_j)
        return (cost + lead, cost) if new_j > cost else (new_i, new_j)
    both = old_i + old_j
    if both > cost:
        new_i, new_j = (cost, both - cost) if new_i > cost else (new_i, new_j)
        return (both - cost, cost) if new_j > cost else (new_i, new_j)
    new_i, new_j = (both, 0.0) if new_j < 0 else (new_i, new_j)
    return (0.0, both) if new_i < 0 else (new_i, new_j)
