"""HTML and RTF as the lines that a reader of the note saw."""

import re

from inscriptis.css_profiles import CSS_PROFILES
from inscriptis.html_engine import Inscriptis
from inscriptis.html_properties import Display
from inscriptis.model.config import ParserConfig
from inscriptis.model.html_element import HtmlElement
from inscriptis.model.tag import CustomHtmlTagHandlerMapping
from lxml.html import HTMLParser, document_fromstring
from striprtf.striprtf import rtf_to_text

_KEPT_SPACE = "\ue000"
_BLOCK = re.compile(r"<(?:html|body|p|div|pre|table|li|h[1-6])(?:\s[^<>]*)?>", re.I)
_EMPTY_PARAGRAPH = re.compile(
    r"<p(?:\s[^<>]*)?>(?:\s|&nbsp;|&#160;|</?(?:br|span|o:p)\b[^<>]*>)*+</p>", re.I
)


def _config(margin: int) -> ParserConfig:
    css = CSS_PROFILES["strict"] | {
        **dict.fromkeys(("tr", "dt", "dd", "hr", "section"), HtmlElement(display=Display.block)),
        **dict.fromkeys(("td", "th"), HtmlElement(suffix=" | ")),
        "p": HtmlElement(display=Display.block, margin_before=margin, margin_after=margin),
    }
    # Cells follow one another. Side by side, the lines of two cells would make one sentence.
    flowing = dict.fromkeys(("table", "tr", "td", "th"))
    return ParserConfig(
        css, custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(flowing, flowing)
    )


_PARAGRAPHS, _LINES = _config(margin=1), _config(margin=0)


def from_html(html: str) -> str:
    if not _BLOCK.search(html):
        # Plain text with a few tags in it keeps its own lines, and its "<normal".
        html = re.sub(r"(?i)(?:<br ?/?>)?\n", "<br>", re.sub(r"<(?![^<>]*>)", "&lt;", html))
    # An editor that writes empty paragraphs makes a paragraph of every line.
    html, blank_lines = _EMPTY_PARAGRAPH.subn("<div><br></div>", html)
    # An indent keeps a line in its section, and inscriptis would collapse it.
    html = re.sub("&nbsp;|&#160;|\xa0", _KEPT_SPACE, html)
    # By default, lxml silently drops all that follows a few hundred unclosed tags.
    parser = HTMLParser(encoding="utf-8", huge_tree=True)
    tree = document_fromstring(f"<html>{html}".encode(), parser)
    return _tidy(
        Inscriptis(tree, _LINES if blank_lines else _PARAGRAPHS)
        .get_text()
        .replace(_KEPT_SPACE, " ")
    )


def from_rtf(rtf: str) -> str:
    text = rtf_to_text(rtf, errors="replace")
    # RTF writes a character beyond 16 bits as two halves.
    return _tidy(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _tidy(text: str) -> str:
    lines = text.replace("\xa0", " ").replace("\xad", "").split("\n")
    return "\n".join(line.rstrip(" |") for line in lines)
