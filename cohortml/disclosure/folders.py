"""Releases as files: `release/` is the latest, and `releases/NAME/` keeps each one for good."""

import csv
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pyarrow as pa

from cohortml.disclosure.release import RELEASED
from cohortml.report.spreadsheet import write_csv
from cohortml.runtime.errors import SettingsError
from cohortml.warehouse.releases import default_name


def write_tables(folder: Path, tables: Mapping[str, pa.Table]) -> None:
    for name, table in tables.items():
        # With a byte order mark, without which Excel misreads names that are not ASCII.
        with (folder / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(table, file)


def read_table(folder: Path, name: str) -> list[dict[str, str]]:
    # A definition with long code lists is one cell.
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))
    with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class ReleaseFolders:
    def __init__(self, project_folder: Path) -> None:
        self.latest, self._kept = project_folder / "release", project_folder / "releases"

    def names(self) -> list[str]:
        return [path.name for path in self._kept.glob("*")]

    def checksum(self, name: str) -> str | None:
        with suppress(OSError, ValueError, LookupError, csv.Error):
            return read_table(self._kept / name, "runs")[0]["checksum"]
        return None

    def check(self) -> None:
        ours = {".DS_Store", "report.html", *(f"{name}.csv" for name in RELEASED)}
        with suppress(OSError, ValueError, LookupError, csv.Error):
            ours |= {f"{row['phenotype']}.toml" for row in read_table(self.latest, "definitions")}
        others = sorted({path.name for path in self.latest.glob("*")} - ours)
        if others or self.latest.is_file():
            raise SettingsError(
                f"A release replaces all of {self.latest}, and cohortml did not write "
                f"{', '.join(others) or self.latest.name}. Move it out of the way."
            )
        if self._kept.is_file():
            raise SettingsError(f"cohortml did not write {self._kept}. Move it out of the way.")

    def adopt(self) -> None:
        """Keep the latest release if nothing does yet, as one from before releases had names."""
        if not any(self.latest.glob("*")):
            return
        name = default_name(datetime.fromtimestamp(self.latest.stat().st_mtime))
        # A spreadsheet may have saved the file its own way.
        with suppress(OSError, ValueError, LookupError, csv.Error):
            run = read_table(self.latest, "runs")[0]
            name = Path(run.get("release_name") or "").name or default_name(
                datetime.fromisoformat(run["finished_at"])
            )
        if not (self._kept / name).exists():
            shutil.copytree(self.latest, self._kept / ".draft", dirs_exist_ok=True)
            (self._kept / ".draft").rename(self._kept / name)

    def draft(self, scratch: Path, tables: Mapping[str, pa.Table], report: str) -> Path:
        """Write both copies under `scratch`."""
        folder = scratch / "latest"
        folder.mkdir()
        write_tables(folder, tables)
        for row in tables["definitions"].to_pylist():
            (folder / f"{row['phenotype']}.toml").write_text(row["definition"], encoding="utf-8")
        (folder / "report.html").write_text(report, encoding="utf-8")
        shutil.copytree(folder, scratch / "kept")
        self._kept.mkdir(exist_ok=True)
        return scratch

    def install(self, draft: Path, name: str) -> None:
        if not (self._kept / name).exists():
            shutil.move(draft / "kept", self._kept / name)
        if self.latest.exists():
            shutil.move(self.latest, draft / "old")
        shutil.move(draft / "latest", self.latest)
