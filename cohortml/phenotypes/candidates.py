"""Finding a phenotype's candidates and their charts, in Spark."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.engine.queries import run_sql
from cohortml.phenotypes.definition import Clause, Phenotype
from cohortml.quality.validated import Records
from cohortml.records.values import AGE_GROUPS
from cohortml.runtime.errors import SettingsError


def coded_patients(phenotype: Phenotype, records: Records) -> DataFrame:
    """Everyone with a qualifying code; those with `in_period` and `in_age` are the candidates."""
    if records.shifted_dates and phenotype.candidates.has_period:
        raise SettingsError(
            f"{phenotype.name} has a period, which a source with shifted dates cannot keep."
        )
    # Numbers stand for the sets' names, which are the user's text.
    numbers = {name: number for number, name in enumerate(phenotype.code_sets)}
    members = _members(phenotype, records)
    within = "true"
    if not records.shifted_dates:
        within = (
            "(valid_from is null or date(coded_at) >= valid_from) "
            "and (valid_until is null or date(coded_at) <= valid_until)"
        )
    in_sets = records.codes.join(members, ["system", "code"]).where(within)
    qualifying = in_sets.where(f"number = {numbers[phenotype.candidates.codes]}")
    # Summed like the notes' hashes in the query.
    code_hash = "shiftright(xxhash64(system, code, date(coded_at)), 22)"
    coded = (
        records.codes.join(qualifying.select("patient_id").distinct(), "patient_id", "semi")
        .groupBy("patient_id")
        .agg(F.expr(f"sum({code_hash}) as codes_hash"))
        .join(
            in_sets.groupBy("patient_id").agg(F.collect_set("number").alias("sets")), "patient_id"
        )
    )
    limits = phenotype.candidates.model_dump(exclude={"codes", "isolated_from"})
    found = run_sql(
        "phenotypes/candidates",
        limits,
        qualifying=qualifying,
        coded=coded,
        patients=records.patients,
        note_index=records.note_index,
    )

    def has(name: str) -> str:
        return f"array_contains(sets, {numbers[name]})"

    def holds(clause: Clause) -> str:
        needs = [has(name) for name in (clause.codes, clause.also) if name]
        needs += [f"not {has(clause.without)}"] if clause.without else []
        return " and ".join(needs) or "true"

    rule = " ".join(f"when {holds(clause)} then '{clause.label}'" for clause in phenotype.rule)
    claims = [f"if({holds(c)}, '{c.label}', null)" for c in phenotype.labels.from_codes]
    claimed = f"array_distinct(array_compact(array({', '.join(claims or ['string(null)'])})))"
    groups = " ".join(
        f"when greatest(whole_years, 0) >= {years} then '{group}'"
        for group, years in reversed(AGE_GROUPS.items())
    )
    other = phenotype.candidates.isolated_from
    return found.selectExpr(
        "* except (sets, whole_years)",
        "age_days / 365.25d as age",
        f"case when whole_years is null then 'unknown' {groups} end as age_group",
        f"{f'not {has(other)}' if other else 'boolean(null)'} as isolated",
        f"case {rule} end as rule_label",
        f"if(size({claimed}) = 1, get({claimed}, 0), null) as code_label",
    )


def chart_rows(chosen: DataFrame, records: Records) -> DataFrame:
    """`chosen` candidates, with the `codes` and `notes` of the CHART schema added."""
    notes = records.note_index.join(chosen.select("patient_id"), "patient_id", "semi")
    return run_sql(
        "phenotypes/charts", chosen=chosen, codes=records.codes, notes=records.with_text(notes)
    )


def _members(phenotype: Phenotype, records: Records) -> DataFrame:
    """The source's distinct codes, each with the sets that hold it."""
    rows = [
        (system, code, number, part.valid_from, part.valid_until)
        for system, code in records.codes.select("system", "code").distinct().collect()
        for number, parts in enumerate(phenotype.code_sets.values())
        for part in parts
        if part.holds(system, code)
    ]
    schema = "system string, code string, number int, valid_from date, valid_until date"
    return F.broadcast(records.codes.sparkSession.createDataFrame(rows, schema))
