"""The notes of drawn charts, kept under `state/charts` so that reviewing needs no Spark."""

import gzip
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cohortml.review.fingerprints import ChartRow

# No codes: they would tell a reviewer the code-only rule's answer.
_SHOWN = ("patient_id", "index_date", "site", "age_days", "notes")


class ChartFiles:
    """A file per chart id, holding the chart as it was when it was drawn."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "charts"

    def _path(self, chart_id: str) -> Path:
        return self._folder / f"{chart_id}.json.gz"

    def __contains__(self, chart_id: str) -> bool:
        return self._path(chart_id).exists()

    def write(self, chart_id: str, chart: ChartRow) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        text = json.dumps({name: chart[name] for name in _SHOWN}, default=str)
        draft = self._path(f".{chart_id}")
        draft.write_bytes(gzip.compress(text.encode(), compresslevel=1))
        draft.replace(self._path(chart_id))

    def read(self, chart_id: str) -> dict[str, Any] | None:
        """Dates come back as text. A damaged file is dropped, for the next run to write again."""
        try:
            chart: dict[str, Any] = json.loads(gzip.decompress(self._path(chart_id).read_bytes()))
        except (FileNotFoundError, gzip.BadGzipFile, EOFError, ValueError, zlib.error):
            self.remove([chart_id])
            return None
        return chart

    def remove(self, chart_ids: Iterable[str]) -> None:
        for chart_id in chart_ids:
            self._path(chart_id).unlink(missing_ok=True)
