"""The flow of patients: a step for each criterion and each limit."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.criteria import Criterion
from cohortml.phenotypes.criteria_sql import sql_in
from cohortml.phenotypes.criteria_words import criterion_in_words, where_in_words
from cohortml.phenotypes.definition import Phenotype


@dataclass(frozen=True)
class Step:
    text: str
    # A criterion that the patient ever meets, or SQL on their index event.
    test: Criterion | str
    # One branch of `any`: counted alone, and leaving nobody out.
    is_alternative: bool = False


def attrition_steps(phenotype: Phenotype) -> list[Step]:
    limits, inclusion = phenotype.candidates, phenotype.candidates.inclusion

    def having(criterion: Criterion) -> str:
        return f"With {criterion_in_words(phenotype, criterion)}"

    steps = [Step(having(part), part) for part in inclusion.all]
    if len(inclusion.any) > 1:
        steps += [Step(having(part), part, is_alternative=True) for part in inclusion.any]
    is_one_code = inclusion == Criterion(codes=inclusion.codes)
    if is_one_code and phenotype.ways_found == ("codes",):
        steps.append(Step("With a qualifying code", inclusion))
    elif steps and inclusion == Criterion(any=inclusion.any):
        steps.append(Step("Meeting any of the criteria", inclusion))
    elif inclusion != Criterion(all=inclusion.all):
        steps.append(Step(having(inclusion), inclusion))
    if limits.has_period:
        verb = "Coded" if is_one_code else "Qualified"
        steps.append(Step(f"{verb} within the period", "in_period"))
    if limits.has_age_limit:
        steps.append(Step("Within the age limits", "in_age"))
    for column, values in limits.where.items():
        test = sql_in(f"lower(trim(`{column}`))", tuple(v.strip().lower() for v in values))
        steps.append(Step(f"Whose {where_in_words(column, values)}", test))
    for excluded in limits.plain().none:
        words = criterion_in_words(phenotype, excluded)
        steps.append(Step(f"Without {words}", Criterion(none=(excluded,))))
    return steps


def attrition_rows(
    phenotype: Phenotype, in_source: int, usable: int, screened: pa.Table
) -> list[dict[str, object]]:
    """`screened` has `steps`, which says whether each patient passes each step taken alone."""
    steps = attrition_steps(phenotype)
    passes = np.asarray(pc.list_flatten(screened["steps"]), bool).reshape(-1, len(steps))
    counts = [("Patients in the source", in_source, False), ("Passed validation", usable, False)]
    left = np.ones(len(passes), bool)
    for step, passed in zip(steps, passes.T, strict=True):
        counts.append((step.text, int(np.sum(left & passed)), step.is_alternative))
        left = left if step.is_alternative else left & passed
    counts.append(("Candidates, all classified", int(left.sum()), False))
    columns = ("step", "patients", "is_alternative")
    return [
        {"phenotype": phenotype.name, "step_number": number} | dict(zip(columns, row, strict=True))
        for number, row in enumerate(counts, 1)
    ]
