"""What a phenotype looks for in notes."""

from cohortml.strict import Section


class Concept(Section):
    terms: tuple[str, ...]
    # The class that an affirmed mention argues for.
    points_to: str | None = None


class Specialists(Section):
    """Whose notes settle the question."""

    specialties: tuple[str, ...] = ()
    note_types: tuple[str, ...] = ()
