"""Telling one build of cohortml from another, whatever their version numbers say."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def build_hash() -> str:
    """Changes with any code, query, word list or weights that a result could depend on."""
    digest = hashlib.sha256()
    for package in ("cohortml", "cohortml.sql"):
        for path in sorted(Path(str(files(package))).rglob("*")):
            if path.is_file() and path.parent.name != "__pycache__":
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
