"""The epilepsy paper's whole grid, against `SVC` with cached rankings and precomputed kernels.

Both start from the same table of n-gram counts, of ExECT v2's synthetic clinic letters.
"""

from collections.abc import Iterator
from math import prod

import numpy as np
import pyarrow as pa

from benchmarks.harness import Comparison, public_data, timed
from cohortml.phenotypes.definition import load_phenotype
from cohortml.phenotypes.ngram_svm.grid import Grid, search
from cohortml.phenotypes.ngram_svm.reading import LONGEST, read_words
from cohortml.text.ngrams import Vocabulary
from tests.charts import load_charts, load_labels
from tests.reference.ngram_grid import precomputed_scores


def measure() -> Iterator[Comparison]:
    folder, epilepsy, grid = public_data() / "exect", load_phenotype("epilepsy"), Grid()
    charts = load_charts(folder, epilepsy)
    rows, labels = load_labels(folder / "labels.csv.gz", epilepsy, charts)
    focal_or_generalized = labels.classes < 2
    tokens = charts.take(rows[focal_or_generalized]).read(read_words)
    vocabulary = Vocabulary.select(tokens, min_count=grid.min_count, longest=LONGEST)
    counts, classes = vocabulary.count(tokens).toarray(), labels.classes[focal_or_generalized]

    ours = timed(lambda: search(counts, classes, grid).f1.mean(axis=-1), repeats=3)
    plain = timed(lambda: precomputed_scores(counts, classes, grid, jobs=pa.cpu_count()))
    np.testing.assert_allclose(ours.result, plain.result, rtol=0, atol=1e-12)
    fits, (letters, ngrams) = prod(grid.shape) * grid.folds, counts.shape
    work = f"SVM grid: {fits:,} fits on {letters} letters and {ngrams:,} n-grams"
    yield Comparison(f"{work}, threads: {pa.cpu_count()}", ours, plain)
