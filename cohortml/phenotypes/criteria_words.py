"""A definition in words, for the flow of patients and the report's methods."""

from collections.abc import Iterable
from datetime import date

from cohortml.phenotypes.code_sets import DRUG_SYSTEMS, CodeRange
from cohortml.phenotypes.criteria import Criterion
from cohortml.phenotypes.definition import Phenotype

# Longer lists stay in the definition, which a model's folder holds in full.
MOST_LISTED = 200


def criterion_in_words(phenotype: Phenotype, criterion: Criterion) -> str:
    """What a patient has who meets a plain criterion, as in "a code from diabetes"."""

    def parts(group: tuple[Criterion, ...], word: str) -> str:
        said = [(criterion_in_words(phenotype, part), part.any or part.all) for part in group]
        return _series((f"({text})" if nested else text for text, nested in said), word)

    text = parts(criterion.any, "or") or parts(criterion.all, "and") or _event(phenotype, criterion)
    limits = " ".join(_limits(criterion))
    if limits and len(criterion.any + criterion.all) > 1:
        text += "," if criterion.all else ", counted together"
    text = f"{text} {limits}".strip()
    if criterion.none:
        text += f"{', but ' * bool(text)}never {parts(criterion.none, 'or')}"
    return text


def candidates_in_words(phenotype: Phenotype) -> str:
    limits = phenotype.candidates
    stated = [
        ("at age {} or over", limits.min_age),
        ("at age {} or under", limits.max_age),
        ("from {}", _day(limits.period_start)),
        ("until {}", _day(limits.period_end)),
    ]
    within = "".join(f", {words.format(limit)}" for words, limit in stated if limit is not None)
    sentences = [
        f"Candidates were patients with {criterion_in_words(phenotype, limits.inclusion)}{within}.",
        "The first day on which they qualified gave each patient's index date and site.",
        *(f"At that date, their {where_in_words(*one)}." for one in limits.where.items()),
        *(
            f"Patients who ever had {criterion_in_words(phenotype, one)} were excluded."
            for one in limits.plain().none
        ),
    ]
    if limits.isolated_from:
        sentences.append(f"Those with no code from {limits.isolated_from} were called isolated.")
    return " ".join(sentences)


def where_in_words(column: str, values: tuple[str, ...]) -> str:
    return f"{column} was {_series(values, 'or')}"


def rule_in_words(phenotype: Phenotype) -> str:
    clauses = [
        f"{clause.label} for {criterion_in_words(phenotype, clause.plain()) or 'any candidate'}"
        for clause in phenotype.rule[:-1]
    ]
    return f"The code-only rule gave {'; otherwise '.join([*clauses, phenotype.rule[-1].label])}."


def part_in_words(part: CodeRange) -> tuple[str, str]:
    """The system and the codes of one part of a code set."""
    listed = part.codes or part.names
    text = ", ".join(listed[:MOST_LISTED])
    if len(listed) > MOST_LISTED:
        text += f" and {len(listed) - MOST_LISTED:,} more"
    stated = {
        "except": ", ".join(part.excluding),
        "from": _day(part.valid_from),
        "until": _day(part.valid_until),
    }
    text += "".join(f", {word} {what}" for word, what in stated.items() if what)
    return "Medication names" if part.names else part.system, text


def _event(phenotype: Phenotype, criterion: Criterion) -> str:
    if criterion.mentions:
        return f"a note that affirms {_series(criterion.mentions, 'or')}"
    if not criterion.codes:
        return ""
    if criterion.compares_values:
        low, high = criterion.min_value, criterion.max_value
        span = " to ".join(f"{limit:.10g}" for limit in (low, high) if limit is not None)
        side = " or more" if high is None else " or less" if low is None else ""
        unit = f" {criterion.unit}".replace(" %", "%") if criterion.unit else ""
        return f"a result from {criterion.codes} of {span}{unit}{side}"
    parts = phenotype.code_sets[criterion.codes]
    is_drug = bool(parts) and all(part.names or part.system in DRUG_SYSTEMS for part in parts)
    return f"a {'medication' if is_drug else 'code'} from {criterion.codes}"


def _limits(criterion: Criterion) -> Iterable[str]:
    if types := criterion.encounter_types:
        yield f"at {'an' if types[0][0] in 'aeiou' else 'a'} {_series(types, 'or')} encounter"
    if criterion.at_least > 1:
        yield f"on at least {criterion.at_least} days"
        if criterion.days_apart > 1:
            yield f"that are {criterion.days_apart} or more days apart"
    if criterion.within_days is not None and (criterion.all or criterion.at_least > 1):
        yield f"within {criterion.within_days} days" if criterion.within_days else "on the same day"


def _series(items: Iterable[str], word: str) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)}{',' * (len(first) > 1)} {word} {last}" if first else last


def _day(day: date | None) -> str | None:
    return f"{day.day} {day:%B %Y}" if day else None
