"""scikit-learn's TF-IDF in two halves, so that a stored model holds only the weights."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize


def inverse_document_frequency(counts: sparse.csr_array) -> np.ndarray:
    if 0 in counts.shape:
        return np.ones(counts.shape[1])
    return TfidfTransformer().fit(_holding(counts, np.ones(counts.nnz))).idf_


def tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    weighted = _holding(counts, counts.data * idf[counts.indices])
    return normalize(weighted, copy=False) if weighted.nnz else weighted


def _holding(counts: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    # Indices are copied because scipy sorts them in place, which would scramble `counts`.
    return sparse.csr_array((values, counts.indices.copy(), counts.indptr), counts.shape)
