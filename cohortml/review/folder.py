"""The files that reviewers are given, under the project's `review/`."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cohortml.phenotypes.definition import Phenotype
from cohortml.review.answers import FINAL, FIRST, SECOND, Answer, Chart
from cohortml.review.chart_files import ChartFiles
from cohortml.review.samples import Sample
from cohortml.review.worksheet import write_worksheet


class ReviewFolder:
    """A file that is there is never written again: someone may be filling it in."""

    def __init__(self, project_dir: Path, phenotype: Phenotype) -> None:
        self._root, self._phenotype = project_dir / "review", phenotype
        self._charts = ChartFiles(project_dir / "state")

    def sample(self, sample: Sample) -> list[Path]:
        """A worksheet and a packet for the first reviewer, and for the second if there is one."""
        first = self.handout(sample.sample_id, sample.charts(), FIRST)
        return first + self.handout(sample.sample_id, sample.charts(2), SECOND, "-second")

    def handout(
        self, folder: str, charts: Mapping[str, str], reading: str, suffix: str = ""
    ) -> list[Path]:
        """`charts` gives each chart id's patient."""
        if not charts:
            return []
        write = partial(write_worksheet, self._phenotype, charts, reading, {})
        paths = [self._create(f"{folder}/worksheet{suffix}.xlsx", write)]
        rows = ((chart, row) for chart in charts if (row := self._charts.read(chart)))
        if any(chart in self._charts for chart in charts):
            from cohortml.review.packet import packet_pages  # The finder is slow to load.

            for name, text in packet_pages(self._phenotype, folder, rows, f"packet{suffix}"):
                paths.append(self._create(f"{folder}/{name}", partial(_write_text, text)))
        return paths

    def second_readings(self, folder: str, charts: Mapping[str, str]) -> Path:
        """The worksheet, beside which lies its packet."""
        if not (self._root / folder / "packet.html").exists():
            self.handout(folder, charts, SECOND)
        write = partial(write_worksheet, self._phenotype, charts, SECOND, {})
        return self._create(f"{folder}/worksheet.xlsx", write)

    def disagreements(self, disputed: Mapping[str, Chart]) -> Path:
        patients = {chart_id: chart.latest[0].patient_id for chart_id, chart in disputed.items()}
        said = {name: "\n".join(map(_said, chart.latest)) for name, chart in disputed.items()}
        mark = hashlib.sha256(repr(said).encode()).hexdigest()[:4]
        write = partial(write_worksheet, self._phenotype, patients, FINAL, said)
        return self._create(f"{self._phenotype.name}-disagreements-{mark}.xlsx", write)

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


def _write_text(text: str, file: BinaryIO) -> None:
    file.write(text.encode())


def _said(answer: Answer) -> str:
    fields = "".join(f"; {name} {value}" for name, value in answer.fields.items())
    comment = f" ({answer.comment})" if answer.comment else ""
    return f"{answer.reviewer or answer.reading}: {answer.label}{fields}{comment}"
