"""The project's draws and answers: one SQLite file, in which neither is ever changed."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, replace
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from cohortml.review.answers import Answer
from cohortml.review.fingerprints import Fingerprint
from cohortml.review.ledger import Ledger
from cohortml.review.samples import MEMBERS, Key, Sample, Tie
from cohortml.runtime.errors import SettingsError, UnavailableError

# sql/review/format_N.sql brings a store from the format before N to N, in one transaction.
FORMAT = 2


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
                self._migrate(database)
                database.execute("BEGIN IMMEDIATE")
                yield Reviews(database)
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{self.path} cannot be used: {error}. If it is damaged, restore it from a backup."
            ) from None

    def _migrate(self, database: sqlite3.Connection) -> None:
        def stored_format() -> int:
            return int(database.execute("PRAGMA user_version").fetchone()[0])

        if stored_format() > FORMAT:
            raise SettingsError(f"{self.path} was written by a newer cohortml. Upgrade.")
        if stored_format() < FORMAT:
            with FileLock(self.path.with_suffix(".lock")):
                for step in range(stored_format() + 1, FORMAT + 1):
                    script = files("cohortml.sql") / f"review/format_{step}.sql"
                    database.executescript(script.read_text(encoding="utf-8"))

    def replaces_supplied_labels(self) -> bool:
        """Whether the project has drawn a sample of its own, for each phenotype that had any."""
        if not self.path.exists():
            return False
        with self.transaction() as reviews:
            drawn = {sample.phenotype for sample in reviews.samples() if not sample.follow_up}
            rows = reviews.execute("SELECT DISTINCT phenotype FROM ties WHERE sample_id = ''")
            return bool(drawn) and {row[0] for row in rows} <= drawn

    def read(self, phenotype: str, *, frames: bool = True) -> Ledger:
        if not self.path.exists():
            return Ledger()
        with self.transaction() as reviews:
            return reviews.ledger(phenotype, frames=frames)


class Reviews:
    """The store, inside a transaction. Everything is read in the order it was added."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.execute, self._execute_many = database.execute, database.executemany

    def ledger(self, phenotype: str, *, frames: bool = False) -> Ledger:
        """Without `frames`, it also lacks the ties of supplied labels. Only estimates need them."""
        samples = self.samples(phenotype, frames=frames)
        batched = frozenset().union(*self.batches(phenotype).values())
        ties = self.ties(phenotype, supplied=frames)
        return Ledger(samples, self.answers(phenotype), ties, batched)

    def batches(self, phenotype: str) -> dict[str, list[str]]:
        """The charts in each batch of second readings."""
        return dict(json.loads(self.get(f"second_readings {phenotype}") or "{}"))

    def add_batch(self, phenotype: str, name: str, charts: list[str]) -> None:
        batches = self.batches(phenotype) | {name: charts}
        self.set(f"second_readings {phenotype}", json.dumps(batches))

    def samples(self, phenotype: str | None = None, *, frames: bool = False) -> list[Sample]:
        """Without `frames`, the members are only those drawn, which is much quicker."""
        rows = self.execute(
            "SELECT sample_id, phenotype, origin, seed, follow_up, subgroup, drawn_at FROM samples"
            " WHERE phenotype = coalesce(?, phenotype) ORDER BY rowid",
            [phenotype],
        )
        samples = []
        for sample_id, name, origin, seed, follow_up, subgroup, drawn_at in rows.fetchall():
            members, when = self._members(sample_id, frames), datetime.fromisoformat(drawn_at)
            samples.append(
                Sample(sample_id, name, origin, seed, members, bool(follow_up), subgroup, when)
            )
        return samples

    def _members(self, sample_id: str, frames: bool) -> pa.Table:
        query = f"SELECT {', '.join(MEMBERS.names)} FROM members WHERE sample_id = ?"
        rows = self.execute(query if frames else f"{query} AND position IS NOT NULL", [sample_id])
        return pa.table(list(zip(*rows, strict=True)), schema=MEMBERS)

    def add_sample(self, sample: Sample) -> None:
        drawn = [sample.sample_id, sample.phenotype, sample.origin, sample.seed]
        self.execute(
            "INSERT INTO samples (sample_id, phenotype, origin, seed, follow_up, subgroup)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            [*drawn, sample.follow_up, sample.subgroup],
        )
        columns = sample.members.select(MEMBERS.names).to_pydict().values()
        self._execute_many(
            "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?)",
            ((sample.sample_id, *row) for row in zip(*columns, strict=True)),
        )

    def answers(self, phenotype: str) -> list[Answer]:
        rows = self.execute(
            "SELECT patient_id, label, sample_id, reading, reviewer, comment, fields, seconds,"
            " imported_at FROM answers JOIN samples USING (sample_id) JOIN imports USING (digest)"
            " WHERE phenotype = ? ORDER BY answer_id",
            [phenotype],
        )
        return [
            replace(
                Answer(*said),
                fields=json.loads(fields),
                seconds=seconds,
                reviewed_at=datetime.fromisoformat(at),
            )
            for *said, fields, seconds, at in rows
        ]

    def has_imported(self, digest: str) -> bool:
        found = self.execute("SELECT 1 FROM imports WHERE digest = ?", [digest])
        return found.fetchone() is not None

    def add_answers(self, digest: str, file_name: str, answers: Sequence[Answer]) -> None:
        self.execute("INSERT INTO imports (digest, file_name) VALUES (?, ?)", [digest, file_name])
        self._execute_many(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((digest, *astuple(a)[:6], json.dumps(a.fields), a.seconds) for a in answers),
        )

    def ties(self, phenotype: str, *, supplied: bool = True) -> dict[Key, Tie]:
        rows = self.execute(
            "SELECT sample_id, patient_id, version, outdated, set_aside, prediction FROM ties"
            " WHERE phenotype = ? AND (sample_id != '' OR ?)",
            [phenotype, supplied],
        )
        return {
            (sample_id, patient): Tie(version, bool(outdated), bool(set_aside), prediction)
            for sample_id, patient, version, outdated, set_aside, prediction in rows
        }

    def fingerprint(self, phenotype: str, key: Key) -> Fingerprint:
        (stored,) = self.execute(
            "SELECT fingerprint FROM ties WHERE (phenotype, sample_id, patient_id) = (?, ?, ?)",
            [phenotype, *key],
        ).fetchone()
        return Fingerprint.from_json(stored)

    def set_tie(self, phenotype: str, key: Key, tie: Tie, fingerprint: Fingerprint) -> None:
        self.execute(
            "REPLACE INTO ties VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [phenotype, *key, *astuple(tie), fingerprint.to_json()],
        )

    def set_predictions(self, phenotype: str, predictions: Mapping[Key, str | None]) -> None:
        self._execute_many(
            "UPDATE ties SET prediction = ? WHERE (phenotype, sample_id, patient_id) = (?, ?, ?)",
            ((label, phenotype, *key) for key, label in predictions.items()),
        )

    def get(self, name: str) -> str | None:
        """One of the store's `properties`."""
        row = self.execute("SELECT value FROM properties WHERE name = ?", [name]).fetchone()
        return None if row is None else str(row[0])

    def set(self, name: str, value: str) -> None:
        self.execute("REPLACE INTO properties VALUES (?, ?)", [name, value])
