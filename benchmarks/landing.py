"""`python -m benchmarks.landing DIR` times the landing of a clean extract against another checkout.

Each side runs in a process of its own, by turns, and reports its fastest time.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.extracts import enlarge
from cohortml.simulation.hospital import simulate

_TURNS = 3
_LAND = """
import sys, tempfile, time
from pathlib import Path
from cohortml.sources.landing import land
from cohortml.sources.settings import SourceSettings

assert land.__code__.co_filename.startswith(str(Path.cwd()))
for _ in range(3):
    with tempfile.TemporaryDirectory() as copy:
        wall, cpu = time.perf_counter(), time.process_time()
        land(SourceSettings(location=sys.argv[1]), Path(), Path(copy))
        print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def _seconds(checkout: Path, extract: Path) -> list[list[float]]:
    printed = subprocess.check_output(
        [sys.executable, "-c", _LAND, extract], cwd=checkout, text=True
    )
    return [list(map(float, line.split())) for line in printed.splitlines()]


def _write_extracts(folder: Path) -> None:
    simulate(folder / "simulated", patients=2000, seed=0, file_format="parquet")
    enlarge(folder / "simulated", folder / "Parquet", copies=4, padding=200)
    (folder / "CSV").mkdir()
    for file in (folder / "Parquet").iterdir():
        pyarrow.csv.write_csv(pq.read_table(file), folder / "CSV" / f"{file.stem}.csv")


def main(other: Path) -> None:
    checkouts = Path(__file__).resolve().parents[1], other.resolve()
    print(
        "| Extract | This checkout | The other | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as name:
        _write_extracts(Path(name))
        for form in ("Parquet", "CSV"):
            times: list[list[list[float]]] = [[], []]
            for _ in range(_TURNS):
                for side, checkout in zip(times, checkouts, strict=True):
                    side += _seconds(checkout, Path(name, form))
            (wall, cpu), (its_wall, its_cpu) = (map(min, zip(*side, strict=True)) for side in times)
            ratios = f"{wall / its_wall:.2f} | {cpu / its_cpu:.2f}"
            print(f"| {form} | {wall:.2f} s | {its_wall:.2f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
