"""Finding a phenotype's candidates, in Spark."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import run_sql
from cohortml.phenotypes.attrition import attrition_steps
from cohortml.phenotypes.criteria import WAYS, Criterion
from cohortml.phenotypes.criteria_sql import Flags, sql_in, sql_text
from cohortml.phenotypes.definition import Phenotype
from cohortml.quality.validated import Records
from cohortml.records.values import UNKNOWN

_LIMITS = {"min_age", "max_age", "period_start", "period_end"}


def screen_patients(
    phenotype: Phenotype, events: DataFrame, records: Records, age_groups: Mapping[str, int]
) -> DataFrame:
    """Everyone who meets a part of the criteria; `is_candidate` marks the candidates.

    `events` comes from `named_events`, and is read more than once.
    """
    screened = apply_criteria(
        phenotype, events, records.patients, records.encounters, records.attributes
    )
    groups = " ".join(
        f"when greatest(whole_years, 0) >= {years} then {sql_text(group)}"
        for group, years in reversed(list(age_groups.items()))
    )
    may_qualify = F.col("concept").isNotNull() | F.col("code_set").isin(phenotype.candidate_sets)
    named = events.where(may_qualify).select("patient_id").distinct()
    return run_sql(
        "phenotypes/follow_up",
        {"shifted_dates": records.shifted_dates},
        screened=screened.selectExpr(
            "* except (whole_years)",
            "age_days / 365.25d as age",
            f"case when whole_years is null then '{UNKNOWN}' {groups} end as age_group",
        ),
        named=named,
        note_index=records.note_index,
        encounters=records.encounters,
        hashes=records.content_hashes(named),
    )


def apply_criteria(
    phenotype: Phenotype,
    events: DataFrame,
    patients: DataFrame,
    encounters: DataFrame,
    attributes: Sequence[str],
) -> DataFrame:
    """Each patient's index event, their `steps` of attrition, and what the code-only rule says."""
    flags, asked = Flags(), dict[str, int]()

    def ever(criterion: Criterion) -> str:
        number = asked.setdefault(flags.met(criterion), len(asked))
        return f"array_contains(criteria_met, {number})"

    def holds(criterion: Criterion) -> str:
        """At the top, exclusions need no window."""
        needs = [f"not {ever(excluded)}" for excluded in criterion.none]
        if criterion.has_subject:
            needs.append(ever(criterion.model_copy(update={"none": ()})))
        return " and ".join(needs) or "true"

    inclusion, ways = phenotype.candidates.inclusion, phenotype.ways_found
    met_by = [
        flags.met(inclusion, "true" if way == ways[-1] else sql_in("table_name", ways[: place + 1]))
        for place, way in enumerate(ways)
    ]
    way = " ".join(f"when {met} then {WAYS.index(w)}" for met, w in zip(met_by, ways, strict=True))
    steps = attrition_steps(phenotype)
    passes = [s.test if isinstance(s.test, str) else holds(s.test) for s in steps]
    needed = [sql for sql, step in zip(passes, steps, strict=True) if not step.is_alternative]
    has_begun = " or ".join(ever(part) for part in (inclusion, *inclusion.any, *inclusion.all))
    rule = " ".join(f"when {holds(c.plain())} then '{c.label}'" for c in phenotype.rule)
    claims = [f"if({holds(c.plain())}, '{c.label}', null)" for c in phenotype.labels.from_codes]
    claimed = f"array_distinct(array_compact(array({', '.join(claims or ['string(null)'])})))"
    other = phenotype.candidates.isolated_from
    isolated = f"not {ever(Criterion(codes=other))}" if other else "boolean(null)"

    for layer in flags.layers:
        events = events.selectExpr("*", *layer)
    numbers = ", ".join(f"if({flag}, {number}, null)" for flag, number in asked.items())
    flagged = events.selectExpr(
        *("patient_id", "occurred_at", "site", "encounter_id", f"case {way} end as way"),
        f"array_compact(array({numbers})) as criteria_met",
    ).where("size(criteria_met) > 0")
    limits = phenotype.candidates.model_dump(include=_LIMITS)
    found = run_sql("phenotypes/candidates", limits, flagged=flagged, patients=patients)
    return _with_attributes(found.where(has_begun), patients, encounters, attributes).selectExpr(
        "* except (encounter_id, way, criteria_met)",
        f"array({', '.join(passes)}) as steps",
        f"{' and '.join(needed)} as is_candidate",
        f"get(array{WAYS}, way) as found_by",
        f"{isolated} as isolated",
        f"case {rule} end as rule_label",
        f"if(size({claimed}) = 1, get({claimed}, 0), null) as code_label",
    )


def _with_attributes(
    found: DataFrame, patients: DataFrame, encounters: DataFrame, attributes: Sequence[str]
) -> DataFrame:
    """The index encounter's value, or else the patient's."""
    if not attributes:
        return found
    of_patient = patients.select("patient_id", F.struct(*attributes).alias("_patient"))
    of_encounter = encounters.select("encounter_id", F.struct(*attributes).alias("_encounter"))
    values = (f"coalesce(_encounter.{a}, _patient.{a}, '{UNKNOWN}') as `{a}`" for a in attributes)
    return (
        found.join(of_patient, "patient_id")
        .join(of_encounter, "encounter_id", "left")
        .selectExpr("* except (_patient, _encounter)", *values)
    )
