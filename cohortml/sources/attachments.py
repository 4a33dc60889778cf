"""The text of a FHIR resource's attachment, which is base64 in some character set."""

import base64
import re
from functools import lru_cache
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from cohortml.records.note_faults import UNREADABLE
from cohortml.sources.plain_text import plain_text
from cohortml.sources.spellings import PADDING

# Several attachments are one document in several formats. The earliest of these is read.
_FORMATS = [re.compile(form, re.I) for form in (r"text/plain|$", r"[^;]*html", r"[^;]*(rtf|richt)")]
_CHARSET = re.compile(r"charset\s*=\s*\"?([\w.:-]+)", re.I)
# As in browsers: what is labelled Latin-1 or ASCII is often Windows-1252.
_WINDOWS = re.compile(r"(iso.?8859.?1|latin.?1|(us.)?ascii)$", re.I)


def with_attachment_text(batch: pa.RecordBatch, resources: str, note: str) -> pa.RecordBatch:
    """Fills the column `note`, and empties each `data`, so that Spark parses less."""
    rows = [_read(line) for line in batch[resources].to_pylist()]
    for name, at in ((resources, 0), (note, 1)):
        cells = pa.array([row[at] for row in rows], pa.string())
        batch = batch.set_column(batch.schema.get_field_index(name), name, cells)
    return batch


def _read(line: str | None) -> tuple[str | bytes | None, str | None]:
    try:
        resource = from_json(line or "")
        attachments = [entry.get("attachment") or {} for entry in resource.get("content") or ()]
        attachments += resource.get("presentedForm") or [resource]
        contained = resource.get("contained") or ()
        attachments += [each for each in contained if each.get("resourceType") == "Binary"]
        inline = [each for each in attachments if each.get("data")]
        text = _best_text(inline)
        # A report's conclusion is its note where it has no attachment.
        if conclusion := resource.get("conclusion"):
            resource["conclusion"] = plain_text(conclusion) or None
    # A line that is no resource is left for validation.
    except (ValueError, TypeError, AttributeError):
        return line, None
    for each in inline:
        each["data"] = ""
    return to_json(resource) if inline or conclusion else line, text


def _best_text(inline: list[dict[str, Any]]) -> str | None:
    fault = None
    for attachment in sorted(inline, key=lambda each: _preference(each.get("contentType"))):
        if _preference(kind := attachment.get("contentType")) == len(_FORMATS):
            break
        try:
            return _decoded(attachment["data"], _charset(kind or "")).strip(PADDING) or None
        except (ValueError, LookupError):
            # Without a type, it may be no text at all.
            fault = UNREADABLE if kind else fault
    return fault


@lru_cache(maxsize=256)
def _preference(content_type: str | None) -> int:
    matches = (n for n, form in enumerate(_FORMATS) if form.match(content_type or ""))
    return next(matches, len(_FORMATS))


def _charset(declaration: str) -> str | None:
    named = _CHARSET.search(declaration)
    return ("cp1252" if _WINDOWS.match(named[1]) else named[1]) if named else None


def _decoded(data: str, charset: str | None) -> str:
    raw = base64.b64decode(data, altchars=b"-_" if "-" in data or "_" in data else None)
    if raw.startswith(b"%PDF"):
        raise ValueError("not text")
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        return raw.decode("utf-16")
    if charset is None and raw.startswith(b"<"):
        # HTML may name its character set in its own head.
        charset = _charset(raw[:1024].decode("latin-1"))
    return raw.decode(charset or ("cp1252" if raw.startswith(b"{\\rtf") else "utf-8"))
