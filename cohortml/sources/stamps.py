"""Telling whether files have changed, without reading them."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def stamps(path: Path, but: Collection[Path] = ()) -> list[tuple[object, ...]]:
    """Of a file, or of every file under a folder.

    The time of the last change of status is among them, since no program can set it back.
    """
    found: list[tuple[object, ...]] = []
    pending, seen = [path], set[tuple[int, int]]()
    while pending:
        # What cannot be looked at is for landing to report.
        with suppress(OSError):
            each = pending.pop()
            status = each.stat()
            if not each.is_dir():
                times = status.st_mtime_ns, status.st_ctime_ns
                found.append((str(each), status.st_size, status.st_ino, *times))
            elif (identity := (status.st_dev, status.st_ino)) in seen:
                found.append((str(each), *identity))
            elif each.resolve() not in but:
                seen.add(identity)
                found.append((str(each),))
                pending += sorted(each.iterdir())
    return found
