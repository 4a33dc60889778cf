"""Documents as a transformer's word pieces, cut into windows that it can take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, repr=False)
class Windows:
    """For each document, one or more arrays of word pieces, start and end marks included."""

    documents: list[list[np.ndarray]]

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, documents=[self.documents[row] for row in rows])

    def flatten(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Every window, and the row of the document that each came from."""
        owners = np.repeat(np.arange(len(self)), [len(windows) for windows in self.documents])
        return [window for windows in self.documents for window in windows], owners

    def sample(self, most: int | None, rng: np.random.Generator) -> Self:
        """At most `most` windows of each document."""
        drawn = [[own[at] for at in rng.permutation(len(own))[:most]] for own in self.documents]
        return replace(self, documents=drawn)


@dataclass(frozen=True, repr=False)
class Cutter:
    """Cuts texts into windows. `tokenizer` is a Hugging Face tokenizer's whole JSON."""

    tokenizer: str
    window: int
    overlap: int

    def __call__(self, texts: Iterable[str]) -> Windows:
        return Windows([self._cut(text) for text in texts])

    def _cut(self, text: str) -> list[np.ndarray]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        room = self.window - self._tokenizer.num_special_tokens_to_add(False)
        encoding.truncate(room, stride=self.overlap)
        marked = self._tokenizer.post_process(encoding)
        return [np.array(window.ids, np.int32) for window in [marked, *marked.overflowing]]

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer  # part of an optional extra

        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "</s>" in a note is text, not a mark
        return tokenizer
