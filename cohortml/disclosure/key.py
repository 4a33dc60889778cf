"""The secret that decides which way a project's counts are rounded."""

import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from cohortml.runtime.errors import DataError, SettingsError

FORMAT_VERSION = 1


def rounding_key(folder: Path, may_create: bool = True) -> bytes:
    """Made on first use. It must last: releases under two keys say more than either alone."""
    path = folder / "rounding-key.json"
    if not path.exists() and not may_create:
        raise DataError(
            f"{path} is missing, though this project has released before. Restore it from a "
            "backup: with another key, two releases together can give away a small count. If no "
            "release ever left the institution, `cohortml release --new-key` makes one."
        )
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft:
            json.dump({"format": FORMAT_VERSION, "key": secrets.token_hex(32)}, draft)
            draft.flush()
            os.fsync(draft.fileno())
            # Unlike a rename, a link never replaces the key that another flow has just made.
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT_VERSION and len(key := bytes.fromhex(stored["key"])) == 32:
            return key
    raise SettingsError(
        f"{path} is damaged, or from a newer cohortml. Restore it from a backup. "
        "If no release ever left the institution, delete it and release with --new-key."
    )
