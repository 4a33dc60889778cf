"""The paper's text features with scikit-learn alone."""

from collections import Counter

from sklearn.feature_extraction.text import TfidfVectorizer


def vectorizer(tokenizer, longest=4, **options):
    return TfidfVectorizer(
        ngram_range=(1, longest),
        stop_words=sorted(tokenizer.stop_words) or None,
        token_pattern=r"\w+" if tokenizer.single_characters else TfidfVectorizer().token_pattern,
        **options,
    )


def words(texts, tokenizer):
    return list(map(vectorizer(tokenizer, longest=1).build_analyzer(), texts))


def totals(texts, tokenizer, longest=4):
    """How often each n-gram occurs in all the texts together."""
    analyze = vectorizer(tokenizer, longest).build_analyzer()
    return Counter(term for text in texts for term in analyze(text))
