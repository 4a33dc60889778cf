"""Encounters as the models read them, and how they are split by patient."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.outcomes.data.background import BACKGROUND
from cohortml.outcomes.data.ragged import Ragged
from cohortml.text.tokens import Tokenizer, Tokens

View = Literal["text", "codes", "both"]
VIEWS: tuple[View, ...] = get_args(View)
SOURCES: dict[View, tuple[View, ...]] = {
    "text": ("text",),
    "codes": ("codes",),
    "both": ("text", "codes"),
}
TOKENIZER = Tokenizer(single_characters=True)
FOLDS = 5
# The fold that `train` holds out.
TEST_FOLD = 0
VALIDATION_PERCENT = 15
# Of each class.
LEAST_TRAINING, LEAST_VALIDATION = 5, 2


def digests(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A number for each id, the same in every process."""
    hashes = [hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids.to_pylist()]
    return (np.frombuffer(b"".join(hashes), "<u8") >> 1).astype(np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Encounters:
    keys: np.ndarray
    patients: np.ndarray
    text: Tokens
    # The text as written, for models that cut it their own way, and each encounter's row in it.
    written: pa.ChunkedArray
    rows: np.ndarray
    # Positions in `code_names`, each "SYSTEM:CODE".
    codes: Ragged
    code_names: list[str]
    # A column for each of `BACKGROUND`.
    background: np.ndarray
    # 0 or 1, NaN without a label; a probability when a teacher has given it.
    labels: np.ndarray
    # How many encounters each stands for, where they were sampled.
    weights: np.ndarray

    @classmethod
    def read(cls, table: pa.Table, max_words: int | np.ndarray) -> Self:
        """From encounter_id, patient_id, text and codes, and perhaps background, label and weight.

        A negative `max_words` keeps a text's last words.
        """

        def numbers(name: str, absent: float) -> np.ndarray:
            if name not in table.column_names:
                return np.full(len(table), absent)
            return table[name].cast(pa.float64()).to_numpy()

        text = TOKENIZER(table["text"])
        excess = (text.lengths - np.abs(max_words)).clip(min=0)
        early = np.where(np.less(max_words, 0), excess, 0)
        codes = table["codes"].combine_chunks()
        names = codes.flatten().dictionary_encode()
        return cls(
            keys=digests(table["encounter_id"]),
            patients=digests(table["patient_id"]),
            text=replace(text, starts=text.starts + early, stops=text.stops + early - excess),
            written=table["text"],
            rows=np.arange(len(table)),
            codes=Ragged.of_lengths(
                names.indices.to_numpy(), pc.list_value_length(codes).fill_null(0).to_numpy()
            ),
            code_names=names.dictionary.to_pylist(),
            background=np.column_stack([numbers(name, np.nan) for name in BACKGROUND]),
            labels=numbers("label", np.nan),
            weights=numbers("weight", 1.0),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def where(self, kept: np.ndarray) -> Self:
        rows = np.flatnonzero(kept)
        return replace(
            self,
            keys=self.keys[rows],
            patients=self.patients[rows],
            text=self.text.take(rows),
            rows=self.rows[rows],
            codes=self.codes.take(rows),
            background=self.background[rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
        )

    def followed_by(self, others: Self) -> Self:
        """Both must have been taken from one reading."""

        def joined(names: str, left: object, right: object) -> dict[str, Any]:
            return {n: np.concatenate([getattr(left, n), getattr(right, n)]) for n in names.split()}

        return replace(
            self,
            text=replace(self.text, **joined("starts stops", self.text, others.text)),
            codes=Ragged.of_lengths(**joined("values lengths", self.codes, others.codes)),
            **joined("keys patients rows background labels weights", self, others),
        )

    def distinct(self) -> Self:
        """Each encounter once, as it first occurs."""
        _, firsts = np.unique(self.keys, return_index=True)
        return self.where(np.isin(np.arange(len(self)), firsts))

    def has(self, view: View) -> np.ndarray:
        lengths = {"text": self.text.lengths, "codes": self.codes.lengths}
        return np.all([lengths[source] > 0 for source in SOURCES[view]], axis=0)

    def labelled(self, view: View) -> Self:
        """Those with a label and with the data that `view` reads."""
        return self.where(self.has(view) & ~np.isnan(self.labels))

    @property
    def rarer_class(self) -> int:
        """The number of events, or of non-events if they are fewer."""
        return int(min(np.sum(self.labels == 0), np.sum(self.labels == 1)))

    def code_counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes.values)
        return {self.code_names[code]: int(counts[code]) for code in np.flatnonzero(counts)}

    def count_codes(self, wanted: set[str]) -> np.ndarray:
        """How many of each encounter's codes are among `wanted`."""
        marks = np.array([name in wanted for name in self.code_names], np.int32)
        return (self.codes.matrix(len(marks)) @ marks).astype(np.int32)

    @property
    def folds(self) -> np.ndarray:
        return self.patients % FOLDS


@dataclass(frozen=True)
class Split:
    """What a model may learn from. Validation patients stop a network's training."""

    training: Encounters
    validation: Encounters

    @classmethod
    def of(cls, encounters: Encounters) -> Self:
        held = encounters.patients // FOLDS % 100 < VALIDATION_PERCENT
        return cls(encounters.where(~held), encounters.where(held))

    def labelled(self, view: View) -> "Split":
        return Split(self.training.labelled(view), self.validation.labelled(view))

    @cached_property
    def views(self) -> list[View]:
        return [view for view in VIEWS if self.has_enough_labels(view)]

    def has_enough_labels(self, view: View) -> bool:
        """Whether there are enough labels to fit the view at all."""
        part = self.labelled(view)
        enough = part.training.rarer_class >= LEAST_TRAINING
        return enough and part.validation.rarer_class >= LEAST_VALIDATION


def hold_out(encounters: Encounters, fold: int) -> tuple[Split, Encounters]:
    """One fold's split and its test patients. They follow from the patient id alone, so that every
    outcome, model and later retraining holds out the same people."""
    tested = encounters.folds == fold
    return Split.of(encounters.where(~tested)), encounters.where(tested)
