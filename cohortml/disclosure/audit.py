"""Choosing what to show for each count, so that no small one can be solved for.

Rounding alone is not enough. Now and then several counts lie at the very edge of their rounding,
and their sums leave one value for a hidden cell, or for the change since the release before. The
audit looks for that as a reader would, from the rounded figures alone, and tips one of those counts
to the multiple on its other side. The result is the plain rounding of other possible cohorts too,
so it does not show where that was done.
"""

from collections.abc import Hashable, Mapping

from cohortml.disclosure.cells import COHORT, SAMPLE, Cell, sums
from cohortml.disclosure.programme import Programme, Sum
from cohortml.disclosure.rounding import Rounding
from cohortml.errors import DataError
from cohortml.phenotypes.definition import Phenotype

Shown = dict[Cell, int | None]


def choose_shown(
    phenotype: Phenotype,
    counts: Mapping[Cell, int],
    rounding: Rounding,
    before: Shown,
    rounding_before: Rounding,
) -> Shown:
    """`before` is what the release before showed, and is empty if there was none."""
    repeated = {cell: before.get(cell) for cell in counts}
    if before and all(rounding.may_show(repeated[cell], n) for cell, n in counts.items()):
        # A patient or two more must change no figure, or the change would describe them.
        return repeated

    shown = {cell: rounding.show(count) for cell, count in counts.items()}
    known = _sums(phenotype, {*counts, *before})
    bounds: dict[Hashable, tuple[int, int]] = {c: rounding.bounds(n) for c, n in shown.items()}
    guarded: list[Hashable] = [cell for cell, n in shown.items() if n is None]
    if before:
        known += [(("before", total), [("before", p) for p in parts]) for total, parts in known]
        known += [(cell, [("before", cell), ("gained", cell)]) for cell in counts]
        bounds |= {("before", c): rounding_before.bounds(n) for c, n in (repeated | before).items()}
        guarded += [("before", cell) for cell, n in repeated.items() if n is None]
        guarded += [("gained", cell) for cell in counts]
    programme = Programme(known, bounds)

    while pinned := programme.first_pinned(guarded, rounding.redact_up_to):
        name, binding = pinned
        # The finest cells first: they are in the fewest sums, and are the least read.
        causes = sorted({c for c in binding if c in counts}, key=lambda c: (-len(c.where), c))
        if not causes:
            guarded.remove(name)  # This release adds nothing to what is known of it.
        elif not any(_tip(cell, counts[cell], shown, rounding, programme) for cell in causes):
            raise DataError(
                f"No rounding of the counts of {phenotype.name} keeps every small one hidden, so "
                "nothing was released. Raise release.redact_up_to, or release after the next run."
            )
    return shown


def _sums(phenotype: Phenotype, cells: set[Cell]) -> list[Sum]:
    known = list(sums(cells, phenotype))
    related = dict.fromkeys(cell for total, parts in known for cell in (total, *parts))
    # Reviewed patients are among the candidates, and in a small clinic may be all of them.
    unreviewed: list[Sum] = [
        (whole, [cell, ("unreviewed", cell)])
        for cell in related
        if cell.population == SAMPLE and (whole := cell._replace(population=COHORT)) in related
    ]
    return [*known, *unreviewed]


def _tip(cell: Cell, count: int, shown: Shown, rounding: Rounding, programme: Programme) -> bool:
    """Show a count as its neighbour would be shown, if that differs and the sums allow it."""
    if shown[cell] != rounding.show(count):
        return False
    for other in (rounding.show(count - 1), rounding.show(count + 1)):
        differs = other != shown[cell] and rounding.may_show(other, count)
        if differs and programme.rebound(cell, rounding.bounds(other)):
            shown[cell] = other
            return True
    return False
