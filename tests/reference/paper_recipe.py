"""The CHD paper's best system in plain scikit-learn: an SVM for CHD, then an SVM for ASD."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

GRID = {"C": [2, 4, 6, 8, 10], "kernel": ["linear", "rbf"]}


def paper_recipe(train_texts, train_labels, test_texts):
    """Each test patient's class. A text is all of one patient's notes."""
    tfidf = TfidfVectorizer(ngram_range=(1, 4), max_features=1000, stop_words="english")
    train = tfidf.fit_transform(train_texts).toarray()
    test = tfidf.transform(test_texts).toarray()
    labels = np.asarray(train_labels)

    def level(positive):
        search = GridSearchCV(SVC(class_weight="balanced"), GRID, scoring="f1", cv=3)
        return search.fit(train, positive).predict(test)

    chd, asd = level(labels != "no_chd"), level(labels == "asd")
    return np.where(chd, np.where(asd, "asd", "other_chd"), "no_chd")
