"""The general clinical English that all phenotypes share, compiled once from three TOML files."""

import tomllib
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cohortml.text.compiled import kept_on_disk
from cohortml.text.mentions.status import Context, NoteSection
from cohortml.text.mentions.table import Table, make_table
from cohortml.text.mentions.terms import SKIP, spell_out
from cohortml.text.mentions.trie import ANY_WORDS, BARRIER, Trie, make_trie
from cohortml.text.mentions.words import keys_of

FILES = ("grammar.toml", "cues.toml", "headers.toml")
# Symbols for a term's first word and its others, so that no cue can take a word of a term.
TERM, IN_TERM = ANY_WORDS + 1, ANY_WORDS + 2


class Kind(IntEnum):
    """The word classes of grammar.toml and cues.toml, as bits. numba has no IntFlag."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> int:
        return 1 << count

    # Given by the reader: a term, and the edge of a sentence.
    TERM = auto()
    EDGE = auto()
    STOP = auto()
    CONTRAST = auto()
    COMMA = auto()
    JOINT = auto()
    OR = auto()
    SEPARATOR = auto()
    OPEN = auto()
    CLOSE = auto()
    BOX = auto()
    PREPOSITION = auto()
    PLACE = auto()
    OF = auto()
    HEAD = auto()
    EXAMPLES = auto()
    ANAPHOR = auto()
    ARTICLE = auto()
    DEFINITE = auto()
    ANY = auto()
    SUBORDINATE = auto()
    VERB = auto()
    BE = auto()
    PLURAL = auto()
    SINGULAR = auto()
    PAST = auto()
    MODAL = auto()
    NOT = auto()
    CEASED = auto()
    SHOWS = auto()
    SEEN = auto()
    FILLER = auto()
    PATIENT = auto()
    REPORT = auto()
    ASSERTING = auto()
    KNOWN = auto()
    RECALLS = auto()
    TRIVIAL = auto()
    SMALL = auto()
    LARGE = auto()
    PLANNED = auto()
    DONE = auto()
    DISMISSES = auto()
    REASSURES = auto()
    CONFIRMS = auto()
    EARLIER = auto()
    YOUTH = auto()
    GENERIC = auto()
    ACQUIRED = auto()
    INERT = auto()
    LIST = auto()
    CLAUSE = auto()
    SHORT = auto()
    ADJACENT = auto()
    COMPOUND = auto()
    NOUN = auto()
    DENIAL = auto()
    BETWEEN = auto()
    REPLACES = auto()
    FORMER = auto()


# One phrase of a sentence, with all that it does.
ITEM = np.dtype(
    [
        ("kind", np.int64),
        # The Context that it gives a term after it, a term before it, and a term that it answers.
        ("before", np.int8),
        ("after", np.int8),
        ("answer", np.int8),
        # The NoteSection that it opens as a header, else -1.
        ("header", np.int8),
        # The rest are set where it is found. How many unknown words come just before it:
        ("gap", np.int32),
        ("first", np.int32),
        ("last", np.int32),
        # For a bracket, how many items away its partner is.
        ("partner", np.int32),
        ("concept", np.int32),
    ],
    align=True,
)
_BARRIERS = Kind.STOP | Kind.COMMA | Kind.JOINT | Kind.NOT


class Cues(NamedTuple):
    symbols: Table
    trie: Trie
    # An ITEM for each entry of the trie. Entry 0 is any term.
    items: np.ndarray
    # By symbol: the kinds of the word alone.
    kinds: np.ndarray
    # What a term's `...` must not pass: "septum ... intact" is not "septum is not intact".
    barrier_words: np.ndarray


@cache
def cue_tables() -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for name in FILES:
        text = Path(__file__).with_name(name).read_text(encoding="utf-8")
        for key, table in tomllib.loads(text).items():
            tables.setdefault(key, {}).update(table)
    return tables


def phrases_of(patterns: list[str]) -> Iterator[str]:
    for pattern in patterns:
        yield from spell_out(pattern.format(**cue_tables()["lists"]))


def cue_uses() -> Iterator[tuple[str, str, int]]:
    """Each phrase, with a field of ITEM and its value."""
    tables = cue_tables()
    groups: list[tuple[list[str], str, int]] = [
        (patterns, "kind", Kind[name.upper()]) for name, patterns in tables["kinds"].items()
    ]
    groups += [(own, "header", NoteSection[n.upper()]) for n, own in tables["headers"].items()]
    for name, sides in tables["context"].items():
        for side, patterns in sides.items():
            # "before_list" is a cue that stands before, and is of the kind `list`.
            field, *kinds = side.split("_")
            groups.append((patterns, field, Context[name.upper()]))
            groups += [(patterns, "kind", Kind[kind.upper()]) for kind in kinds]
    for patterns, field, value in groups:
        yield from ((phrase, field, value) for phrase in phrases_of(patterns))


@cache
def shared_cues() -> Cues:
    cues = kept_on_disk(_compile_cues, Cues)
    # A file does not say that a record is aligned, and numba takes that for another type.
    return cues._replace(items=cues.items.view(ITEM))


def _compile_cues() -> Cues:
    uses = list(cue_uses())
    chunks = sorted({chunk for phrase, _, _ in uses for chunk in phrase.split()})
    symbol_of: dict[int, int] = {}
    spelling = {
        chunk: [symbol_of.setdefault(key, IN_TERM + 1 + len(symbol_of)) for key in keys]
        for chunk, keys in zip(chunks, keys_of(chunks), strict=True)
    } | {SKIP: [ANY_WORDS]}
    blank = {"kind": 0, "before": 0, "after": 0, "answer": 0, "header": -1}
    fields_of: dict[tuple[int, ...], dict[str, int]] = {(TERM,): blank | {"kind": Kind.TERM}}
    for phrase, field, value in uses:
        symbols = tuple(symbol for chunk in phrase.split() for symbol in spelling[chunk])
        fields = fields_of.get(symbols) or fields_of.setdefault(symbols, blank.copy())
        fields[field] = value | fields["kind"] if field == "kind" else value

    entry_of: dict[tuple[int, ...], int] = {}
    entries = {
        symbols: entry_of.setdefault(tuple(fields.values()), len(entry_of))
        for symbols, fields in fields_of.items()
    }
    items = np.zeros(len(entry_of), ITEM)
    for name, column in zip(blank, zip(*entry_of, strict=True), strict=True):
        items[name] = column
    kinds = np.zeros(IN_TERM + 1 + len(symbol_of), np.int64)
    for symbols, fields in fields_of.items():
        if len(symbols) == 1:
            kinds[symbols] = fields["kind"]
    ends_skip = _BARRIERS | Kind.TERM | Kind.PREPOSITION | Kind.OF | Kind.VERB | Kind.DENIAL
    traits = (BARRIER * (kinds & ends_skip != 0)).astype(np.uint8)
    barriers = {
        phrase
        for phrase, field, value in uses
        if phrase.isalpha() or len(phrase) == 1
        if field == "before" or (field == "kind" and value & _BARRIERS)
    }
    trie = make_trie(entries, traits)
    return Cues(make_table(symbol_of), trie, items, kinds, np.array(sorted(barriers)))
