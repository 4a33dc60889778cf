"""Results are compared with a limit only in the limit's own unit."""

import re
from collections.abc import Iterable

from cohortml.phenotypes.criteria import plain_unit
from cohortml.phenotypes.definition import Phenotype
from cohortml.runtime.errors import SettingsError

# Anything else could be a patient's value in the wrong column, and is never printed.
_LOOKS_LIKE_A_UNIT = re.compile(
    r"""%|percent|[a-zμ]{1,3}|mm\ ?\[?hg\]?
    | ([a-zμ%\[][a-zμ%\[\]\ ]{0,7} | x?10[*^e]\d\d?)
      (/\{?(1\.73|24|100)?[a-zμ\[\]_\ ]{1,6}[*^]?[23²³]?\}?)+""",
    re.I | re.X,
)


def check_units(phenotype: Phenotype, results: Iterable[tuple[str, str | None, int]]) -> list[str]:
    """A sentence for each set with results that no criterion compares.

    `results` counts the values of each code set by their unit as written. A limit that states no
    unit is refused where the source has several.
    """
    counted = sorted((name, unit or "", count) for name, unit, count in results)
    limits = [(key, one) for key, one in phenotype.criteria() if one.compares_values]
    sentences = []
    for name in dict.fromkeys(one.codes for _, one in limits):
        own = [(unit, count) for code_set, unit, count in counted if code_set == name]
        stated = {key: one.unit for key, one in limits if one.codes == name}
        for key in (key for key, unit in stated.items() if unit is None):
            if len({plain_unit(unit) for unit, _ in own}) > 1:
                raise SettingsError(
                    f"{phenotype.name}, {key}: the results in {name} come in several units "
                    f"({_listed(own)}). Say which one the limit is in, with `unit`, and give each "
                    'other its own criterion under `any`; unit = "" is for results that state none.'
                )
        units = {plain_unit(unit) for unit in stated.values()}
        others = [(unit, count) for unit, count in own if plain_unit(unit) not in units]
        if others and None not in stated.values():
            sentences.append(
                f"{phenotype.name}: results in {name} were not compared, being in another unit "
                f"({_listed(others)}). Give each unit its own criterion under `any`."
            )
    return sentences


def _listed(units: list[tuple[str, int]]) -> str:
    counts: dict[str, int] = {}
    for unit, count in units:
        shown = unit if _LOOKS_LIKE_A_UNIT.fullmatch(unit) else "other" if unit else "no unit"
        counts[shown] = counts.get(shown, 0) + count
    return ", ".join(f"{unit}: {count:,}" for unit, count in counts.items())
