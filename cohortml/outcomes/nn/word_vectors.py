"""Word2Vec vectors from the training notes, which the text encoder starts from."""

import numpy as np
from gensim.models import Word2Vec

from cohortml.text.tokens import Tokens

# The vectors are trained further afterwards, so a sample serves.
SAMPLE_WORDS = 3_000_000
WORDS_READ = 4_000_000
MOST_EPOCHS = 20
VOCABULARY = 30_000


def word_vectors(text: Tokens, size: int, seed: int) -> tuple[list[str], np.ndarray]:
    order = np.random.default_rng(seed).permutation(np.flatnonzero(text.lengths))
    sample = order[np.cumsum(text.lengths[order]) - text.lengths[order] < SAMPLE_WORDS]
    words = np.array(text.words, object)
    spans = zip(text.starts[sample], text.stops[sample], strict=True)
    sentences = [words[text.ids[start:stop]].tolist() for start, stop in spans]
    model = Word2Vec(
        vector_size=size,
        min_count=2,
        max_final_vocab=VOCABULARY,
        seed=seed,
        workers=1,  # with more, the result depends on their timing
    )
    model.build_vocab(sentences)
    if not len(model.wv):
        return [], model.wv.vectors
    epochs = min(MOST_EPOCHS, -(-WORDS_READ // model.corpus_total_words))
    model.train(sentences, total_examples=len(sentences), epochs=epochs)
    # Their common direction says nothing, and their scale grows with the corpus.
    vectors = model.wv.vectors - model.wv.vectors.mean(axis=0)
    return model.wv.index_to_key, 0.3 * vectors / max(vectors.std(), 1e-6)
