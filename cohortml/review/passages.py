"""Cutting the sentence around a term, or around a search's hit, out of a note."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Span = tuple[int, int]

# Characters shown on either side of a term whose sentence goes on further.
REACH = 220
# A longer line that ends in a word was wrapped, and its sentence goes on.
_WRAPPED_LINE = 45
_BULLET = r"[ \t]*(?:[-*•]|\d{1,2}[.)]|\[.?\])[ \t]"
_BREAK = re.compile(
    r"(?<!\b\w)(?<!\bvs)(?<!\bDr)(?<!\bsec)(?<!\bneg)(?<!\bapprox)\.[ \t]+(?=[^a-z\s])"
    r"|\.[ \t]+(?=[A-Z][a-z])(?<!Dr\. )|\s*\n\s*"
)
_NEW_ITEM = re.compile(rf"{_BULLET}|[A-Z][\w /&-]{{1,40}}:")
_HEADING = re.compile(r"[ \t]*([A-Za-z][A-Za-z /&()-]{1,40}):\s")


class Excerpt(NamedTuple):
    # Where its first marked piece starts in the note.
    at: int
    # The heading that it stands under, without which "ASD" in a list could mean anything.
    heading: str
    # Its text in pieces, of which every second one is marked.
    pieces: list[str]


def split_at(text: str, spans: Iterable[Span], start: int = 0, end: int | None = None) -> list[str]:
    """`text[start:end]` in pieces, of which every second one is one of the sorted `spans`."""
    cuts = [start]
    for span in spans:
        cuts += span if span[0] >= cuts[-1] else ()
    return [text[first:last] for first, last in zip(cuts, [*cuts[1:], end], strict=True)]


def excerpts(text: str, spans: Sequence[Span], terms: Sequence[Span] = ()) -> Iterable[Excerpt]:
    """One for each sentence that holds any of the sorted `spans`. `terms` are the definition's."""
    at = 0
    while at < len(spans):
        start, end, cut_before, cut_after = _sentence(text, *spans[at])
        first = at
        while at < len(spans) and spans[at][0] < end:
            end, at = max(end, spans[at][1]), at + 1
        pieces = [re.sub(r"\s+", " ", p) for p in split_at(text, spans[first:at], start, end)]
        pieces[0] = "… " * cut_before + pieces[0].lstrip()
        pieces[-1] = pieces[-1].rstrip() + " …" * cut_after
        yield Excerpt(spans[first][0], _heading(text, start, terms), pieces)


def _sentence(text: str, first: int, last: int) -> tuple[int, int, bool, bool]:
    """Its limits, and whether it was cut short before and after."""
    start, end = max(first - REACH, 0), min(last + REACH, len(text))
    cut_before, cut_after = start > 0, end < len(text)
    for found in _BREAK.finditer(text, start, end):
        if "\n" in found[0] and _is_wrap(text, found):
            continue
        if found.end() <= first:
            start, cut_before = found.end(), False
        elif found.start() >= last - 1:
            end, cut_after = max(found.start() + found[0].startswith("."), last), False
            break
    if cut_before:
        start = max(text.find(" ", start, first), start)
    if cut_after:
        end = max(text.rfind(" ", last, end), last)
    return start, end, cut_before, cut_after


def _is_wrap(text: str, gap: re.Match[str]) -> bool:
    line = text[max(gap.start() - _WRAPPED_LINE, 0) : gap.start()].rpartition("\n")[2]
    if gap[0].count("\n") > 1 or line[-1:] in ".:!?" or _NEW_ITEM.match(text, gap.end()):
        return False
    return len(line) >= _WRAPPED_LINE or text[gap.end() : gap.end() + 1].islower()


def _heading(text: str, start: int, terms: Sequence[Span]) -> str:
    """The one that opens the sentence's line, or the one that has a line of its own above it."""
    *above, line = text[max(start - 3 * REACH, 0) : start].split("\n")
    if found := _HEADING.match(line):
        return found[1]
    in_list, at = re.match(_BULLET, line + text[start : start + 8]), start - len(line)
    for line in reversed(above):
        at -= len(line) + 1
        if not re.match(_BULLET, line):
            title = line.strip()
            # A line such as "PMH PFO" says something itself, unless a list or a colon follows it.
            has_term = any(at <= first < at + len(line) for first, _ in terms)
            is_bare_title = title.isupper() and not has_term
            is_title = len(title) <= 40 and (in_list or title.endswith(":") or is_bare_title)
            if is_title or not title or _HEADING.match(line):
                return title.rstrip(":") if is_title else ""
    return ""
