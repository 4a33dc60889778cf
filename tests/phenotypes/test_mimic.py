"""Counts of real patients, from definitions alone. MIMIC-IV's demo is by MIT's LCP."""

import pytest

from cohortml.pipeline.candidates import find_candidates
from tests.extracts import extracted, make_project

SHARED = """
title = "A count"
classes = ["yes", "no"]
rule = [{ label = "yes" }]

[code_sets]
diabetes = [{ system = "ICD9CM", codes = ["250*"] }, { system = "ICD10CM", codes = ["E08-E13"] }]
hba1c = [{ system = "LOCAL", codes = ["50852"] }]
creatinine = [{ system = "LOCAL", codes = ["50912"] }]
metformin = [{ names = ["metformin"] }]
"""
COUNTS = {
    "diabetes-code": ('{ codes = "diabetes" }', 35),
    "hba1c": ('{ codes = "hba1c", min_value = 6.5, unit = "%" }', 18),
    "creatinine": ('{ codes = "creatinine", min_value = 2, unit = "mg/dL", at_least = 2, days_apart = 90 }', 8),
    "metformin": ('{ codes = "metformin" }', 11),
}  # fmt: skip


@pytest.mark.slow
def test_the_known_counts_of_the_demo(spark, public_data, tmp_path):
    (tmp_path / "phenotypes").mkdir()
    for name, (criterion, _) in COUNTS.items():
        text = f'name = "{name}"\ncandidates = {criterion}\n{SHARED}'
        (tmp_path / "phenotypes" / f"{name}.toml").write_text(text)
    source, listed = public_data / "mimic-iv-demo", f"phenotypes = {[*COUNTS]}"
    project = make_project(tmp_path, source, "layout = 'mimic4'", listed)
    with extracted(project) as (_, extract):
        found = [find_candidates(project.phenotype(n), extract) for n in COUNTS]
    assert [len(one.rows) for one in found] == [count for _, count in COUNTS.values()]
    ways = [one.rows["found_by"].unique().to_pylist() for one in found]
    assert ways == [["codes"], ["measurements"], ["measurements"], ["medications"]]
