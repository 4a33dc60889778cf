"""What laboratory results that no definition names add to a run on 300,000 encounters."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from benchmarks.extracts import enlarge
from benchmarks.harness import Comparison, Timing, forget_kept, timed_command
from cohortml.simulation.hospital import simulate
from tests.extracts import make_project

ENCOUNTERS, RESULTS = 300_000, 10_000_000
# A thousand tests that no definition names, spread over the encounters.
_UNNAMED = """
    copy (
        select patient_id, (90000 + hash(encounter_id, n) % 1000) || '-1' as code,
            'LOINC' as system, (hash(n, encounter_id) % 2000) / 10 as value, 'mg/dL' as unit,
            encounter_id, started_at as measured_at
        from read_parquet($encounters), range($each) as results(n)
    ) to '{file}'
"""


def _run(folder: Path) -> Timing:
    forget_kept(folder)
    return timed_command("cohortml", "-C", folder, "run")


def measure() -> Iterator[Comparison]:
    """`diabetes` names some results, so the whole table must be read to find them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulated, source = folder / "simulated", folder / "source"
        plan = {"chd_share": 0.1, "epilepsy_share": 0, "sample": 0, "registry": 0}
        simulate(simulated, patients=6000, seed=2, **plan, file_format="parquet")
        encounters = pq.read_metadata(simulated / "encounters.parquet").num_rows
        enlarge(simulated, source, copies := round(ENCOUNTERS / encounters))
        (source / "measurements").mkdir()
        (simulated / "measurements.parquet").rename(source / "measurements" / "named.parquet")
        make_project(folder, "source", top="phenotypes = ['chd-asd', 'diabetes']")
        # The first run compiles the mention finder, which is no part of either timing.
        _run(folder)
        without = _run(folder)

        each = round(RESULTS / (encounters * copies))
        values = {"encounters": str(source / "encounters.parquet"), "each": each}
        duckdb.execute(_UNNAMED.format(file=source / "measurements" / "unnamed.parquet"), values)
        size = f"{encounters * copies:,} encounters"
        yield Comparison(f"`run`: {size}, without unnamed results", without)
        work = f"`run`: the same with {each * encounters * copies:,} of them, against none"
        yield Comparison(work, _run(folder), without, target=1 / 1.25)
