"""A definition as a run keeps it and a release carries it."""

import tomlkit

from cohortml.phenotypes.definition import Phenotype


def definition_row(phenotype: Phenotype) -> dict[str, str]:
    """Its TOML stands alone, and gives the same hash in another project."""
    return {
        "phenotype": phenotype.name,
        "title": phenotype.title,
        "main_class": phenotype.classes[0],
        "definition_hash": phenotype.digest,
        "definition": tomlkit.dumps(phenotype.model_dump(exclude_defaults=True)),
    }
