"""HTML and RTF as the lines that a reader of the note saw."""

import re
from collections.abc import Iterator
from itertools import product

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.html_properties import Display
from inscriptis.model.config import ParserConfig
from inscriptis.model.html_element import HtmlElement
from inscriptis.model.tag import CustomHtmlTagHandlerMapping
from lxml.etree import XPath, strip_tags
from lxml.html import HtmlElement as Node
from lxml.html import HTMLParser, document_fromstring
from striprtf.striprtf import rtf_to_text

_KEPT_SPACE = "\ue000"
_BRACE = re.compile(r"\\[\\{}]|[{}]")
# Text that is struck through, deleted in a revision or hidden, until `plain` or the group's end.
_WITHDRAWING = re.compile(rf"{_BRACE.pattern}|\\(striked?|deleted|v|plain)(\d*)(?![a-zA-Z]) ?")
_WITHDRAWN_FROM, _WITHDRAWN_TO = "\ue001", "\ue002"
_STRUCK = XPath("//del | //s | //strike | //body//*[contains(@style, 'line-through')]")
# As in "span.old, .gone { display: none }". A narrower selector could be wrong about a passage.
_OF_A_CLASS = re.compile(r"(\w*)\.([\w-]+)")
_WITHDRAWN_STYLE = re.compile(r"line-through|display\s*:\s*none", re.I)
_BLOCK = re.compile(r"<(?:html|body|p|div|pre|table|li|h[1-6])(?:\s[^<>]*)?>", re.I)
_NO_TAG = re.compile(
    r"<(?![!?]|/?[A-Za-z][\w:-]*"
    r"(?:\s*/?>|(?:\s+\w+)?\s+[\w:-]+\s*=|\s+(?:nowrap|noshade|checked|disabled)\b))"
)
_EMPTY_PARAGRAPH = re.compile(
    r"<p(?:\s[^<>]*)?>(?:\s|&nbsp;|&#160;|</?(?:br|span|o:p)\b[^<>]*>)*+</p>", re.I
)


def _config(margin: int) -> ParserConfig:
    css = CSS_PROFILES["strict"] | {
        **dict.fromkeys(("tr", "dt", "dd", "hr", "section"), HtmlElement(display=Display.block)),
        "p": HtmlElement(display=Display.block, margin_before=margin, margin_after=margin),
    }
    # Cells follow one another. Side by side, the lines of two cells would make one sentence.
    flowing = dict.fromkeys(("table", "tr", "td", "th"))
    return ParserConfig(
        css, custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(flowing, flowing)
    )


_PARAGRAPHS, _LINES = _config(margin=1), _config(margin=0)


def _withdrawn_by_class(tree: Node) -> Iterator[Node]:
    sheet = "".join(style.text or "" for style in tree.iter("style"))
    # Rules for one medium, such as print, need not hold on the screen.
    sheet = re.sub(r"(?s)<!--|-->|/\*.*?(?:\*/|\Z)|@media.*?(?:\}\s*\}|\Z)", "", sheet)
    rules = (rule.partition("{") for rule in sheet.split("}"))
    withdrawn = {
        (found[1].lower(), found[2])
        for selectors, _, style in rules
        for selector in selectors.split(",")
        if (found := _OF_A_CLASS.fullmatch(selector.strip())) and _WITHDRAWN_STYLE.search(style)
    }
    for node in tree.xpath("//body//*[@class]") if withdrawn else ():
        if withdrawn.intersection(product(("", node.tag), node.classes)):
            yield node


def from_html(html: str) -> str:
    # The parser would drop what follows "<normal", and an addendum after the end of the page.
    html = _NO_TAG.sub("&lt;", html.replace("<![CDATA[", "").replace("]]>", ""))
    html = re.sub(r"(?i)</(?:body|html)\s*>", "<hr>", html).replace("</br>", "<br>")
    if not _BLOCK.search(html):
        # Plain text with a few tags in it keeps its own lines.
        html = re.sub(r"(?i)(?:<br ?/?>)?\n", "<br>", html)
    # An editor that writes empty paragraphs makes a paragraph of every line.
    html, blank_lines = _EMPTY_PARAGRAPH.subn("<div><br></div>", html)
    # An indent keeps a line in its section, and inscriptis would collapse it.
    html = re.sub("&nbsp;|&#160;|\xa0", _KEPT_SPACE, html)
    # By default, lxml silently drops all that follows a few hundred unclosed tags.
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    tree = document_fromstring(f"<html>{html}".encode(), parser)
    for struck in dict.fromkeys([*_STRUCK(tree), *_withdrawn_by_class(tree)]):
        struck.drop_tree()
    for box in tree.iter("input"):
        if box.get("type", "").lower() in ("checkbox", "radio"):
            box.tail = f" {'☒' if 'checked' in box.attrib else '☐'} {box.tail or ''}"
    for cell in list(tree.iter("td", "th")):
        _keep_in_row(cell)
    return _tidy(
        Inscriptis(tree, _LINES if blank_lines else _PARAGRAPHS)
        .get_text()
        .replace(_KEPT_SPACE, " ")
    )


def _keep_in_row(cell: Node) -> None:
    """Puts a bar after a cell. Word processors wrap even a cell's one line in a paragraph."""
    lines = cell.xpath(".//br | .//tr | .//li | .//*[self::p or self::div][not(.//p | .//div)]")
    if len(lines) < 2 or not cell.text_content().strip():
        strip_tags(cell, "p", "div", *["br"] * (len(lines) > 1))
    if not cell.xpath(".//p | .//div | .//tr | .//li"):
        cell.tail = f" | {cell.tail or ''}"


def from_rtf(rtf: str) -> str:
    if "\n" not in rtf and not re.search(r"\\par\b(?!  |\s*})", rtf):
        # The file's own line breaks were saved as spaces, and are no indents.
        rtf = rtf.replace("\\par  ", "\\par ")
    text = "\n".join(filter(None, (part.strip("\n") for part in _rtf_parts(rtf))))
    # RTF writes a character beyond 16 bits as two halves.
    return _tidy(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _rtf_parts(note: str) -> Iterator[str]:
    """The text of each document, and what lies around them. striprtf stops after the first."""
    at = 0
    while (start := note.find("{\\rtf", at)) >= 0:
        yield note[at:start]
        depth, at = 0, len(note)
        for brace in _BRACE.finditer(note, start):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                at = brace.end()
                break
        text = rtf_to_text(_with_withdrawn_marked(note[start:at]), errors="replace")
        # The end of a struck line stays.
        yield re.sub(
            f"{_WITHDRAWN_FROM}[^{_WITHDRAWN_TO}]*|{_WITHDRAWN_TO}",
            lambda found: "\n" * ("\n" in found[0]),
            text,
        )
    if re.search(r"\\par\b", note[at:]):
        raise ValueError("a stray brace ended the document early")
    yield note[at:].strip("} \0")


def _with_withdrawn_marked(rtf: str) -> str:
    """striprtf ignores formatting, so marks in the text carry it through."""
    groups = [frozenset[str]()]

    def marked(found: re.Match[str]) -> str:
        before = groups[-1]
        if found[0] == "{":
            groups.append(before)
        elif found[0] == "}":
            groups.pop()
        elif found[1] == "plain":
            groups[-1] = frozenset()
        elif word := found[1]:
            groups[-1] = before - {word[0]} if found[2] == "0" else before | {word[0]}
        if bool(before) == bool(groups[-1]):
            return found[0]
        return found[0] + (_WITHDRAWN_TO if before else _WITHDRAWN_FROM)

    return _WITHDRAWING.sub(marked, rtf)


def _tidy(text: str) -> str:
    lines = text.replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip(" |") for line in lines)
