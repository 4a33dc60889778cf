"""Java's class data sharing, which spares every start of Spark several seconds of loading classes.

A first start lists the classes that it loads. The next has a Java of its own archive them, which
sees no patient. Like compiled Python, the archive lies beside the code, if that may be written.
"""

import os
import shutil
import subprocess
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyspark
from filelock import FileLock

# A shorter list is of a start that ran no query.
_FEWEST_CLASSES = 15_000
_BESIDE_THE_CODE = Path(__file__).with_name("__pycache__")


@dataclass(frozen=True)
class ClassArchive:
    path: Path

    @classmethod
    def of(cls, java: Path, folder: Path = _BESIDE_THE_CODE) -> Self:
        """Java passes over the archive of another Java or of other jars, so each has its own."""
        parts = java.resolve(), Path(pyspark.__file__).with_name("jars")
        stamp = repr([(part, part.exists() and part.stat().st_mtime_ns) for part in parts])
        return cls(folder / "java" / f"{zlib.crc32(stamp.encode()):x}" / "classes.jsa")

    def java_options(self) -> list[str]:
        with suppress(OSError):
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                (own := self.path.with_name(f"{os.getpid()}.list")).touch()
                return [f"-XX:DumpLoadedClassList={own}"]
            if self.path.stat().st_size:
                # Verified, so that a damaged one only costs time.
                return [f"-XX:SharedArchiveFile={self.path}", "-XX:+VerifySharedSpaces"]
        return []

    def make(self, java_home: str, class_path: str) -> None:
        """From an earlier start's list, if there is one. A Java that cannot leaves it empty."""
        folder = self.path.parent
        with suppress(OSError), FileLock(folder.with_name("lock"), timeout=0):
            if self.path.exists():
                return
            lists = [each for each in folder.glob("*.list") if each.stem != str(os.getpid())]
            whole = [each for each in lists if each.read_bytes().count(b"\n") >= _FEWEST_CLASSES]
            if whole:
                draft = self.path.with_suffix(".draft")
                dump = f"{java_home}/bin/java", "-Xshare:dump", "-cp", class_path
                files = f"-XX:SharedClassListFile={whole[0]}", f"-XX:SharedArchiveFile={draft}"
                status = subprocess.run([*dump, *files], capture_output=True).returncode
                if status == 0:
                    draft.replace(self.path)
                elif status == 1:
                    self.path.touch()
                for other in set(folder.parent.glob("*/")) - {folder}:
                    shutil.rmtree(other)
            for each in set(folder.iterdir()) - {self.path} if whole else lists:
                each.unlink()
