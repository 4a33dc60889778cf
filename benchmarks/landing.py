"""`python -m benchmarks.landing` times landing beside a plain script that gives the same cells.

The script reads each table whole with Arrow, casts it to text, trims it, makes its notes plain by
landing's own function, and writes Parquet. It checks no date, id or header.
"""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.extracts import enlarge
from cohortml.simulation.hospital import simulate
from cohortml.sources import parts
from cohortml.sources.landing import land
from cohortml.sources.plain_text import plain_notes
from cohortml.sources.settings import SourceSettings
from tests.postgres import Server

_TURNS, _FILES = 3, 20
_TABLES = ("patients", "encounters", "codes", "notes")
# It fills a folder with a folder of Parquet for each table.
Way = Callable[[Path], object]


def _plain(read: Callable[[str], pa.Table], folder: Path) -> None:
    for name in _TABLES:
        rows = _as_text(read(name))
        cells = {column: pc.utf8_trim_whitespace(rows[column]) for column in rows.column_names}
        if name == "notes":
            longest = SourceSettings.model_fields["max_note_characters"].default
            cells["text"] = pa.chunked_array(plain_notes(c, longest) for c in cells["text"].chunks)
        (folder / name).mkdir(parents=True)
        pq.write_table(pa.table(cells), folder / name / "all.parquet")


def _as_text(rows: pa.Table) -> pa.Table:
    columns = (
        c.cast(pa.timestamp("s")) if pa.types.is_timestamp(c.type) else c for c in rows.columns
    )
    return pa.table([cells.cast(pa.string()) for cells in columns], rows.column_names)


def _read_csv(folder: Path, name: str) -> pa.Table:
    return pyarrow.csv.read_csv(
        folder / f"{name}.csv",
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            default_column_type=pa.string(), strings_can_be_null=True
        ),
    )


def _ours(
    location: object, folder: Path, earlier: Path | None = None, password: str | None = None
) -> None:
    land(SourceSettings(location=str(location)), Path(), folder, password=password, earlier=earlier)


def _of_files(tables: dict[str, pa.Table], folder: Path) -> Iterator[tuple[str, Way, Way]]:
    for form in ("whole", "csv", "parts"):
        (folder / form).mkdir()
    for name, rows in tables.items():
        pq.write_table(rows, folder / "whole" / f"{name}.parquet")
        pyarrow.csv.write_csv(_as_text(rows), folder / "csv" / f"{name}.csv")
        (folder / "parts" / name).mkdir()
        size = len(rows) // _FILES + 1
        for n in range(_FILES):
            pq.write_table(rows.slice(n * size, size), folder / "parts" / name / f"{n:02}.parquet")
    whole = partial(_plain, lambda name: pq.read_table(folder / "whole" / f"{name}.parquet"))
    yield "Parquet", partial(_ours, folder / "whole"), whole
    yield "CSV", partial(_ours, folder / "csv"), partial(_plain, partial(_read_csv, folder / "csv"))

    _ours(folder / "parts", folder / "earlier")
    for name in tables:
        last = max((folder / "parts" / name).iterdir())
        pq.write_table(pq.read_table(last).slice(1), last)
    yield (
        f"Parquet, with 1 file in {_FILES} changed",
        partial(_ours, folder / "parts", earlier=folder / "earlier"),
        partial(_plain, lambda name: pq.read_table(folder / "parts" / name)),
    )


def _of_postgres(tables: dict[str, pa.Table], server: Server) -> Iterator[tuple[str, Way, Way]]:
    url = server.new_database()
    with server.connect(url) as connection:
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({' text, '.join(rows.column_names)} text)")
            connection.append("public", name, _as_text(rows).to_reader())
        connection.execute("VACUUM ANALYZE")

    def plain(folder: Path) -> None:
        with server.connect(url) as connection:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            _plain(lambda name: pa.Table.from_batches(connection.stream(f"TABLE {name}")), folder)

    def in_one_piece(folder: Path) -> None:
        with patch.object(parts, "RANGE_BYTES", 1 << 60):
            _ours(url, folder, password=server.password)

    yield "PostgreSQL, in ranges", partial(_ours, url, password=server.password), plain
    yield "PostgreSQL, in one piece", in_one_piece, plain


def _seconds(way: Way, folder: Path) -> tuple[float, float]:
    shutil.rmtree(folder, ignore_errors=True)
    wall, cpu = time.perf_counter(), time.process_time()
    way(folder)
    return time.perf_counter() - wall, time.process_time() - cpu


def _compare(source: str, ours: Way, plain: Way, folder: Path) -> None:
    """The two run by turns, and each one's fastest time counts."""
    turns = [
        (*_seconds(ours, folder / "ours"), *_seconds(plain, folder / "plain"))
        for _ in range(_TURNS)
    ]
    for name in _TABLES:
        expected = pq.read_table(folder / "plain" / name)
        if not pq.read_table(folder / "ours" / name, columns=expected.column_names).equals(
            expected
        ):
            raise SystemExit(f"{source}: the two copies of {name} differ.")
    wall, cpu, its_wall, its_cpu = map(min, zip(*turns, strict=True))
    ratios = f"{its_wall / wall:.1f}x | {its_cpu / cpu:.1f}x"
    print(f"| {source} | {wall:.2f} s | {its_wall:.2f} s | {ratios} |", flush=True)


def main() -> None:
    # The server has a folder of its own, since it may run as another user.
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as data:
        folder = Path(name)
        simulate(folder / "simulated", patients=2000, seed=0, file_format="parquet")
        enlarge(folder / "simulated", folder / "large", copies=4, padding=200)
        tables = {name: pq.read_table(folder / "large" / f"{name}.parquet") for name in _TABLES}
        size = sum(rows.nbytes for rows in tables.values())
        print(f"{len(tables['notes']):,} simulated notes; {size / 1e6:,.0f} MB in all.\n")
        print("| Source | Landing | Plain script | Speed-up | In CPU time |\n|---|--:|--:|--:|--:|")
        for case in _of_files(tables, folder):
            _compare(*case, folder)
        (server := Server(Path(data))).start()
        try:
            for case in _of_postgres(tables, server):
                _compare(*case, folder)
        finally:
            server.crash()


if __name__ == "__main__":
    main()
