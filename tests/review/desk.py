"""A project's review store and files, worked as a coordinator and reviewers would."""

import openpyxl

from cohortml.phenotypes.cohort import probability_matrix
from cohortml.review.folder import ReviewFolder
from cohortml.review.importing import import_worksheet
from cohortml.review.sampling import Sampler
from cohortml.review.store import ReviewStore
from tests.cohorts import CHD, gather


class Desk:
    def __init__(self, folder, cohort, supplied=()):
        self.folder, self.cohort, self.supplied = folder, cohort, supplied
        self.store = ReviewStore(folder / "reviews")

    @property
    def labels(self):
        return gather(self.cohort, self.store.path.parent, self.supplied).labels

    def sampler(self):
        reference = gather(self.cohort, self.store.path.parent, self.supplied)
        return Sampler(CHD, self.cohort, probability_matrix(CHD, self.cohort), reference)

    def draw(self, charts, targeted=False, double=0.0, seed=0):
        number = len(self.store.read(CHD.name).samples) + 1
        sample = self.sampler().draw(
            charts, targeted=targeted, double=double, seed=seed, number=number
        )
        with self.store.transaction() as reviews:
            reviews.add_sample(sample)
        return sample, ReviewFolder(self.folder, CHD).sample(sample)

    def take_back(self, path, reviewer=""):
        return import_worksheet(self.store, path, self.folder, reviewer).rows

    def review(self, charts, **options):
        """Draw, answer truly, and import."""
        sample, (sheet,) = self.draw(charts, **options)
        columns = self.cohort.to_pydict()
        truth = dict(zip(columns["patient_id"], columns["truth"], strict=True))
        self.take_back(fill(sheet, [truth[patient] for patient in sample.charts().values()]))
        return sample


def fill(path, labels, reviewer=None, to=None):
    book = openpyxl.load_workbook(path)
    for row, label in zip(book.active.iter_rows(min_row=2), labels, strict=False):
        row[2].value, row[3].value = label, reviewer
    book.save(to or path)
    return to or path


def rows_of(path):
    return [[cell or "" for cell in row] for row in openpyxl.load_workbook(path).active.values]
