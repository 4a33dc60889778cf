"""Hides the codes that labels are made from, so that a model cannot simply read its answer."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.code_sets import CodeRange, Parts, trie
from cohortml.phenotypes.definition import Phenotype
from cohortml.records.code_lists import titles

# A title of more words than this, or with a comma or a bracket, is nobody's own wording.
SPOKEN_WORDS = 6
# RE2 refuses a pattern of many more.
TITLES_PER_PASS, CODES_PER_PASS = 400, 1000
_ANY_CODE = r"\b[a-z]?\d[0-9a-z]{1,2}(?:\.?[0-9a-z]{1,4})?\b"
_WORD, _GAP = r"[^\s,()\[\]-]+", r"[\s,()\[\]-]+"
_BULLET = r"^[ \t]*(?:[-*•·#]+|\d{1,2}[.)])?[ \t]*"
# A list that starts on its heading's line is moved to the next, where its first item shows as one.
_LIST_HEADING = (
    r"(?i)\b((?:problem list|active problems|(?:billing|encounter|visit) diagnos[ei]s) *:) *(\w)"
)
_DATE = r"(?:[ \t]+[(\[]?(?:noted |since |onset )?\d[\d/-]+[)\]]?)?"
_ITEM_END = r"[ \t]*(?:[;|\t]|\r?$)"
_JOIN = r"[ \t:,(\[\])–-]*(?:icd-?(?:9|10)(?:-?cm)?[ :]*)?"


class _Patterns(NamedTuple):
    """One for each pass. They have no groups, which would take RE2 off its fast path."""

    in_prose: list[str]
    in_problem_list: list[str]


def hide_label_codes(phenotype: Phenotype, batch: pa.RecordBatch) -> pa.RecordBatch:
    """Charts without the label's codes: not in `codes`, not in the text, nor by printed title.

    A short title such as "patent foramen ovale" is also what a clinician writes. It goes only
    where software printed it: beside its code, as a bare item of a list, or in a problem list.
    """
    ranges = _hidden_ranges(phenotype)
    if not ranges:
        return batch
    hidden = {
        "codes": _without_codes(batch["codes"], ranges),
        "notes": _scrubbed(batch["notes"], _patterns(ranges)),
    }
    columns = [hidden.get(name, batch[name]) for name in batch.schema.names]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _hidden_ranges(phenotype: Phenotype) -> tuple[CodeRange, ...]:
    # A set that rules a class out decides between classes just as one that rules it in.
    labels = phenotype.labels
    names = {one.codes for clause in labels.from_codes for _, one in clause.plain().walk()}
    named = sorted(name for name in names | {labels.hidden_codes} if name)
    return tuple(part for name in named for part in phenotype.code_sets[name])


def _without_codes(lists: Any, ranges: tuple[CodeRange, ...]) -> pa.Array:
    codes = lists.flatten()
    named = pc.binary_join_element_wise(
        codes.field("system").cast(pa.string()), codes.field("code").cast(pa.string()), ":"
    ).dictionary_encode()
    shown = [not _is_hidden(ranges, name) for name in named.dictionary.to_pylist()]
    kept = pa.array(shown, pa.bool_()).take(named.indices).fill_null(True)
    kept_before = np.append(0, np.cumsum(kept.to_numpy(zero_copy_only=False)))
    return type(lists).from_arrays(kept_before[_offsets(lists)], codes.filter(kept), lists.type)


def _is_hidden(ranges: tuple[CodeRange, ...], name: str) -> bool:
    system, _, code = name.partition(":")
    return any(part.holds(system, code) for part in ranges)


def _scrubbed(lists: Any, patterns: _Patterns) -> pa.Array:
    notes = lists.flatten()
    fields = dict(zip(notes.type.names, notes.flatten(), strict=True))
    text = pc.replace_substring_regex(fields["text"], _LIST_HEADING, "\\1\n\\2")
    text = _erased(text, patterns.in_prose)
    listed = pc.equal(fields["note_type"], "problem_list").fill_null(False)
    if listed.true_count:
        emptied = _erased(text.filter(listed), patterns.in_problem_list)
        text = pc.replace_with_mask(text, listed, emptied)
    notes = pa.StructArray.from_arrays((fields | {"text": text}).values(), fields=notes.type.fields)
    return type(lists).from_arrays(_offsets(lists), notes, lists.type)


def _erased(text: pa.Array, patterns: list[str]) -> pa.Array:
    for pattern in patterns:
        text = pc.replace_substring_regex(text, pattern, " ")
    return text


def _offsets(lists: Any) -> np.ndarray:
    return np.append(0, np.cumsum(lists.value_lengths().fill_null(0).to_numpy()))


@cache
def _patterns(ranges: tuple[CodeRange, ...]) -> _Patterns:
    entries = sorted({entry for part in ranges for entry in part.included}, reverse=True)
    codes = [
        _any_of({_written_code(entry) for entry in entries[first : first + CODES_PER_PASS]})
        for first in range(0, len(entries), CODES_PER_PASS)
    ]
    code = codes[0] if len(codes) == 1 else _ANY_CODE
    # Backwards, so that a title goes before its own beginning does.
    wordings = sorted({wording for part in ranges for wording in _wordings(part)}, reverse=True)
    patterns = _Patterns([], [])
    for first in range(0, len(wordings), TITLES_PER_PASS):
        some = wordings[first : first + TITLES_PER_PASS]
        unspoken = [w for w in some if re.search("[,(]", w) or len(w.split()) > SPOKEN_WORDS]
        title = _any_of({_written_title(wording) for wording in some})
        printed = [
            rf"{title}{_JOIN}{code}",
            rf"{code}{_JOIN}{title}",
            rf"(?:{_BULLET}|[;|\t] *)(?:{title}{_DATE}{_ITEM_END} *)+",
            _any_of({_written_title(wording) for wording in unspoken}),
        ]
        patterns.in_prose.append("(?im)" + "|".join(printed))
        patterns.in_problem_list.append(f"(?i){title}")
    patterns.in_prose.extend(f"(?i){some}" for some in codes)
    return patterns


def _wordings(part: CodeRange) -> set[str]:
    """Each title, and each of its beginnings up to a comma: those are its parents' titles."""
    found = [title for code, title in titles(part.system).items() if part.holds(part.system, code)]
    return {title[: end.start()].lower() for title in found for end in re.finditer(",|$", title)}


def _written_title(title: str) -> Parts:
    """Record systems abridge long titles, but keep the start and what follows the comma."""
    words = [re.escape(word) for word in re.findall(_WORD, title)]
    before_comma = len(re.findall(_WORD, title.partition(",")[0]))
    droppable = range(2, before_comma if SPOKEN_WORDS < before_comma < len(words) else 0)
    rest = [
        f"(?:{_GAP}{word})?" if place in droppable else _GAP + word
        for place, word in enumerate(words[1:], 1)
    ]
    return words[0], *rest


def _written_code(entry: str) -> Parts:
    stem = entry.removesuffix("*")
    written = stem[0], *(rf"\.?{character}" for character in stem[1:])
    if stem == entry:
        return written
    if not stem.isdigit():
        return *written, r"(?:\.?[0-9a-z]{1,4})?"
    # Three digits on their own are a dose or a count far more often than a category.
    return *written, r"\.?[0-9]{1,2}" if len(stem) < 4 else r"(?:\.?[0-9]{1,2})?"


def _any_of(patterns: set[Parts]) -> str:
    return rf"\b{trie(patterns)}\b" if patterns else r"[^\s\S]"
