"""Kills whole runs at random moments, and checks what a reader sees and what survives.

Between runs, the source alternates between two extracts, so that old and new results differ.
"""

import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from cohortml.config.project import Project
from cohortml.pipeline.stores import registry_of
from cohortml.simulation.hospital import simulate
from tests.commands import BIN
from tests.extracts import ask, make_project

KILLS = 20
TABLES = ("cohort", "cohort_probabilities", "cohort_evidence", "ppv_report", "case_counts")


def whole_run(folder: Path) -> tuple[str, int]:
    """The one run that every table shows, and its cohort's size."""
    ((run_id,),) = ask(folder, " union ".join(f"select run_id from {table}" for table in TABLES))
    assert ask(folder, "select status from runs where run_id = $1", run_id) == [("completed",)]
    return run_id, ask(folder, "select count(*) from cohort")[0][0]


def main(root: Path) -> None:
    folder, chance = root / "project", random.Random(0)
    run = [str(BIN / "cohortml"), "-C", str(folder)]
    sizes = []
    for patients in (300, 400):
        simulate(root / f"source{len(sizes)}", patients=patients, sample=100, routine_visits=1)
        make_project(folder, root / f"source{len(sizes)}")
        started = time.monotonic()
        subprocess.run([*run, "run"], check=True, capture_output=True)
        seconds = time.monotonic() - started
        sizes.append(whole_run(folder)[1])
    subprocess.run([*run, "review", "draw", "chd-asd", "-n", "20"], check=True, capture_output=True)
    reviews = subprocess.check_output([*run, "review", "status", "chd-asd"])

    published = 0
    for kill in range(KILLS):
        before = whole_run(folder)
        other = 1 - sizes.index(before[1])
        make_project(folder, root / f"source{other}")
        # Every other kill is aimed at the last seconds, in which results are written.
        late = kill % 2
        with subprocess.Popen(
            [*run, "run"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            assert process.stderr
            if late:
                next(line for line in process.stderr if "estimating" in line)
            time.sleep(chance.uniform(0, 0.6 if late else seconds))
            process.kill()
        after = whole_run(folder)
        assert after == before or after[1] == sizes[other]
        published += after != before

    subprocess.run([*run, "run"], check=True, capture_output=True)
    assert subprocess.check_output([*run, "review", "status", "chd-asd"]) == reviews
    assert [
        version.state()["name"] for version in registry_of(Project.open(folder)).versions()
    ] == ["default"]
    print(f"{KILLS} kills: {KILLS - published} left the old results whole, {published} the new.")
    print("The model and the sample survived, and the next run completed.")


if __name__ == "__main__":
    root = Path(tempfile.mkdtemp())
    try:
        main(root)
    finally:
        shutil.rmtree(root)
