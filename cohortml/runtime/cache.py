"""Folders that one job leaves for the next. One that is missing or damaged only costs time.

Files are shared by hard links and never changed in place, so a job keeps what it has restored
whatever another job then does to the cache.
"""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cohortml.runtime.build import build_hash

# Spark and Arrow pass over a file whose name starts so.
_MANIFEST = "_manifest.json"
_END_BYTES = 4096


def key_of(*inputs: object) -> str:
    """Changes with any of the inputs, as they print, and with the software."""
    return hashlib.sha256(repr((build_hash(), inputs)).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    # None keeps nothing.
    folder: Path | None

    def fetch(self, name: str, key: str, folder: Path, build: Callable[[Path], object]) -> Path:
        """`folder`, with the entry of that name and key, or else with what `build` writes there."""
        if self.restore(name, folder) != key:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder)
            self.keep(name, key, folder)
        return folder

    def restore(self, name: str, folder: Path) -> str | None:
        """Put the entry in `folder` and give its key, if it is whole."""
        shutil.rmtree(folder, ignore_errors=True)
        if self.folder is None:
            return None
        with suppress(OSError, ValueError, TypeError):
            shutil.copytree(self.folder / name, folder, copy_function=link)
            key, files = json.loads((folder / _MANIFEST).read_bytes())
            if files == _files_in(folder):
                return str(key)
        shutil.rmtree(folder, ignore_errors=True)
        return None

    def keep(self, name: str, key: str, folder: Path) -> None:
        if self.folder is None:
            return
        # Beside `folder`, with which a killed job's draft is then deleted.
        draft, entry = folder.with_name(f".{folder.name}.draft"), self.folder / name
        with suppress(OSError):
            shutil.copytree(folder, draft, copy_function=link)
            (draft / _MANIFEST).unlink(missing_ok=True)
            (draft / _MANIFEST).write_text(json.dumps([key, _files_in(draft)]))
            entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.rmtree(entry, ignore_errors=True)
            entry.unlink(missing_ok=True)
            draft.rename(entry)
        shutil.rmtree(draft, ignore_errors=True)

    def clear(self) -> None:
        if self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
            with suppress(OSError):
                self.folder.unlink()


def link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some network file systems have no hard links.
        shutil.copy2(source, target)


def _files_in(folder: Path) -> dict[str, list[int]]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _MANIFEST)
    return {str(path.relative_to(folder)): _stamp(path) for path in files}


def _stamp(path: Path) -> list[int]:
    """A power cut can leave a file its size and its time, and zeros at its end."""
    status = path.stat()
    with path.open("rb") as file:
        file.seek(max(0, status.st_size - _END_BYTES))
        return [status.st_size, status.st_mtime_ns, zlib.crc32(file.read())]
