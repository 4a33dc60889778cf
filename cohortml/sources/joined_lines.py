"""Line breaks that an export wrote as marks or as spaces, in a note that has no real one."""

import re

_MARK = r"(?:<CR>)?<LF>|<CR>|#13#10|%0D%0A|[¶\f\x85]"
# A note without any of these has no hidden line break.
SIGNS = f"  |~|\xa0|{_MARK}"
_MID_SENTENCE = re.compile(r"  (?<![.!?:; ]  ) *+(?=(..?))")
# A line seldom ends with one of these, so two spaces after it are a slip.
_UNFINISHED = re.compile(r"(?i)\b(?:an?|the|of|for|to|in|with(?:out)?|and|n?or|not?|any|is|was)$")
# The last cell of a row in a family history.
_RELATIVE = re.compile(
    r"(?i)(?:(?:[mp]aternal|younger|older|half|twin)[ -])*(?:grand)?"
    r"(?:mother|father|parent|sister|brother|sibling|son|daughter|aunt|uncle|cousin|niece|nephew)"
    r"(?:  |\s*$)"
)


def with_line_breaks(text: str) -> str:
    marked = re.sub(_MARK, "\n", text)
    if marked != text:
        return marked
    return _at_tildes(text) or _at_spaces(text.replace("\xa0", " ")) or text


def _at_tildes(text: str) -> str | None:
    """HL7 repeats a field for each line. Before a number a tilde means "about": EF ~55%."""
    not_about = r"~(?! ?[\d.])|~(?=\d+[.)] )"
    if len(re.findall(not_about, text)) > 1:
        return re.sub(rf"{not_about}|(?<![\s(=:])~", "\n", text)
    if re.search(rf"(?<=\S)(?:{not_about})", text):
        return re.sub(not_about, "\n", text)
    return None


def _at_spaces(text: str) -> str | None:
    if not _is_space_joined(text):
        return None
    lines = re.sub(r"(\.?)( {2,})([-*•·] )?", _line_breaks, text)
    # A blank line would part a heading, such as that of a family history, from its section.
    return re.sub(r"(?m)(:|^[A-Z][A-Z ]{1,30})\n\n", "\\1\n ", lines)


def _is_space_joined(text: str) -> bool:
    """Epic writes a line break as two spaces. Typists put two after a stop, or by mistake."""
    starts = [
        run[1]
        for run in _MID_SENTENCE.finditer(text)
        if not (run[1][0].islower() and _UNFINISHED.search(text, run.start() - 8, run.start()))
    ]
    # Where a note has capitals, a line that starts without one says little by itself.
    telling = starts if text.islower() else [start for start in starts if not start[0].islower()]
    return bool(
        len(starts) > 1
        or (telling and ":  " in text)
        or any(not (start.isupper() or start[0].islower()) for start in starts)
        or re.search(r"    |[.:]  [-*•·]|\w  [A-Za-z]+: ", text)
    )


def _line_breaks(found: re.Match[str]) -> str:
    """Spaces beyond the first two are a blank line, an indent, or the one that follows a stop."""
    stop, more, bullet = found[1], len(found[2]) - 2, found[3] or ""
    if bullet:
        return f"{stop}\n{' ' * more}{bullet}"
    follows_word = found.string[found.start() - 1].isalnum() and not (stop or more)
    if follows_word and _RELATIVE.match(found.string, found.end()):
        return found[0]
    return stop + ("\n\n" if more > 1 else "\n " if more and not stop else "\n")
