"""Every note of every source becomes plain text with real line breaks here.

Negation and sections end with a line, so a lost line break changes what a note says.
"""

import html
import html.entities
import re

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.note_faults import TOO_LONG, UNREADABLE
from cohortml.sources.spellings import PADDING

_TAG = (
    r"<(?i:/(?:html|body|br|p|div|pre|span|font|table|tr|td|li|h[1-6]|[biu]|strong|em)"
    r"|(?:br|p|div|li|html)(?:\s+[\w:-]+=[^<>]*)?\s*/?)>"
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
# Each starts with a rare character, which lets a search skip through the text.
_SIGNS = (_TAG, _ENTITY, _EXCEL, r"\\", "\v", "\u2028")


def plain_notes(cells: pa.Array, longest: int) -> pa.Array:
    """The notes as plain text. Only those with a sign of needing it leave Arrow."""
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > longest:
        cells = pc.if_else(pc.greater(pc.utf8_length(cells), longest), TOO_LONG, cells)
    suspect = pc.less(pc.find_substring(cells, "\n"), 0).fill_null(False)
    if suspect.true_count:
        marked = pc.match_substring_regex(cells.filter(suspect), "  |~|¶")
        suspect = pc.replace_with_mask(suspect, suspect, marked)
    for sign in _SIGNS:
        suspect = pc.or_(suspect, pc.match_substring_regex(cells, sign).fill_null(False))
    if not suspect.true_count:
        return cells
    texts = [plain_text(text) or None for text in cells.filter(suspect).to_pylist()]
    return pc.replace_with_mask(cells, suspect, pa.array(texts, pa.string()))


def plain_text(note: str) -> str:
    """What was added last comes off first: an export's escapes, then the editor's markup."""
    text = re.sub(_EXCEL, lambda found: chr(int(found[1], 16)), note)
    if "\\" in text:
        text = _unescaped(text)
    is_rtf = _RTF in text
    # Each of two tools may have escaped it.
    for _ in range(2):
        if not is_rtf and not re.search(_TAG, text):
            text = re.sub(_ENTITY, _entity_character, text)
    text = re.sub("\r\n?|[\v\u2028]", "\n", text)
    if not is_rtf and "\n" not in text and not re.search(_BREAKING_TAG, text):
        text = (
            text.replace("¶", "\n") if "¶" in text else _at_tildes(text) or _at_spaces(text) or text
        )
    if is_rtf or re.search(_TAG, text):
        from cohortml.sources import markup  # its libraries are slow to import

        try:
            text = markup.from_rtf(text) if is_rtf else markup.from_html(text)
        # The libraries have no errors of their own for damaged markup.
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            return UNREADABLE
    return text.strip(PADDING)


def _entity_character(found: re.Match[str]) -> str:
    # By itself, `unescape` would also take the start of "&notes;" for an entity.
    is_known = found[0][1] == "#" or found[0][1:] in html.entities.html5
    return html.unescape(found[0]).replace("\xa0", " ") if is_known else found[0]


def _unescaped(text: str) -> str:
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


def _at_tildes(text: str) -> str | None:
    """HL7 repeats a field for each line. Before a number a tilde means "about": EF ~55%."""
    not_about = r"~(?! ?[\d.])|~(?=\d+[.)] )"
    if len(re.findall(not_about, text)) > 1:
        return re.sub(rf"{not_about}|(?<![\s(=:])~", "\n", text)
    if re.search(rf"(?<=\S)(?:{not_about})", text):
        return re.sub(not_about, "\n", text)
    return None


def _at_spaces(text: str) -> str | None:
    """Epic writes a line break as two spaces. Typists put two after a stop, or by mistake."""
    mid_sentence = re.findall(r"(?<![.!?:; ])  +(?![ a-z])(..?)", text)
    if not (
        len(mid_sentence) > (0 if ":  " in text else 1)
        or any(not start.isupper() for start in mid_sentence)
        or re.search(r"    |[.:]  [-*•·]|\w  [A-Z]+: ", text)
    ):
        return None
    lines = re.sub(r"(\.?)( {2,})([-*•·] )?", _line_breaks, text)
    # A blank line would part a heading, such as that of a family history, from its section.
    return re.sub(r"(?m)(:|^[A-Z][A-Z ]{1,30})\n\n", "\\1\n ", lines)


def _line_breaks(found: re.Match[str]) -> str:
    """Spaces beyond the first two are a blank line, an indent, or the one that follows a stop."""
    stop, more, bullet = found[1], len(found[2]) - 2, found[3] or ""
    if bullet:
        return f"{stop}\n{' ' * more}{bullet}"
    return stop + ("\n\n" if more > 1 else "\n " if more and not stop else "\n")
