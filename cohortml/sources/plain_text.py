"""Every note of every source becomes plain text with real line breaks here.

Negation and sections end with a line, so a lost line break changes what a note says.
"""

import html
import html.entities
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.note_faults import TOO_LONG, UNREADABLE
from cohortml.sources import joined_lines
from cohortml.sources.spellings import PADDING

_TAG = (
    r"<(?i:/(?:html|body|br|p|div|pre|span|font|table|tr|td|li|h[1-6]|[abiu]|strong|em|label"
    r"|del|strike|[ou]l)|(?:br|p|div|li|html|input)(?:\s+[\w:-]+=[^<>]*)?\s*/?)>"
)
_BREAKING_TAG = r"(?i)</?(?:br|p|div|li|tr|h[1-6])\b"
_RTF = "{\\rtf"
_ENTITY = r"&(?:#\d+|#[xX][0-9A-Fa-f]+|[A-Za-z][a-z]{1,7}\d{0,2});"
_EXCEL = r"_x(00[01][0-9A-Fa-f]|005[Ff])_"
_HL7_BREAK = r"(?i:\.br|\.sp ?\d*|X0D0A|X0D|X0A)"
_HL7 = rf"\\({_HL7_BREAK}|[EFHNRST])\\"
# H and N turn highlighting on and off.
_HL7_CHARACTERS = {"E": "\\", "F": "|", "R": "~", "S": "^", "T": "&", "H": "", "N": ""}
# As MySQL and JSON write the apostrophe of "doesn't".
_CHARACTERS = r"\\(['\"])|(?:\\u[0-9A-Fa-f]{4})+"
_BACKSLASHED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}
_BYTES = r"\\x0d\\x0a|\\x0a(?!\\)|(?:\\015)?\\012"
# UTF-8 that was read as Windows-1252 or Latin-1, and Windows-1252 that was read as Latin-1.
_MISREAD = "â[€\x80].|Â[\xa0-¿]|Ã[\xa1-¿]|[\x91-\x97]"
# What a database leaves of the apostrophe of "doesn't".
_LOST_APOSTROPHE = r"(?<=[nN])(?:''|[?¿\ufffd]{1,3})(?=[tT]\b)"
_INVISIBLE = "[\xad\u200b]"
# Each starts with a rare character, which lets a search skip through the text.
_SIGNS = (_TAG, _ENTITY, _EXCEL, r"\\", "\v", "''[tT]", r"\?[tT]\b")
_SIGNS_BEYOND_ASCII = f"{_MISREAD}|{_INVISIBLE}|[¿\ufffd\u2028\u2029]"


def plain_notes(cells: pa.Array, longest: int) -> pa.Array:
    """The notes as plain text. Only those with a sign of needing it leave Arrow."""
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > longest:
        cells = pc.if_else(pc.greater(pc.utf8_length(cells), longest), TOO_LONG, cells)
    suspect = pc.or_(
        _matching(cells, pc.less(pc.find_substring(cells, "\n"), 0), joined_lines.SIGNS),
        _matching(cells, pc.invert(pc.string_is_ascii(cells)), _SIGNS_BEYOND_ASCII),
    )
    for sign in _SIGNS:
        suspect = pc.or_(suspect, pc.match_substring_regex(cells, sign).fill_null(False))
    if not suspect.true_count:
        return cells
    texts = [plain_text(text) or None for text in cells.filter(suspect).to_pylist()]
    return _replaced(cells, suspect, pa.array(texts, pa.string()))


def _replaced(cells: pa.Array, chosen: pa.BooleanArray, others: pa.Array) -> pa.Array:
    """As `replace_with_mask`, which copies the text several times as its buffer grows."""
    pieces, start = [], 0
    for n, at in enumerate(pc.indices_nonzero(chosen).to_pylist()):
        pieces += [cells[start:at], others[n : n + 1]]
        start = at + 1
    return pa.concat_arrays([*pieces, cells[start:]])


def _matching(cells: pa.Array, among: pa.BooleanArray, pattern: str) -> pa.BooleanArray:
    among = among.fill_null(False)
    if not among.true_count:
        return among
    if among.true_count > len(among) // 2:
        # Searching the others too costs less than copying these.
        return pc.and_kleene(among, pc.match_substring_regex(cells, pattern))
    matches = pc.match_substring_regex(cells.filter(among), pattern)
    return pc.replace_with_mask(among, among, matches)


def plain_text(note: str) -> str:
    """What was added last comes off first: an export's escapes, then the editor's markup."""
    text = re.sub(_EXCEL, lambda found: chr(int(found[1], 16)), note)
    if not text.isascii():
        text = re.sub(_MISREAD, _as_first_written, text)
    if "\\" in text:
        text = _unescaped(text)
    is_rtf = _RTF in text
    # Each of two tools may have escaped it.
    for _ in range(2):
        if not is_rtf and not re.search(_TAG, text):
            text = re.sub(_ENTITY, _entity_character, text)
    text = re.sub("\r\n?|[\v\u2028\u2029]", "\n", text)
    if not is_rtf and "\n" not in text and not re.search(_BREAKING_TAG, text):
        text = joined_lines.with_line_breaks(text)
    if is_rtf or re.search(_TAG, text):
        from cohortml.sources import markup  # its libraries are slow to import

        try:
            text = markup.from_rtf(text) if is_rtf else markup.from_html(text)
        # The libraries have no errors of their own for damaged markup.
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            return UNREADABLE
    return re.sub(_LOST_APOSTROPHE, "'", re.sub(_INVISIBLE, "", text)).strip(PADDING)


def _as_first_written(found: re.Match[str]) -> str:
    with suppress(UnicodeError):
        raw = b"".join(c.encode("cp1252" if c > "\xff" else "latin-1") for c in found[0])
        return raw.decode("utf-8" if len(raw) > 1 else "cp1252")
    return found[0]


def _entity_character(found: re.Match[str]) -> str:
    # By itself, `unescape` would also take the start of "&notes;" for an entity.
    is_known = found[0][1] == "#" or found[0][1:] in html.entities.html5
    return html.unescape(found[0]).replace("\xa0", " ") if is_known else found[0]


def _unescaped(text: str) -> str:
    if "\n" not in text:
        text = re.sub(_BYTES, "\n", text)
    if re.search(rf"\\(?:{_HL7_BREAK}|E)\\", text):
        text = re.sub(_HL7, _hl7_character, text)
    # Each of two tools may have escaped it.
    for _ in range(2):
        # Beside real line breaks, a backslash is the writer's own: "pos\neg".
        if "{\\\\rtf" in text or (
            "\n" not in text and _RTF not in text and re.search(r"\\(n|r[A-Z])", text)
        ):
            text = re.sub(r"\\([nrt\\])", lambda found: _BACKSLASHED[found[1]], text)
    if _RTF in text:
        # No control word is spelled so, and the next word would be taken for a part of one.
        return re.sub(r"(?<!\\)(\\r\\n|\\n(?![a-z]))", "\n", text)
    return re.sub(_CHARACTERS, lambda found: found[1] or _from_json(found[0]), text)


def _from_json(escapes: str) -> str:
    return bytes.fromhex(escapes.replace("\\u", "")).decode("utf-16-be", "replace")


def _hl7_character(found: re.Match[str]) -> str:
    return _HL7_CHARACTERS.get(found[1], "\r" if found[1].upper() == "X0D" else "\n")
