"""The choices of a portability study. The defaults are the paper's."""

from dataclasses import dataclass

from cohortml.runtime.errors import SettingsError

MODELS = ("ngram-svm", "default")
# Patients of each class. With fewer, F1 is mostly noise.
LEAST_TRAIN, LEAST_TEST = 8, 4


@dataclass(frozen=True)
class Design:
    train_per_class: int = 90
    test_per_class: int = 45
    # One office-visit note for each patient, in place of the whole chart.
    notes: bool = False
    min_visits: int = 4
    # Empty for all that have enough labels.
    sites: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits = {"train_per_class": LEAST_TRAIN, "test_per_class": LEAST_TEST, "min_visits": 1}
        for name, least in limits.items():
            if (given := getattr(self, name)) < least:
                option = name.replace("_", "-")
                raise SettingsError(f"--{option} must be at least {least}, not {given}.")
