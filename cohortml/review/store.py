"""The project's draws and answers: one SQLite file that is only ever added to."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from cohortml.review.answers import Answer
from cohortml.runtime.errors import SettingsError, UnavailableError

FORMAT = 1
MEMBERS = pa.schema(
    {
        "patient_id": pa.string(),
        "stratum": pa.string(),
        "probability": pa.float64(),
        "position": pa.int64(),
        "readings": pa.int64(),
    }
)


@dataclass(frozen=True)
class Sample:
    sample_id: str
    phenotype: str
    origin: str
    seed: int
    # See sql/review/store.sql.
    members: pa.Table

    @property
    def drawn(self) -> pa.Table:
        return self.members.filter(self.members["position"].is_valid()).sort_by("position")

    def charts(self, readings: int = 1) -> dict[str, str]:
        """Patients to be read at least that often, by a chart id that no spreadsheet will alter."""
        asked = [row for row in self.drawn.to_pylist() if row["readings"]]
        return {
            f"{self.sample_id}-{number:03}": row["patient_id"]
            for number, row in enumerate(asked, start=1)
            if row["readings"] >= readings
        }


class ReviewStore:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "reviews.sqlite"

    @contextmanager
    def transaction(self) -> Iterator["Reviews"]:
        """All that is added inside it reaches the disk, or none of it does."""
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                (found,) = database.execute("PRAGMA user_version").fetchone()
                if found == 0:
                    database.executescript((files("cohortml.sql") / "review/store.sql").read_text())
                elif found != FORMAT:
                    raise SettingsError(f"{self.path} was written by a newer cohortml. Upgrade.")
                database.execute("BEGIN IMMEDIATE")
                yield Reviews(database)
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise UnavailableError(f"{self.path} cannot be used: {error}") from None

    def read(self, phenotype: str) -> tuple[list[Sample], list[Answer]]:
        if not self.path.exists():
            return [], []
        with self.transaction() as reviews:
            return reviews.samples(phenotype), reviews.answers(phenotype)


class Reviews:
    """The store, inside a transaction. Everything is read in the order it was added."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def samples(self, phenotype: str | None = None) -> list[Sample]:
        rows = self._database.execute(
            "SELECT sample_id, phenotype, origin, seed FROM samples"
            " WHERE phenotype = coalesce(?, phenotype) ORDER BY rowid",
            [phenotype],
        )
        return [
            Sample(sample_id, name, origin, seed, self._members(sample_id))
            for sample_id, name, origin, seed in rows.fetchall()
        ]

    def _members(self, sample_id: str) -> pa.Table:
        rows = self._database.execute(
            f"SELECT {', '.join(MEMBERS.names)} FROM members WHERE sample_id = ?", [sample_id]
        )
        return pa.table(list(zip(*rows, strict=True)), schema=MEMBERS)

    def answers(self, phenotype: str) -> list[Answer]:
        rows = self._database.execute(
            "SELECT patient_id, label, sample_id, reading, reviewer, comment"
            " FROM answers JOIN samples USING (sample_id) WHERE phenotype = ? ORDER BY answer_id",
            [phenotype],
        )
        return [Answer(*row) for row in rows]

    def has_imported(self, digest: str) -> bool:
        found = self._database.execute("SELECT 1 FROM imports WHERE digest = ?", [digest])
        return found.fetchone() is not None

    def add_sample(self, sample: Sample) -> None:
        self._database.execute(
            "INSERT INTO samples (sample_id, phenotype, origin, seed) VALUES (?, ?, ?, ?)",
            [sample.sample_id, sample.phenotype, sample.origin, sample.seed],
        )
        columns = sample.members.select(MEMBERS.names).to_pydict().values()
        self._database.executemany(
            "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?)",
            ((sample.sample_id, *row) for row in zip(*columns, strict=True)),
        )

    def add_answers(self, digest: str, file_name: str, answers: Sequence[Answer]) -> None:
        self._database.execute(
            "INSERT INTO imports (digest, file_name) VALUES (?, ?)", [digest, file_name]
        )
        self._database.executemany(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            ((digest, *astuple(answer)) for answer in answers),
        )
