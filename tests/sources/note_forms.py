"""A plain note as editors and exports store it."""

import html
import re


def as_html(note):
    paragraphs = (html.escape(each).replace("\n", "<br/>\n") for each in note.split("\n\n"))
    body = "".join(f'<p style="color:#000"><span>{each}</span></p>\n' for each in paragraphs)
    body = re.sub(r"(?:(?<=\n)|(?<=<span>))[ \t]+", lambda indent: "&nbsp;" * len(indent[0]), body)
    return f"<html><head><title>Note</title></head><body>{body}</body></html>"


def as_rtf(note):
    escaped = {"\n": "\\par\r\n", "\\": "\\\\", "{": "\\{", "}": "\\}"}
    body = "".join(escaped.get(c, c if c.isascii() else f"\\u{ord(c)}?") for c in note)
    return r"{\rtf1\ansi\deff0{\fonttbl{\f0\fswiss\fcharset0 Arial;}}\f0\fs20 " + body + "}"


NOTE_FORMS = {
    "html": as_html,
    "rtf": as_rtf,
    "spaces": lambda note: note.replace("\n", "  "),
    "backslashes": lambda note: note.replace("\\", "\\\\").replace("\n", "\\n"),
    "hl7": lambda note: note.replace("~", "\\R\\").replace("\n", "\\.br\\"),
    "tildes": lambda note: note.replace("\n", "~"),
    "excel": lambda note: note.replace("\n", "_x000D_\n"),
}
