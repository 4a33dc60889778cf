"""The little that drift needs to know of a chart. It depends on no clock, so it can be cached."""

import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.text.tokens import Tokenizer

# A template shows in the start of a note, and in the latest note first.
CHARACTERS = 2000
BUCKETS = 1 << 15

NOTES_SEEN = pa.schema(
    {
        "noted_on": pa.date32(),  # of the latest note
        "phrases": pa.list_(pa.int16()),  # that note's word pairs, hashed into buckets
        "note_types": pa.list_(pa.string()),  # of all notes
    }
)
OBSERVATION = pa.schema(
    [
        *NOTES_SEEN,
        pa.field("coded_on", pa.date32()),  # the latest day with a code
        pa.field("unseen", pa.bool_()),  # whether one of that day's codes is new to the model
    ]
)


def observe_notes(batches: Iterable[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(map(_observe_notes, batches), NOTES_SEEN)


def _observe_notes(batch: pa.RecordBatch) -> pa.RecordBatch:
    notes, size = batch["notes"].flatten(), batch.num_rows
    latest = notes.take(_last_of_each(batch["notes"]))
    types = notes.field("note_type").fill_null("unknown").dictionary_encode()
    offsets, numbers = _distinct(owners(batch["notes"]), np.asarray(types.indices), size)
    columns = [
        pc.struct_field(latest, "written_on"),
        _phrases(pc.utf8_slice_codeunits(pc.struct_field(latest, "text"), 0, CHARACTERS)),
        pa.ListArray.from_arrays(offsets, types.dictionary.take(numbers)),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=NOTES_SEEN)


def _phrases(texts: pa.Array) -> pa.Array:
    tokens = Tokenizer()(texts)
    # Words with digits get 0: a new year is no new wording.
    hashes = [zlib.crc32(word.encode()) | 1 if word.isalpha() else 0 for word in tokens.words]
    words = np.array(hashes, np.uint32)[tokens.ids]
    rows = np.repeat(np.arange(len(texts)), tokens.lengths)
    whole = (rows[:-1] == rows[1:]) & (words[:-1] > 0) & (words[1:] > 0)
    mixed = (words[:-1] * np.uint32(0x9E3779B1) + words[1:]) * np.uint32(0x85EBCA6B)
    buckets = mixed // np.uint32(2**32 // BUCKETS)
    offsets, phrases = _distinct(rows[1:][whole], buckets[whole], len(texts))
    return pa.ListArray.from_arrays(offsets, phrases.astype(np.int16))


def _distinct(rows: np.ndarray, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and contents of each row's list of distinct values, all below BUCKETS."""
    keys = np.sort(rows.astype(np.int64) * BUCKETS + values)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.searchsorted(keys, np.arange(size + 1) * BUCKETS), keys % BUCKETS


def code_names(lists: pa.ListArray) -> pa.Array:
    codes = lists.flatten()
    return pc.binary_join_element_wise(codes.field("system"), codes.field("code"), ":")


def latest_codes(lists: pa.ListArray, unseen: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Each chart's latest day with a code, and whether any of that day's codes is `unseen`."""
    days, rows = lists.flatten().field("coded_on"), owners(lists)
    latest = days.take(_last_of_each(lists))
    that_day = np.asarray(pc.equal(days, latest.take(rows)).fill_null(False))
    return latest, np.bincount(rows[that_day & unseen], minlength=len(lists)) > 0


def owners(lists: pa.ListArray) -> np.ndarray:
    """The row that each element of the lists belongs to."""
    return np.repeat(np.arange(len(lists)), lists.value_lengths())


def _last_of_each(lists: pa.ListArray) -> pa.Array:
    lengths = np.asarray(lists.value_lengths())
    return pa.array(np.cumsum(lengths) - 1, mask=lengths == 0)
