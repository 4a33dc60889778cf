"""TF-IDF as scikit-learn's defaults have it: smoothed inverse frequency, rows of unit length."""

import numpy as np
from scipy import sparse


def inverse_document_frequency(counts: sparse.csr_array) -> np.ndarray:
    documents, terms = counts.shape
    return np.log((1 + documents) / (1 + np.bincount(counts.indices, minlength=terms))) + 1


def tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    values = counts.data * idf[counts.indices]
    sizes = np.diff(counts.indptr)
    filled = sizes > 0
    norms = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][filled]))
    values /= np.repeat(norms, sizes[filled])
    # Indices are copied because scipy sorts them in place, which would scramble `counts`.
    return sparse.csr_array((values, counts.indices.copy(), counts.indptr), counts.shape)


def dense_tfidf(counts: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """The same in single precision, and faster when most documents hold most of the terms."""
    values = np.multiply(counts, idf, dtype=np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", values, values))
    values /= np.where(norms > 0, norms, 1)[:, None]
    return values
