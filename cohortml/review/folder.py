"""The files that reviewers are given, under the project's `review/`."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import FINAL, FIRST, SECOND, Chart
from cohortml.review.store import Sample
from cohortml.review.worksheet import write_worksheet


class ReviewFolder:
    """A file that is there is never written again: someone may be filling it in."""

    def __init__(self, project_dir: Path) -> None:
        self._root = project_dir / "review"

    def worksheets(self, phenotype: Phenotype, sample: Sample) -> list[Path]:
        paths = []
        for name, readings, reading in (("worksheet", 1, FIRST), ("worksheet-second", 2, SECOND)):
            if charts := sample.charts(readings):
                write = partial(write_worksheet, phenotype, charts, reading, {})
                paths.append(self._create(f"{sample.sample_id}/{name}.xlsx", write))
        return paths

    def page(self, sample: Sample, name: str, text: str) -> Path:
        return self._create(f"{sample.sample_id}/{name}", lambda file: file.write(text.encode()))

    def disagreements(self, phenotype: Phenotype, disputed: Mapping[str, Chart]) -> Path:
        patients = {chart_id: chart.latest[0].patient_id for chart_id, chart in disputed.items()}
        said = {
            chart_id: "\n".join(
                f"{a.reviewer or a.reading}: {a.label}" + (f" ({a.comment})" if a.comment else "")
                for a in chart.latest
            )
            for chart_id, chart in disputed.items()
        }
        mark = hashlib.sha256(repr(said).encode()).hexdigest()[:4]
        write = partial(write_worksheet, phenotype, patients, FINAL, said)
        return self._create(f"{phenotype.name}-disagreements-{mark}.xlsx", write)

    def _create(self, name: str, write: Callable[[BinaryIO], object]) -> Path:
        path = self._root / name
        if not path.exists():
            self._root.mkdir(mode=0o700, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            partly = path.with_name(f".{path.name}")
            with partly.open("wb") as file:
                write(file)
            partly.replace(path)
        return path
