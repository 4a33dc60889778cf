"""Working without a writable home, as a service's account often must."""

import atexit
import os
from contextlib import suppress
from pathlib import Path

_HOME = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home raises for an unknown account)
_FOLDERS = {"NUMBA_CACHE_DIR": "cache/numba", "PREFECT_HOME": "prefect"}
if not os.access(_HOME / ".cache" / "huggingface", os.R_OK):
    _FOLDERS["HF_HOME"] = "cache/huggingface"
# What the user has set stays.
_OURS = [] if os.access(_HOME, os.W_OK) else [name for name in _FOLDERS if name not in os.environ]


def stand_in_for_home(folder: Path | None = None) -> None:
    """Send libraries' files to `folder`, or to a temporary one until a project is opened."""
    if not _OURS:
        return
    with suppress(OSError):
        if folder is None:
            import shutil
            import tempfile

            folder = Path(tempfile.mkdtemp(prefix="cohortml-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        os.environ.update({name: str(folder / _FOLDERS[name]) for name in _OURS})
