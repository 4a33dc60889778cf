"""Equal numbers of each class from each site, so that sample size cannot pass for a site effect."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from cohortml.config.strict import suggestion
from cohortml.phenotypes.crossfit import patient_keys
from cohortml.phenotypes.definition import Phenotype
from cohortml.portability.settings import LEAST_TEST, LEAST_TRAIN, Design
from cohortml.runtime.errors import SettingsError, TooFewLabelsError

LEAST = LEAST_TRAIN + LEAST_TEST


@dataclass(frozen=True)
class Sample:
    classes: tuple[str, ...]
    sites: tuple[str, ...]
    # Patient ids, by site, class and place. Nobody is in both, whichever sites train.
    training: np.ndarray
    testing: np.ndarray

    @property
    def everyone(self) -> np.ndarray:
        return np.concatenate([self.training, self.testing], axis=-1)

    def choices(self) -> Iterator[tuple[int, ...]]:
        """Every choice of one training site, of two, and of all but one."""
        count = len(self.sites)
        for size in sorted({1, 2, count - 1} - {count}):
            yield from combinations(range(count), size)

    def training_from(self, sites: tuple[int, ...]) -> np.ndarray:
        """By class and place: as many as one site would give, dealt in turn from these."""
        places = np.arange(self.training.shape[-1])
        dealt: np.ndarray = self.training[np.array(sites)[places % len(sites)], :, places].T
        return dealt


def draw_samples(
    phenotype: Phenotype, labelled: pa.Table, design: Design, seed: int = 0
) -> tuple[list[Sample], list[str]]:
    """A sample for the last level's two classes and one for all classes, and what fell short.

    `labelled` has `patient_id`, `site` and `label`.
    """
    labelled = labelled.take(
        np.argsort(patient_keys(labelled["patient_id"].to_pylist(), f"{seed}"))
    )
    cells: dict[tuple[str, str], list[str]] = {}
    for row in labelled.select(["patient_id", "site", "label"]).to_pylist():
        cells.setdefault((row["site"], row["label"]), []).append(row["patient_id"])
    sites = _sites(phenotype, {site for site, _ in cells} - {"unknown"}, design)
    last = phenotype.levels[-1]
    pair = tuple(name for name in phenotype.classes if name in last.positive + last.negative)
    samples, remarks = [], []
    for classes in dict.fromkeys([pair, phenotype.classes]):
        fewest = {site: min(len(cells.get((site, c), ())) for c in classes) for site in sites}
        enough = tuple(site for site in sites if fewest[site] >= LEAST)
        task = " / ".join(classes)
        if short := [site for site in sites if site not in enough]:
            remarks.append(
                f"{task}: {'leaving out' if len(enough) > 1 else 'cannot be tested, because of'} "
                f"{', '.join(short)}, where a class has fewer than {LEAST} usable labels."
            )
        if len(enough) > 1:
            train, test = _sizes(design, min(fewest[site] for site in enough))
            if (train, test) != (design.train_per_class, design.test_per_class):
                remarks.append(
                    f"{task}: using {train} training and {test} test patients of each class, not "
                    f"{design.train_per_class} and {design.test_per_class}, since "
                    f"{min(enough, key=fewest.__getitem__)} has no more. The figures are rougher."
                )
            ids = np.array([[cells[s, c][: train + test] for c in classes] for s in enough], object)
            samples.append(Sample(classes, enough, ids[..., :train], ids[..., train:]))
    if not samples:
        raise TooFewLabelsError("\n".join([*remarks, _advice(phenotype, design)]))
    return samples, remarks


def _sites(phenotype: Phenotype, found: set[str], design: Design) -> list[str]:
    for site in design.sites:
        if site not in found:
            raise SettingsError(f"No usable label is from site '{site}': {suggestion(site, found)}")
    sites = sorted(set(design.sites) or found)
    if len(sites) < 2:
        raise TooFewLabelsError(
            "Portability trains at one site and tests at another, so it needs two. The usable "
            f"labels of {phenotype.name} come from {'one site' if sites else 'no named site'}. "
            f"Sites are read from `encounters.site`. {_advice(phenotype, design)}"
        )
    return sites


def _advice(phenotype: Phenotype, design: Design) -> str:
    needs = f"office-visit notes on {design.min_visits} days" if design.notes else "a note"
    advice = f"A label is usable if the patient has {needs}."
    if phenotype.labels.from_codes:
        advice += (
            f' With labels = "both" under [phenotype.{phenotype.name}], codes give labels too.'
        )
    return advice


def _sizes(design: Design, available: int) -> tuple[int, int]:
    """The design's sizes, or as many as there are in the same proportion."""
    wanted = design.train_per_class + design.test_per_class
    total = min(wanted, available)
    test = min(max(total * design.test_per_class // wanted, LEAST_TEST), total - LEAST_TRAIN)
    return total - test, test
