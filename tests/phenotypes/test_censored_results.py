import pytest

from cohortml.pipeline.candidates import find_candidates
from tests.extracts import extracted, make_project, write_extract

pytestmark = pytest.mark.slow

RESULTS = {"high": ",>14", "apart": ">=,14", "sign": ",≥ 9", "low": ",<2", "plain": ",7", "below": ",<7", "above": ",>2", "word": ",high"}  # fmt: skip
DEFINITION = """
name = "extreme"
title = "Far from normal"
classes = ["yes", "no"]
rule = [{ label = "yes" }]
code_sets.lab = [{ system = "LOINC", codes = ["4548-4"] }]
candidates.any = [{ codes = "lab", min_value = 6.5 }, { codes = "lab", max_value = 3 }]
"""


def test_a_result_beyond_the_assays_range_meets_only_the_limits_that_it_must(spark, tmp_path):
    def table(header, row):
        return "\n".join([header, *(row.format(*each) for each in RESULTS.items())])

    write_extract(
        tmp_path / "source",
        patients=table("patient_id", "{0}"),
        encounters=table("patient_id,encounter_id,started_at", "{0},{0},2020-01-01"),
        codes=table("patient_id,encounter_id,code", "{0},{0},I10"),
        measurements=table("patient_id,encounter_id,code,comparator,value", "{0},{0},4548-4,{1}"),
    )
    (tmp_path / "phenotypes").mkdir()
    (tmp_path / "phenotypes" / "extreme.toml").write_text(DEFINITION)
    project = make_project(tmp_path, "source", top="phenotypes = ['extreme']")
    with extracted(project) as (_, extract):
        found = find_candidates(project.phenotype("extreme"), extract)
    assert found.rows["patient_id"].to_pylist() == ["apart", "high", "low", "plain", "sign"]
