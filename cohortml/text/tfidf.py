"""scikit-learn's TF-IDF in two halves, so that a stored model holds only the weights."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from cohortml.text.compiled import compiled


def inverse_document_frequency(counts: sparse.csr_array) -> np.ndarray:
    if 0 in counts.shape:
        return np.ones(counts.shape[1])
    return TfidfTransformer().fit(_holding(counts, np.ones(counts.nnz))).idf_


def tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    return _holding(counts, _weighted(counts.data, counts.indices, counts.indptr, idf))


@compiled
def _weighted(
    counts: np.ndarray, columns: np.ndarray, bounds: np.ndarray, idf: np.ndarray
) -> np.ndarray:
    """Rows of unit length, in one pass: each fold model weighs every chart anew."""
    values = np.empty(len(counts))
    for row in range(len(bounds) - 1):
        squares = 0.0
        for at in range(bounds[row], bounds[row + 1]):
            values[at] = counts[at] * idf[columns[at]]
            squares += values[at] * values[at]
        length = np.sqrt(squares) or 1.0
        for at in range(bounds[row], bounds[row + 1]):
            values[at] /= length
    return values


def _holding(counts: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    # Indices are copied because scipy sorts them in place, which would scramble `counts`.
    return sparse.csr_array((values, counts.indices.copy(), counts.indptr), counts.shape)
