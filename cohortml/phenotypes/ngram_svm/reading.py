"""The paper's normalisation. Its placeholders tidy the vocabulary: they do not de-identify."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.text.tokens import Tokenizer, Tokens

LONGEST = 3

# In order. Underscores fence a placeholder off from words such as "numb", "age" and "name".
_REPLACEMENTS = {
    r"[^\x00-\x7f]|_": " ",
    r"(?i)\b(?:https?://|www\.)\S+": " _url_ ",
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+": " _other_ ",
    r"(?:\(\d{3}\) ?|\b\d{3}[-. ])\d{3}[-. ]\d{4}\b": " _phone_ ",
    r"\b\d{3}-\d\d-\d{4}\b|\b[A-Z]{0,3}\d{6,}\b": " _id_ ",
    r"(?i)\b\d+[ -]?(?:(?:year|yr|month|week|day)s?[ -]old|y/?o)\b|\baged? \d+\b": " _age_ ",
    r"\b(?:Dr|Mrs?|Ms|Miss|Prof)\.? (?:[A-Z]\.? )*[A-Z][A-Za-z'-]+": " _name_ ",
    r"\b(?:[A-Z][a-z']+ ){1,3}(?:Hospital|Infirmary|Medical Cent(?:er|re))\b": " _hospital_ ",
    r"\d+(?:[.,:/-]\d+)*": " _numb_ ",
}


def read_words(batches: Iterable[pa.RecordBatch]) -> Tokens:
    """Each chart's notes as one document of lower-case words and upper-case placeholders."""
    tokens = Tokenizer(single_characters=True)(_normalised(batch["notes"]) for batch in batches)
    words = [word.strip("_").upper() if word[0] == "_" else word for word in tokens.words]
    return replace(tokens, words=words)


def _normalised(notes: pa.ListArray) -> pa.ListArray:
    text = notes.flatten().field("text")
    for pattern, placeholder in _REPLACEMENTS.items():
        text = pc.replace_substring_regex(text, pattern, placeholder)
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(notes.value_lengths())), text)
