"""The CHD paper's best system in plain scikit-learn: an SVM for CHD, then an SVM for ASD."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

GRID = {"C": [2, 4, 6, 8, 10], "kernel": ["linear", "rbf"]}


class PaperRecipe:
    """A text is all of one patient's notes."""

    def fit(self, texts, labels):
        self.tfidf = TfidfVectorizer(ngram_range=(1, 4), max_features=1000, stop_words="english")
        features, labels = self.tfidf.fit_transform(texts).toarray(), np.asarray(labels)
        self.levels = [
            GridSearchCV(SVC(class_weight="balanced"), GRID, scoring="f1", cv=3).fit(features, side)
            for side in (labels != "no_chd", labels == "asd")
        ]
        return self

    def predict(self, texts):
        features = self.tfidf.transform(texts).toarray()
        chd, asd = (level.predict(features) for level in self.levels)
        return np.where(chd, np.where(asd, "asd", "other_chd"), "no_chd")
