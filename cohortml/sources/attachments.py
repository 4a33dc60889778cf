"""The text of a FHIR resource's attachment, which is base64 in some character set."""

import base64
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from cohortml.records.note_faults import UNREADABLE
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
    # A line that is no resource is left for validation.
    with suppress(ValueError, TypeError, AttributeError):
        resource = from_json(line or "")
        attachments = [entry.get("attachment") or {} for entry in resource.get("content") or ()]
        attachments += [*(resource.get("presentedForm") or ()), resource]
        inline = [each for each in attachments if each.get("data")]
        text = _best_text(inline)
        for each in inline:
            each["data"] = ""
        return to_json(resource) if inline else line, text
    return line, None


def _best_text(inline: list[dict[str, Any]]) -> str | None:
    fault = None
    for form in _FORMATS:
        for attachment in inline:
            if not form.match(kind := attachment.get("contentType") or ""):
                continue
            try:
                return _decoded(attachment["data"], kind).strip(PADDING) or None
            except (ValueError, LookupError):
                # Without a type, it may be no text at all.
                fault = UNREADABLE if kind else fault
    return fault


def _decoded(data: str, content_type: str) -> str:
    raw = base64.b64decode(data, altchars=b"-_" if "-" in data or "_" in data else None)
    if raw.startswith(b"%PDF"):
        raise ValueError("not text")
    named = _CHARSET.search(content_type) or _CHARSET.search(_declaration(raw))
    charset = named[1] if named else "cp1252" if raw.startswith(b"{\\rtf") else "utf-8"
    if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        charset = "utf-16"
    return raw.decode("cp1252" if _WINDOWS.match(charset) else charset)


def _declaration(raw: bytes) -> str:
    """HTML may name its character set in its own head."""
    return raw[:1024].decode("latin-1") if raw.startswith(b"<") else ""
