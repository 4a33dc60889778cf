"""Telling one build of cohortml from another, whatever their version numbers say."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def build_hash() -> str:
    """Changes with any code, query, word list or weights that a result could depend on."""
    return hash_of_sources(Path(str(files(package))) for package in ("cohortml", "cohortml.sql"))


def hash_of_sources(folders: Iterable[Path]) -> str:
    """Python, numba and Java write under `__pycache__` as they run, which makes no other build."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.relative_to(folder).parts:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
